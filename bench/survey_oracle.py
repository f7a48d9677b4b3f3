"""PyTorch's half of bench/model_survey: a model's archive, its data, and where one step takes it."""

import statistics
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from survey_distance import worst_distance
from survey_models import Entry
from torch import Tensor, nn
from torch.nn import functional

import lockstep
from lockstep.arrays import write_arrays
from lockstep.models import copy_on_cpu, outputs_of

BATCH, VALIDATION = 5, 3
Samples = dict[str, Tensor]


def inputs_of(samples: Samples, dtype: torch.dtype = torch.float32) -> Samples:
    return {name: x.to(dtype) if x.is_floating_point() else x for name, x in samples.items() if name != "label"}


def loss_of(model: nn.Module, samples: Samples) -> Tensor:
    return functional.cross_entropy(
        *outputs_of(model, inputs_of(samples, next(model.parameters()).dtype)), samples["label"]
    )


def turn_dropout_off(model: nn.Module) -> None:
    for layer in model.modules():
        for name, value in vars(layer).items():
            if isinstance(value, float) and (name == "p" or "drop" in name):
                setattr(layer, name, 0.0)


def smooth_relu() -> None:
    """Where rounding carries one input of a ReLU across zero, two correct programs differ by up to some hundredths."""
    functional.relu = functional.silu


def warm(model: nn.Module, samples: Samples) -> None:
    """Constant weights, such as a branch's scale of zero, hide mistakes. So do running statistics that fit no data."""
    for weight in model.parameters():
        if weight.max() - weight.min() < 1e-3:
            weight.data.add_(torch.randn_like(weight), alpha=0.1 if weight.dim() < 2 else 0.03)
    norms = {layer: layer.momentum for layer in model.modules() if hasattr(layer, "running_mean")}
    for layer in norms:
        layer.momentum = 1.0
    loss_of(model, samples)
    for layer, momentum in norms.items():
        layer.momentum = momentum


def save_weights(model: nn.Module, path: Path) -> None:
    weights = {name: x for name, x in model.state_dict().items() if x.is_floating_point()}
    save_file({name: x.float().clone(memory_format=torch.contiguous_format) for name, x in weights.items()}, path)


def step(model: nn.Module, data: dict[str, Samples], lr: float | None, path: Path) -> tuple[float, float]:
    """Returns the rate and the validation loss. Unless it is given, the rate moves the median tensor by 0.3%."""
    loss_of(model, data["train"]).backward()
    with torch.no_grad():
        if lr is None:
            speeds = [float(x.grad.norm() / x.norm()) for x in model.parameters() if x.grad is not None]
            lr = float(f"{min(3e-3 / statistics.median(speeds), 0.3 / max(speeds)):.1e}")
        torch.optim.SGD(model.parameters(), lr).step()
        save_weights(model, path)
        model.eval()
        return lr, loss_of(model, data["val"]).item()


def prepare(entry: Entry, folder: Path) -> dict[str, Any]:
    torch.manual_seed(0)
    model = entry.build()
    model.train()
    turn_dropout_off(model)
    warm(model, entry.draw(3 * BATCH))
    save_weights(model, folder / "start.safetensors")

    rounded = folder / "float32.safetensors"
    for _ in range(3):  # Other data is tried if rounding carries an input of a ReLU across zero.
        data = {"train": entry.draw(BATCH), "val": entry.draw(VALIDATION)}
        lr, rounded_loss = step(copy_on_cpu(model), data, None, rounded)
        _, loss = step(copy_on_cpu(model).double(), data, lr, folder / "want.safetensors")
        if (distance := worst_distance(folder, rounded)[0]) < 5e-3:
            break
    rounded.unlink()

    inputs, targets = inputs_of(data["val"]), {"label": data["val"]["label"]}
    lockstep.export(model, inputs, folder / "model.pt2", loss=functional.cross_entropy, targets=targets, check=False)
    write_arrays(folder / "data.h5", data)
    facts = {"lr": lr, "batch": BATCH, "val_loss": loss}
    return facts | {"float32_distance": distance, "float32_loss_error": abs(rounded_loss / loss - 1)}
