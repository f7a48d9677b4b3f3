"""Writes archives/: tiny models as torch.export saves them, with data and with PyTorch's results.

Usage: make_archives.py [NAME...]. Without names it writes those that belong to the PyTorch that runs it: `two_heads` is
from 2.9, `unet` from 2.16, and the rest from 2.13.

These have the programs train, eval and loss in NAME.pt2. NAME.h5 has 11 samples in `train` and 5 in `val`.

    classifier   x (2, 6, 6) -> 3 logits; target `label`. BatchNorm, a residual, `again.weight` tied to `mix.weight`.
    transformer  tokens (6) and the bool `padding` (6) -> 3 logits; target `label`. Attention, and a padding_idx.
    unet         x (1, 4, 6) -> logits (3, 4, 6); target `mask`, where 255 is ignored, as all of training sample 5 is.
                 The loss adds the Dice score of the whole batch to cross-entropy, so it is no mean over samples.
    two_heads    signal (2, 8) and table (3) -> 3 logits and one number; targets `kind` and `amount`. `fixed` is frozen,
                 `unused` gets no gradient, and there is a plain tensor and a buffer that is not saved.

NAME.safetensors is the state_dict's floating tensors after one epoch, computed in float64: samples in order, in
batches of 4, 4 and 3, SGD at a rate of 0.1 with momentum 0.9. NAME.json has `step_losses`; and of the 5 samples of
`val` as one batch, `start_val_loss`, and after the epoch `val_loss` and `val_outputs` (each output, flattened).

These are saved by torch.export.save, so they have one program, `model`. All take classifier.h5.

    plain        The classifier, with the same weights and so the same results, given the loss `cross-entropy`
    dropout      The same with dropout and stochastic depth. The latter has no evaluation graph that can be derived.
    dropout_only The same with dropout alone. In evaluation it is `plain`.
    evaluation   To be refused: exported in evaluation mode
    static       To be refused: exported for a batch of exactly 4
    unsupported  To be refused: fft_rfft in the layer `spectrum`, and special_bessel_j0 in `ripple`

These have three programs, and take classifier.h5 too.

    stochastic   `dropout`, with its evaluation graph and its loss
    mixing       To be refused on several ranks: its loss compares each sample with every other, by a matrix product
"""

import copy
import json
import sys
from pathlib import Path

import h5py
import torch
from safetensors.torch import save_file
from torch import nn
from torch.export.pt2_archive._package import PT2ArchiveReader, PT2ArchiveWriter, package_pt2
from torch.nn import functional

FOLDER = Path(__file__).parent / "archives"
TRAIN, VAL, BATCH = 11, 5, 4


class Classifier(nn.Module):
    def __init__(self, dropout=0.0, drop_branch=0.0):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
        self.mix, self.again = nn.Conv2d(4, 4, 3, padding=1), nn.Conv2d(4, 4, 3, padding=1)
        self.again.weight = self.mix.weight
        self.dropout = nn.Dropout(dropout) if dropout else nn.Identity()
        self.head = nn.Linear(4, 3)
        self.kept = 1 - drop_branch

    def forward(self, x):
        x = self.stem(x)
        branch = self.again(self.mix(x).tanh())
        if self.training and self.kept < 1:
            branch = branch * torch.empty(x.shape[0], 1, 1, 1).bernoulli_(self.kept).div_(self.kept)
        branch += x
        return self.head(self.dropout(branch).mean((2, 3)))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(9, 8, padding_idx=0), nn.LayerNorm(8)
        self.qkv, self.head = nn.Linear(8, 24), nn.Linear(8, 3)

    def forward(self, tokens, padding):
        x = self.embed(tokens)
        q, k, v = self.qkv(self.norm(x)).view(-1, 6, 3, 2, 4).permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(q, k, v, ~padding.view(-1, 1, 1, 6))
        return self.head(functional.gelu(x + attended.transpose(1, 2).flatten(2)).mean(1))


class Unet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())
        self.below = nn.Sequential(nn.MaxPool2d(2), nn.ConvTranspose2d(4, 2, 2, stride=2))
        self.head = nn.Conv2d(6, 3, 1)

    def forward(self, x):
        x = self.first(x)
        return self.head(torch.cat([x, self.below(x)], 1))


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.motifs, self.fixed = nn.Conv1d(2, 2, 5), nn.Linear(3, 2).requires_grad_(False)
        self.kind, self.amount, self.unused = nn.Linear(10, 3), nn.Linear(10, 1), nn.Parameter(torch.randn(2))
        self.scale = torch.tensor([0.5, 1, 2])
        self.register_buffer("centre", torch.tensor([-1.0, 0, 1]), persistent=False)

    def forward(self, signal, table):
        x = torch.cat([self.motifs(signal).flatten(1), self.fixed((table - self.centre) * self.scale)], 1).tanh()
        return self.kind(x), self.amount(x).squeeze(1)


class Spectrum(nn.Module):
    def forward(self, x):
        return torch.fft.rfft(x).abs()


class Ripple(nn.Module):
    def forward(self, x):
        return torch.special.bessel_j0(x)


class Unsupported(nn.Module):
    def __init__(self):
        super().__init__()
        self.spectrum, self.ripple, self.head = Spectrum(), Ripple(), nn.Linear(48, 3)

    def forward(self, x):
        return self.head(self.ripple(self.spectrum(x)).flatten(1))


class CrossEntropy(nn.Module):
    def forward(self, logits, label):
        return functional.cross_entropy(logits, label)


class DiceAndCrossEntropy(nn.Module):
    def forward(self, logits, mask):
        chance, truth = logits.softmax(1)[:, 1] * (mask != 255), mask == 1
        dice = 2 * (chance * truth).sum() / (chance + truth).sum()
        return functional.cross_entropy(logits, mask, ignore_index=255) + 1 - dice


class KindAndAmount(nn.Module):
    def forward(self, logits, guess, kind, amount):
        return functional.cross_entropy(logits, kind) + 0.5 * functional.mse_loss(guess, amount)


class Contrast(nn.Module):
    def forward(self, logits, label):
        return functional.cross_entropy(logits, label) + (logits @ logits.t()).logsumexp(1).mean()


def draw(name):
    """Inputs and targets, with the training samples first."""
    count = TRAIN + VAL
    if name == "transformer":
        padding = torch.arange(6) >= torch.randint(2, 7, (count, 1))
        tokens = torch.randint(1, 9, (count, 6)) * ~padding
        return {"tokens": tokens, "padding": padding}, {"label": torch.randint(3, (count,))}
    if name == "unet":
        mask = torch.randint(3, (count, 4, 6))
        mask[torch.rand(count, 4, 6) < torch.rand(count, 1, 1)] = 255
        mask[5] = 255
        return {"x": torch.randn(count, 1, 4, 6)}, {"mask": mask}
    if name == "two_heads":
        inputs = {"signal": torch.randn(count, 2, 8), "table": torch.randn(count, 3)}
        return inputs, {"kind": torch.randint(3, (count,)), "amount": torch.randn(count)}
    return {"x": torch.randn(count, 2, 6, 6)}, {"label": torch.randint(3, (count,))}


def rows(arrays, first, end):
    return tuple(x[first:end].clone() for x in arrays.values())


def outputs_of(model, inputs):
    outputs = model(*inputs)
    return outputs if isinstance(outputs, tuple) else (outputs,)


def export(module, examples, dynamic=True):
    shapes = [{0: torch.export.Dim.DYNAMIC} for _ in examples] if dynamic else None
    program = torch.export.export(module, examples, dynamic_shapes=shapes)
    program.example_inputs = None
    for node in program.graph.nodes:
        for key in "stack_trace", "torch_fn", "from_node":
            node.meta.pop(key, None)
    return program


def save(name, programs):
    """Through PyTorch's own writer, but without the spaces in its JSON."""
    path = FOLDER / f"{name}.pt2"
    package_pt2(str(path), exported_programs=programs)
    with PT2ArchiveReader(str(path)) as archive:
        files = {file: archive.read_bytes(file) for file in archive.get_file_names()}
    with PT2ArchiveWriter(str(path)) as archive:
        for file, content in sorted(files.items()):
            if file.endswith(".json"):
                archive.write_string(file, json.dumps(json.loads(content), separators=(",", ":")))
            elif file.startswith("data/"):
                archive.write_bytes(file, content)


def write_results(name, model, loss, inputs, targets):
    with h5py.File(FOLDER / f"{name}.h5", "w") as file:
        for key, x in (inputs | targets).items():
            file[f"train/{key}"], file[f"val/{key}"] = x[:TRAIN].numpy(), x[TRAIN:].numpy()

    def run(first, end):
        x, y = (
            [x.double() if x.is_floating_point() else x for x in rows(part, first, end)] for part in (inputs, targets)
        )
        outputs = outputs_of(model, x)
        return outputs, loss(*outputs, *y)

    model.double().eval()
    facts = {"start_val_loss": run(TRAIN, None)[1].item(), "step_losses": []}
    sgd = torch.optim.SGD(model.train().parameters(), lr=0.1, momentum=0.9)
    for first in range(0, TRAIN, BATCH):
        sgd.zero_grad()
        _, value = run(first, min(first + BATCH, TRAIN))
        value.backward()
        sgd.step()
        facts["step_losses"].append(value.item())
    model.eval()
    outputs, value = run(TRAIN, None)
    facts |= {"val_loss": value.item(), "val_outputs": [[round(x, 6) for x in y.flatten().tolist()] for y in outputs]}
    (FOLDER / f"{name}.json").write_text(json.dumps(facts) + "\n")
    weights = {key: x.float() for key, x in model.state_dict().items() if x.is_floating_point()}
    save_file(weights, FOLDER / f"{name}.safetensors")


# Each archive's model and its loss, if it has one.
ARCHIVES = {
    "classifier": (Classifier, CrossEntropy),
    "transformer": (Transformer, CrossEntropy),
    "unet": (Unet, DiceAndCrossEntropy),
    "two_heads": (TwoHeads, KindAndAmount),
    "plain": (Classifier, None),
    "dropout": (lambda: Classifier(0.25, 0.25), None),
    "dropout_only": (lambda: Classifier(0.25), None),
    "evaluation": (lambda: nn.Sequential(nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(72, 3)).eval(), None),
    "static": (lambda: nn.Sequential(nn.Flatten(), nn.Linear(72, 3)), None),
    "unsupported": (Unsupported, None),
    "stochastic": (lambda: Classifier(0.25, 0.25), CrossEntropy),
    "mixing": (lambda: nn.Sequential(nn.Flatten(), nn.Linear(72, 3)), Contrast),
}
WRITTEN_BY = dict.fromkeys(ARCHIVES, "2.13.") | {"two_heads": "2.9.", "unet": "2.16."}


def write(name):
    build, loss = ARCHIVES[name]
    torch.manual_seed(0)
    inputs, targets = draw(name)
    model, examples = build(), rows(inputs, 0, BATCH)
    if loss is None:
        save(name, {"model": export(model, examples, dynamic=name != "static")})
        return
    outputs = tuple(output.detach() for output in outputs_of(copy.deepcopy(model), examples))
    programs = {"train": export(copy.deepcopy(model), examples), "eval": export(copy.deepcopy(model).eval(), examples)}
    save(name, programs | {"loss": export(loss(), outputs + rows(targets, 0, BATCH))})
    if name in ("classifier", "transformer", "unet", "two_heads"):
        write_results(name, model, loss(), inputs, targets)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name in sys.argv[1:] or [name for name in ARCHIVES if torch.__version__.startswith(WRITTEN_BY[name])]:
        write(name)
