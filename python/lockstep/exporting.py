"""lockstep.export"""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor, nn

from . import checking, tracing
from .errors import LockstepError
from .losses import last_ops, loss_named
from .models import copy_on_cpu, outputs_of, tensors_in, unwrapped

SAMPLES = 4  # Of the example, at most.


def few_samples(name: str, value: Any) -> Any:
    """A copy on the CPU. A single sample is given twice, since torch.export takes a size of 1 for a constant."""
    if isinstance(value, numpy.ndarray):
        value = torch.from_numpy(value[:SAMPLES].copy() if value.ndim else value)
        value = value.float() if value.is_floating_point() else value
    if not isinstance(value, Tensor):
        if tensors_in(value):
            raise LockstepError(f"{name} is a {type(value).__name__} of tensors; give forward an argument for each")
        return value
    if value.dim() == 0 or len(value) == 0:
        raise LockstepError(f"{name} needs samples on its first axis, but its shape is {tuple(value.shape)}")
    return value.detach()[[0, 0] if len(value) == 1 else slice(SAMPLES)].to("cpu", copy=True).contiguous()


def few_of_each(inputs: Mapping[str, Any], targets: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if both := set(inputs) & set(targets):
        raise LockstepError(f"{both.pop()} names both an input and a target; give the target another name")
    if odd := [name for name in targets if not name.isidentifier()]:
        raise LockstepError(f"a target is named as an argument is in Python, which '{odd[0]}' is not")
    few = {name: few_samples(name, value) for name, value in {**inputs, **targets}.items()}
    counts = {name: len(x) for name, x in {**inputs, **targets}.items() if isinstance(few[name], Tensor)}
    if len(set(counts.values())) != 1 or not counts.keys() & inputs.keys():
        raise LockstepError(f"the examples must be tensors with the same number of samples, but they have {counts}")
    return {name: few[name] for name in inputs}, {name: few[name] for name in targets}


def warn_of_modes(model: nn.Module) -> None:
    held = [name for name, layer in model.named_modules() if hasattr(layer, "running_mean") and not layer.training]
    trained = dict(copy_on_cpu(model, training=True).named_modules()) if model.training and held else {}
    if held := [name for name in held if name in trained and trained[name].training]:
        warnings.warn(
            f"{held[0]} is in evaluation mode, but is exported as model.train() leaves it. To keep its statistics, "
            "freeze it with freeze=, or override train()",
            stacklevel=3,
        )


def probe_for(model: nn.Module, inputs: Mapping[str, Any]) -> tuple[tracing.Loss, dict[str, Tensor]]:
    """A loss for checking a model that has none, and its targets: each output's product with random numbers."""
    with torch.no_grad():
        outputs = outputs_of(copy_on_cpu(model, training=True), inputs)
    generator = torch.Generator().manual_seed(0)
    weights = {f"lockstep_weight_{i}": torch.randn(x.shape, generator=generator) for i, x in enumerate(outputs)}

    def probe(*values: Tensor) -> Any:
        return sum(
            (x.clamp(-1e4, 1e4) * weight).mean() for x, weight in zip(values, values[len(outputs) :], strict=False)
        )

    return tracing.Loss(probe), weights


def export(
    model: nn.Module,
    inputs: Mapping[str, Any],
    path: str | os.PathLike[str],
    *,
    loss: str | Callable[..., Tensor] | None = None,
    targets: Mapping[str, Any] | None = None,
    check: bool = True,
) -> Path:
    """Writes the archive that `lockstep train --model` takes. The model is left as it is, and may be on a GPU.

    Args:
        inputs: An example of each of forward's arguments, by name, with one sample or more on the first axis. An
            argument that is no tensor, such as a string, becomes a constant.
        loss: A function or a module that takes the model's outputs in order, and then the targets. Or what the flag
            --loss takes, such as "cross-entropy". Without it, training needs that flag.
        targets: An example of each of the loss's targets, by its name in the data.
        check: Whether to run the example through PyTorch and through Lockstep, and compare the outputs, the loss, the
            gradients and the buffers.

    Raises:
        LockstepError: The model cannot be exported, Lockstep refuses it, or the two disagree. Nothing is written.
    """
    if not isinstance(inputs, Mapping):
        raise TypeError("inputs must be a dict of examples, named as forward names them, such as {'x': x}")
    if targets and loss is None:
        raise LockstepError("there are targets, but no loss to take them")
    path, model = Path(path), unwrapped(model)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {path.parent}")
    with tracing.as_in_training(), tempfile.TemporaryDirectory(prefix=".lockstep-", dir=path.parent) as scratch:
        inputs, targets = few_of_each(inputs, targets or {})
        warn_of_modes(model)
        model = copy_on_cpu(model)
        if any(map(nn.parameter.is_lazy, model.parameters())):
            outputs_of(model.eval(), inputs)
        programs = tracing.trace_model(model, inputs)
        loss = loss_named(loss, last_ops(programs["train"])) if isinstance(loss, str) else loss
        criterion = None if loss is None else tracing.Loss(loss)
        if criterion is not None:
            programs["loss"] = tracing.trace_loss(criterion, model, inputs, targets)
        tracing.save(programs, Path(scratch, path.name))
        if check:
            if criterion is None:
                criterion, targets = probe_for(model, inputs)
                programs["loss"] = tracing.trace_loss(criterion, model, inputs, targets)
            Path(scratch, "check").mkdir()
            checking.check(checking.Example(model, inputs, criterion, targets), programs, Path(scratch, "check"))
        return Path(scratch, path.name).replace(path)
