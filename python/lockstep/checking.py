"""Runs one batch through PyTorch and through Lockstep, to catch what torch.export loses without a word."""

import json
import math
import pickle
import random
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.export import ExportedProgram

from . import program, tracing
from .arrays import read_predictions, write_arrays
from .errors import LockstepError
from .models import copy_on_cpu, outputs_of
from .randomness import FixedDraws, fix_draws

NUDGE = 1e-5  # Some tens of times what rounding does to a value, in a deep model.
LIMITS = {"output": 1e-3, "loss": 1e-3, "buffer": 1e-3, "gradient": 1e-2}
CAUSES = {
    "output": "forward depends on something that an export does not see, such as a Python variable that changes",
    "buffer": "`self.buffer = ...` is lost in an export; write `self.buffer.copy_(...)`",
    "gradient": "an export loses gradient hooks, and the backward of a custom autograd.Function: write those with "
    "ordinary ops and detach(). torch.utils.checkpoint needs use_reentrant=False",
}
# By kind and name, as in ("gradient", "fc.weight").
Results = dict[tuple[str, str], Tensor]


@dataclass
class Example:
    model: nn.Module
    inputs: Mapping[str, Any]
    loss: tracing.Loss
    targets: Mapping[str, Tensor]


def in_pytorch(example: Example, nudge: float = 0) -> Results:
    """Evaluates, and then takes a step's gradients, with each weight moved at random by `nudge` of itself."""
    model, generator = copy_on_cpu(example.model, training=False), torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in filter(torch.is_floating_point, model.parameters()):
            weight.mul_(1 + nudge * torch.randn(weight.shape, generator=generator))
    with FixedDraws():
        with torch.no_grad():
            results = {("output", str(i)): x for i, x in enumerate(outputs_of(model, example.inputs))}
        model.train()
        loss = example.loss(*outputs_of(model, example.inputs), **example.targets)
        if not loss.requires_grad:
            raise LockstepError("the loss depends on no parameter that requires a gradient")
        loss.backward()
    results["loss", "in training"] = loss.detach()
    parameters = dict(model.named_parameters(remove_duplicate=False))
    for name, value in model.state_dict().items():
        if name in parameters:
            gradient = parameters[name].grad
            results["gradient", name] = torch.zeros_like(value) if gradient is None else gradient.to_dense()
        elif isinstance(value, Tensor) and value.is_floating_point():
            results["buffer", name] = value
    return results


def in_lockstep(example: Example, keys: Any, lr: float, folder: Path) -> Results:
    """The same, from the archive in `folder`. A step of plain SGD shows the gradients.

    `keys` are the names of the outputs, if forward returns a dict.
    """
    arrays = {name: x for name, x in {**example.inputs, **example.targets}.items() if isinstance(x, Tensor)}
    write_arrays(folder / "data.h5", {"train": arrays})
    start = {name: x for name, x in example.model.state_dict().items() if isinstance(x, Tensor)}
    common = {"model": folder / "check.pt2", "data": folder / "data.h5", "device": "cpu"}
    common |= {"global_batch_size": len(next(iter(arrays.values())))}
    step = {"out": folder / "run", "epochs": 1, "optimizer": "sgd", "lr": lr, "scheduler": "none", "weight_decay": 0}
    for flags in step, {"predict": folder / "outputs.h5"}:
        program.run(["train", *program.flags_of(common | flags)], shown=False, alone=True)

    outputs = read_predictions(folder / "outputs.h5")
    names = list(outputs) if len(outputs) == 1 else keys or [f"output{i}" for i in range(len(outputs))]
    results = {("output", str(i)): torch.from_numpy(outputs[name]) for i, name in enumerate(names)}
    loss = json.loads((folder / "run/metrics.jsonl").read_text())["train_loss"]
    results["loss", "in training"] = torch.tensor(math.nan if loss is None else loss)
    for name, value in load_file(folder / "run/model.safetensors").items():
        results["buffer", name], results["gradient", name] = value, (start[name].double() - value.double()) / lr
    return results


def size_of(x: Tensor) -> float:
    """Infinities count for nothing here, as logits may be masked with them."""
    return float(x.double().nan_to_num(0, 0, 0).norm()) / math.sqrt(max(x.numel(), 1))


def differences(want: Results, nudged: list[Results], got: Results) -> dict[tuple[str, str], float]:
    """Those that rounding cannot explain, each as a share of its value.

    Rounding matters much where BatchNorm sees few values, or an input lies at a ReLU's kink. Two runs of PyTorch with
    the weights nudged either way show how much, since one of them crosses any kink that is near.
    """
    gradients = sorted(size for (kind, _), x in want.items() if kind == "gradient" and (size := size_of(x)) > 0)
    found = {}
    for key, value in want.items():
        kind, value = key[0], value.double()
        other = got[key].double().reshape(value.shape)
        noise = max((size_of(each[key] - value) for each in nudged), default=0)
        least = 1e-4 * gradients[len(gradients) // 2] if kind == "gradient" and gradients else 1e-6
        error = size_of(other - value) if torch.equal(other.isfinite(), value.isfinite()) else math.inf
        if error > LIMITS[kind] * size_of(value) + 3 * noise + least:
            found[key] = error / max(size_of(value), size_of(other), 1e-30)
    return found


def describe(found: dict[tuple[str, str], float]) -> str:
    lines = ["the exported model does not do what the model does in PyTorch:"]
    for kind in LIMITS:
        shares = [f"{name} by {min(share, 1):.1%}" for (each, name), share in found.items() if each == kind]
        if shares:
            more = f", and {len(shares) - 4} more" if len(shares) > 4 else ""
            lines.append(f"  the {kind} differs: {', '.join(shares[-4:])}{more}")
    # A wrong forward pass makes all the rest wrong too.
    kinds = {"output" if kind == "loss" else kind for kind, _ in found}
    causes = [CAUSES["output"]] if "output" in kinds else [CAUSES[kind] for kind in CAUSES if kind in kinds]
    return "\n".join(
        [*lines, *(f"The usual cause: {cause}." for cause in causes), "check=False skips this comparison."]
    )


def python_state(model: nn.Module) -> dict[str, Any]:
    state: dict[str, Any] = {
        "Python's random numbers": random.getstate(),
        "NumPy's random numbers": pickle.dumps(numpy.random.get_state()),
    }
    for path, layer in model.named_modules():
        state |= {
            f"{path}.{name}".lstrip("."): x for name, x in vars(layer).items() if isinstance(x, int | float) and x == x
        }
    return state


def warn_of_python_state(example: Example) -> None:
    """One batch may not show these, and they may be harmless: transformers draws a number even to drop no layer."""
    model = copy_on_cpu(example.model, training=True)
    states = []
    for _ in range(2):  # The first pass may fill caches.
        with torch.no_grad():
            example.loss(*outputs_of(model, example.inputs), **example.targets)
        states.append(python_state(model))
    if changed := [name for name, value in states[1].items() if value != states[0].get(name)]:
        warnings.warn(
            f"each step in PyTorch changes {', '.join(changed[:4])}, which an export freezes. If that matters, draw "
            "with torch.rand, and count in a buffer",
            stacklevel=4,
        )


def check(example: Example, programs: dict[str, ExportedProgram], folder: Path) -> None:
    """Raises if Lockstep refuses the programs, or gets other results. It spoils them."""
    warn_of_python_state(example)
    left = [op for each in programs.values() for op in fix_draws(each)]
    want = in_pytorch(example)
    if not want["loss", "in training"].isfinite():
        raise LockstepError("the example's loss is not finite in PyTorch; give another example, or check=False")
    tracing.save(programs, folder / "check.pt2")

    # So large that the weights' own digits do not hide the gradients' digits.
    largest = max(float(x.abs().max()) for (kind, _), x in want.items() if kind == "gradient" and x.numel() > 0)
    try:
        got = in_lockstep(example, programs["eval"].call_spec.out_spec.context, 1e6 / max(largest, 1e-3), folder)
    except LockstepError as error:
        message = str(error).replace(str(folder / "check.pt2"), type(example.model).__name__)
        if "no parameter gets a gradient" in message:
            message += f"\nIn PyTorch, some do. The usual cause: {CAUSES['gradient']}."
        raise LockstepError(message) from None
    if left:
        warnings.warn(f"the export was not compared with PyTorch, since {left[0]} is random", stacklevel=3)
        return
    nudged = [in_pytorch(example, nudge) for nudge in (NUDGE, -NUDGE)] if differences(want, [], got) else []
    if found := differences(want, nudged, got):
        raise LockstepError(describe(found))
