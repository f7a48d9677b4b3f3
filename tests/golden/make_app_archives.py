"""Writes more of archives/: the least models that fit each app's data. It needs PyTorch 2.13.

tracks   (1, any) -> (1, any), for the Aracena apps
voxels   (1, 9, 9, 9) -> 3 logits, for lidar_cnn
points   (3, 16) -> 4 numbers, for biomass
pixels   (1, any, any) -> the same shape, through a sigmoid; for autoencoder
digits   (1, 6, 6) -> 3 logits, for mnist_cnn and resnet
rates    x (2, 6, 6) -> 3 numbers, through a softplus
"""

import torch
from make_archives import save
from torch import nn


class Named(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, x):
        return self.layers(x)


torch.manual_seed(0)
# Each archive's model, the shape of a sample, and its axes of any size.
ARCHIVES = {
    "tracks": (Named(nn.Conv1d(1, 1, 3, padding=1)), (1, 8), [2]),
    "voxels": (Named(nn.AvgPool3d(3), nn.Flatten(), nn.Linear(27, 3)), (1, 9, 9, 9), []),
    "points": (Named(nn.Flatten(), nn.Linear(48, 4)), (3, 16), []),
    "pixels": (Named(nn.Conv2d(1, 1, 3, padding=1), nn.Sigmoid()), (1, 5, 7), [2, 3]),
    "rates": (Named(nn.Flatten(), nn.Linear(72, 3), nn.Softplus()), (2, 6, 6), []),
    "digits": (Named(nn.Flatten(), nn.Linear(36, 3)), (1, 6, 6), []),
}

for name, (model, shape, axes) in ARCHIVES.items():
    dynamic = dict.fromkeys([0, *axes], torch.export.Dim.DYNAMIC)
    program = torch.export.export(model, (torch.zeros(4, *shape),), dynamic_shapes=[dynamic])
    program.example_inputs = None
    for node in program.graph.nodes:
        for key in "stack_trace", "torch_fn", "from_node":
            node.meta.pop(key, None)
    save(name, {"model": program})
