"""Writes examples.h5, and the weights of examples/unet.cpp and transformer.cpp before and after ten steps on it."""

from pathlib import Path

import h5py
import torch
from safetensors.torch import save_file
from torch import nn

STEPS, BATCH, CLASSES = 10, 5, 3
SAMPLES = STEPS * BATCH - 3  # In the last step, one of three ranks has none.


def block(inputs, outputs):
    def half(first):
        return nn.Conv2d(first, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()

    return nn.Sequential(*half(inputs), *half(outputs))


class UNet(nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.down1, self.down2 = block(1, width), block(width, 2 * width)
        self.bottom = nn.Sequential(block(2 * width, 4 * width))
        self.grow2, self.up2 = nn.ConvTranspose2d(4 * width, 2 * width, 2, stride=2), block(4 * width, 2 * width)
        self.grow1, self.up1 = nn.ConvTranspose2d(2 * width, width, 2, stride=2), block(2 * width, width)
        self.head = nn.Conv2d(width, CLASSES, 1)

    def forward(self, image):
        fine = self.down1(image.double() / 255)
        coarse = self.down2(torch.max_pool2d(fine, 2))
        x = self.up2(torch.cat([coarse, self.grow2(self.bottom(torch.max_pool2d(coarse, 2)))], 1))
        return self.head(self.up1(torch.cat([fine, self.grow1(x)], 1)))

    @staticmethod
    def loss(logits, labels):
        found = logits.softmax(1) * (labels != 255).unsqueeze(1)
        truth = labels.unsqueeze(1) == torch.arange(CLASSES).view(-1, 1, 1)
        dice = (2 * (found * truth).sum((0, 2, 3)) + 1e-5) / ((found + truth).sum((0, 2, 3)) + 1e-5)
        return nn.functional.cross_entropy(logits, labels.long(), ignore_index=255) + 1 - dice.mean()


class Transformer(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.embed = nn.Embedding(21, width, padding_idx=0)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 2, 2 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, CLASSES))

    def forward(self, residues):
        x = self.embed(residues.long())
        _, length, width = x.shape
        angles = torch.arange(length).unsqueeze(1) * 10000 ** (-torch.arange(0, width, 2).double() / width)
        x = x + torch.cat([angles.sin(), angles.cos()], 1)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=residues == 0)
        return self.head(x).transpose(1, 2)

    @staticmethod
    def loss(logits, labels):
        return nn.functional.cross_entropy(logits, labels.long(), ignore_index=-1, label_smoothing=0.1)


def make_data():
    image = torch.randint(256, (SAMPLES, 1, 8, 8), dtype=torch.uint8)
    label = image[:, 0] // 86
    label[torch.rand(label.shape) < torch.rand(SAMPLES, 1, 1)] = 255
    label[:2] = 255  # All that the first of three ranks has in the first step.
    ended = torch.arange(7) > torch.randint(7, (SAMPLES, 1))
    residues = torch.randint(1, 21, ended.shape, dtype=torch.int8).masked_fill(ended, 0)
    return {"image": image, "label": label, "residues": residues, "classes": (residues % 3).masked_fill(ended, -1)}


def state_of(model):
    return {name: each.float() if each.is_floating_point() else each for name, each in model.state_dict().items()}


def main():
    folder = Path(__file__).parent
    torch.manual_seed(0)
    data = make_data()
    with h5py.File(folder / "examples.h5", "w") as file:
        for name, values in data.items():
            file[name] = values.numpy()

    # Keep these in step with tests/apps/examples.hpp.
    for name, model, inputs, targets in (
        ("unet", UNet(), data["image"], data["label"]),
        ("transformer", Transformer(), data["residues"], data["classes"]),
    ):
        save_file(state_of(model), folder / f"{name}_start.safetensors")
        sgd = torch.optim.SGD(model.double().parameters(), 0.05, momentum=0.9)
        for x, labels in zip(inputs.split(BATCH), targets.split(BATCH), strict=True):
            sgd.zero_grad()
            model.loss(model(x), labels).backward()
            sgd.step()
        save_file(state_of(model), folder / f"{name}.safetensors")


if __name__ == "__main__":
    main()
