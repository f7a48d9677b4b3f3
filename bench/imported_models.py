"""Models that users bring, at realistic sizes. Lockstep has none of them built in, so it trains their archives."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_models import Workload


def from_torchvision(name: str, **options: int) -> Workload:
    from torchvision import models

    return Workload(getattr(models, name)(**options), functional.cross_entropy, (3, 224, 224), classes=1000)


def resnet18() -> Workload:
    return from_torchvision("resnet18")


def mobilenet_v3() -> Workload:
    return from_torchvision("mobilenet_v3_large")


def convnext_tiny() -> Workload:
    return from_torchvision("convnext_tiny")


def vit_small() -> Workload:
    sizes = {"image_size": 224, "patch_size": 16, "num_layers": 12, "num_heads": 6, "hidden_dim": 384, "mlp_dim": 1536}
    workload = from_torchvision("VisionTransformer", **sizes)
    nn.init.normal_(workload.model.heads.head.weight, std=0.02)  # It starts at zero, and all other gradients with it.
    return workload


class Unet(nn.Module):
    """With BatchNorm and ReLU in 2-D, and as in nnU-Net with InstanceNorm and LeakyReLU in 3-D."""

    def __init__(self, axes: int, widths: list[int], classes: int) -> None:
        super().__init__()
        conv, transposed, pool = (getattr(nn, f"{kind}{axes}d") for kind in ("Conv", "ConvTranspose", "MaxPool"))

        def layer(inputs: int, outputs: int) -> list[nn.Module]:
            norm = nn.BatchNorm2d(outputs) if axes == 2 else nn.InstanceNorm3d(outputs, affine=True)
            activation = nn.ReLU(inplace=True) if axes == 2 else nn.LeakyReLU(inplace=True)
            return [conv(inputs, outputs, 3, padding=1, bias=False), norm, activation]

        def stage(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(*layer(inputs, outputs), *layer(outputs, outputs))

        self.down = nn.ModuleList(map(stage, [1, *widths], widths))
        self.up = nn.ModuleList(transposed(2 * width, width, 2, stride=2) for width in widths[-2::-1])
        self.merge = nn.ModuleList(stage(2 * width, width) for width in widths[-2::-1])
        self.pool, self.head = pool(2), conv(widths[0], classes, 1)

    def forward(self, x: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for stage in self.down:
            levels.append(stage(self.pool(levels[-1]) if levels else x))
        x = levels.pop()
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([levels.pop(), up(x)], 1))
        return self.head(x)


def unet2d() -> Workload:
    return Workload(Unet(2, [16, 32, 64, 128, 256], 4), functional.cross_entropy, (1, 256, 256), (256, 256), 4)


def unet3d() -> Workload:
    return Workload(Unet(3, [16, 32, 64, 128], 4), functional.cross_entropy, (1, 48, 48, 48), (48, 48, 48), 4)


class Bpnet(nn.Module):
    """From 2114 bases, the profiles of both strands over the middle 1000, and the log of their total."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.stem = nn.Conv1d(4, width, 21, padding=10)
        self.tower = nn.ModuleList(nn.Conv1d(width, width, 3, padding=2**i, dilation=2**i) for i in range(1, 9))
        self.profile, self.total = nn.Conv1d(width, 2, 75), nn.Linear(width, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(x).relu()
        for layer in self.tower:
            x = x + layer(x).relu()
        x = x[:, :, 520:-520]
        return self.profile(x), self.total(x.mean(2))


def profile_and_total(logits: Tensor, log_total: Tensor, target: Tensor) -> Tensor:
    reads = target.flatten(1)
    profile = -(reads * logits.flatten(1).log_softmax(1)).mean()
    return profile + 0.1 * functional.mse_loss(log_total, reads.sum(1, keepdim=True).log1p())


def bpnet() -> Workload:
    return Workload(Bpnet(), profile_and_total, (4, 2114), (2, 1000))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class AttentionPool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.logits = nn.Conv1d(width, width, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return (x.unflatten(2, (-1, 2)) * self.logits(x).unflatten(2, (-1, 2)).softmax(3)).sum(3)


class RelativeAttention(nn.Module):
    """Transformer-XL's, with features that decay with the distance."""

    def __init__(self, width: int, length: int, heads: int = 4) -> None:
        super().__init__()
        self.heads, self.qkv, self.out = heads, nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)
        self.content_bias, self.place_bias = (nn.Parameter(torch.randn(heads, 1, width // heads)) for _ in range(2))
        self.place, self.dropout = nn.Linear(32, width, bias=False), nn.Dropout(0.05)
        distance = torch.arange(1 - length, length)[:, None]
        decay = 0.5 ** (distance.abs() / torch.logspace(1, math.log2(length), 16, base=2))
        self.register_buffer("features", torch.cat([decay, decay * distance.sign()], 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        length = x.size(1)
        q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        q, places = q * q.size(3) ** -0.5, self.place(self.features).unflatten(1, (self.heads, -1))
        by_distance = functional.pad(torch.einsum("bhid,jhd->bhij", q + self.place_bias, places), (1, 0))
        by_place = by_distance.flatten(2)[..., length:].unflatten(2, (length, -1))[..., :length]
        weights = ((q + self.content_bias) @ k.transpose(2, 3) + by_place).softmax(3)
        return self.out((self.dropout(weights) @ v).transpose(1, 2).flatten(2))


class Enformer(nn.Module):
    """An eighth of the published width, a twelfth of its length, and four of its eleven transformer blocks."""

    def __init__(self, width: int = 192, bins: int = 128, tracks: int = 64) -> None:
        super().__init__()

        def block(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
            return [nn.BatchNorm1d(inputs), nn.GELU(), nn.Conv1d(inputs, outputs, kernel, padding=kernel // 2)]

        self.tower = nn.Sequential(nn.Conv1d(4, width // 2, 15, padding=7))
        widths = [width * sixths // 12 for sixths in (6, 6, 7, 8, 9, 10, 12)]
        for inputs, outputs in zip([0, *widths], widths, strict=False):
            self.tower.extend(block(inputs, outputs, 5) if inputs else [])
            self.tower.extend([Residual(*block(outputs, outputs, 1)), AttentionPool(outputs)])
        self.transformer = nn.Sequential()
        for _ in range(4):
            wide = [nn.Linear(width, 2 * width), nn.Dropout(0.4), nn.ReLU(), nn.Linear(2 * width, width)]
            self.transformer.append(Residual(nn.LayerNorm(width), RelativeAttention(width, bins), nn.Dropout(0.4)))
            self.transformer.append(Residual(nn.LayerNorm(width), *wide, nn.Dropout(0.4)))
        self.head = nn.Sequential(*block(width, 2 * width, 1), nn.Dropout(0.05), nn.GELU())
        self.head.extend([nn.Conv1d(2 * width, tracks, 1), nn.Softplus()])

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.transformer(self.tower(x).transpose(1, 2))[:, 24:-24].transpose(1, 2))


def poisson_of_rates(rates: Tensor, target: Tensor) -> Tensor:
    return functional.poisson_nll_loss(rates, target, log_input=False)


def enformer() -> Workload:
    return Workload(Enformer(), poisson_of_rates, (4, 16384), (64, 80))


WORKLOADS = {
    make.__name__: make for make in [resnet18, mobilenet_v3, convnext_tiny, vit_small, unet2d, unet3d, bpnet, enformer]
}
