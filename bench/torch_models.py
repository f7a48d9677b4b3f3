"""Lockstep's ready models in PyTorch, with the same tensor names, as a user would write them."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass
class Workload:
    """A model with its loss and the shapes of one sample. The target is labels if there are classes."""

    model: nn.Module
    loss: Callable[..., Tensor]  # Of the outputs, and then the targets.
    input: tuple[int, ...]
    target: tuple[int, ...] = ()
    classes: int = 0

    def samples(self, count: int) -> tuple[list[Tensor], list[Tensor]]:
        """Random inputs and targets."""
        shape = (count, *self.target)
        return [torch.rand(count, *self.input)], [
            torch.randint(self.classes, shape) if self.classes else torch.rand(shape)
        ]


def named(**parts: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(parts))


def aracena_cnn() -> Workload:
    layers = []
    for inputs, kernel, dilation in [(1, 15, 1), (32, 5, 2), (32, 5, 4)]:
        convolution = nn.Conv1d(inputs, 32, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
        layers += [convolution, nn.BatchNorm1d(32), nn.Softplus(), nn.Dropout(0.1)]
    model = named(model=nn.Sequential(*layers), head=nn.Conv1d(32, 1, 1))
    return Workload(model, functional.poisson_nll_loss, (1, 896), (1, 896))


class AracenaMlp(nn.Module):
    def __init__(self, tracks: int, targets: int) -> None:
        super().__init__()
        self.model = nn.Sequential(nn.BatchNorm1d(tracks))
        for inputs, width in [(tracks, 1024), (1024, 512), (512, 256), (256, 256)]:
            self.model.extend([nn.Linear(inputs, width), nn.Softplus(), nn.Dropout(0.1)])
        self.head = nn.Linear(256, targets)

    def forward(self, x: Tensor) -> Tensor:
        rates = self.head(self.model(x.transpose(1, 2).flatten(0, 1)))
        return rates.unflatten(0, (x.shape[0], -1)).transpose(1, 2)


def aracena_mlp() -> Workload:
    return Workload(AracenaMlp(5313, 12), functional.poisson_nll_loss, (5313, 896), (12, 896))


def lidar_cnn() -> Workload:
    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv3d(inputs, outputs, 3, padding=1), nn.LeakyReLU(), nn.MaxPool3d(2))

    model = named(
        conv_layer1=stage(1, 32),
        conv_layer2=stage(32, 64),
        flatten=nn.Flatten(),
        fc1=nn.Linear(512, 128),
        activation=nn.LeakyReLU(),
        batch=nn.BatchNorm1d(128),
        dropout=nn.Dropout(0.15),
        fc2=nn.Linear(128, 6),
    )
    return Workload(model, functional.cross_entropy, (1, 9, 9, 9), classes=6)


def mnist_cnn() -> Workload:
    model = named(
        conv1=nn.Conv2d(1, 32, 5, padding=2),
        pool1=nn.Sequential(nn.ReLU(), nn.MaxPool2d(2)),
        conv2=nn.Conv2d(32, 32, 5, padding=2),
        pool2=nn.Sequential(nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        fc1=nn.Linear(1568, 1024),
        dropout=nn.Sequential(nn.ReLU(), nn.Dropout(0.4)),
        fc2=nn.Linear(1024, 10),
    )
    return Workload(model, functional.cross_entropy, (1, 28, 28), classes=10)


def autoencoder() -> Workload:
    def half(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(inputs, 2048), nn.ReLU(), nn.Linear(2048, outputs))

    return Workload(named(encoder=half(784, 64), decoder=half(64, 784)), functional.mse_loss, (784,), (784,))


def convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out")
    return layer


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = convolution(inputs, width, 1, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = convolution(width, width, 3, stride), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = convolution(width, 4 * width, 1, 1), nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.extend([convolution(inputs, 4 * width, 1, stride), nn.BatchNorm2d(4 * width)])

    def forward(self, x: Tensor) -> Tensor:
        y = torch.relu_(self.bn1(self.conv1(x)))
        y = torch.relu_(self.bn2(self.conv2(y)))
        return torch.relu_(self.bn3(self.conv3(y)).add_(self.downsample(x)))


def resnet(stages: list[int]) -> Workload:
    model = named(
        conv1=convolution(3, 64, 7, 2),
        bn1=nn.BatchNorm2d(64),
        pool=nn.Sequential(nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)),
    )
    features = 64
    for stage, blocks in enumerate(stages):
        width = 64 << stage
        first = Bottleneck(features, width, 2 if stage > 0 else 1)
        features = 4 * width
        rest = [Bottleneck(features, width, 1) for _ in range(blocks - 1)]
        model.add_module(f"layer{stage + 1}", nn.Sequential(first, *rest))
    model.add_module("average", nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    model.add_module("fc", nn.Linear(features, 1000))
    return Workload(model, functional.cross_entropy, (3, 224, 224), classes=1000)


def resnet50() -> Workload:
    return resnet([3, 4, 6, 3])


def resnet152() -> Workload:
    return resnet([3, 8, 36, 3])


class EdgeConv(nn.Sequential):
    """The usual formulation: all distances at once, and then the layers on every edge."""

    def __init__(self, inputs: int, outputs: int, k: int) -> None:
        super().__init__(nn.Conv2d(2 * inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2))
        self.k = k

    def forward(self, x: Tensor) -> Tensor:
        points = x.transpose(1, 2)
        batch, count, _ = points.shape
        with torch.no_grad():
            squares = points.square().sum(2, keepdim=True)
            nearest = (2 * points @ x - squares - squares.transpose(1, 2)).topk(self.k).indices
        neighbours = points.flatten(0, 1)[nearest + count * torch.arange(batch, device=x.device).view(-1, 1, 1)]
        centres = points.unsqueeze(2).expand_as(neighbours)
        return super().forward(torch.cat([neighbours - centres, centres], 3).permute(0, 3, 1, 2)).max(3).values


class Regressor(nn.Module):
    def add_head(self, features: int) -> None:
        first, second = features // 16, features // 32
        self.head = nn.Sequential(
            nn.Linear(features, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 4)
        )
        self.register_buffer("target_mean", torch.zeros(4))
        self.register_buffer("target_std", torch.ones(4))

    def answer(self, features: Tensor) -> Tensor:
        return self.head(features) * self.target_std + self.target_mean


class Dgcnn(Regressor):
    def __init__(self, k: int = 30, width: int = 64) -> None:
        super().__init__()
        features = 16 * width
        self.conv1, self.conv2 = EdgeConv(3, width, k), EdgeConv(width, width, k)
        self.conv3, self.conv4 = EdgeConv(width, 2 * width, k), EdgeConv(2 * width, 4 * width, k)
        self.conv5 = nn.Sequential(
            nn.Conv1d(8 * width, features, 1, bias=False), nn.BatchNorm1d(features), nn.LeakyReLU(0.2)
        )
        self.dense = nn.Sequential()
        for inputs, outputs in [(2 * features, 8 * width), (8 * width, 4 * width)]:
            self.dense.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.LeakyReLU(0.2), nn.Dropout()])
        self.dense.append(nn.Linear(4 * width, features))
        self.add_head(features)

    def forward(self, x: Tensor) -> Tensor:
        stages = [x]
        for layer in [self.conv1, self.conv2, self.conv3, self.conv4]:
            stages.append(layer(stages[-1]))
        points = self.conv5(torch.cat(stages[1:], 1))
        return self.answer(self.dense(torch.cat([points.max(2).values, points.mean(2)], 1)))


def summed_mse_loss(output: Tensor, target: Tensor) -> Tensor:
    return functional.mse_loss(output, target) * output.size(-1)


def dgcnn() -> Workload:
    return Workload(Dgcnn(), summed_mse_loss, (3, 5120), (4,))


WORKLOADS = {
    make.__name__: make
    for make in [aracena_cnn, aracena_mlp, lidar_cnn, mnist_cnn, autoencoder, resnet50, resnet152, dgcnn]
}
