"""Finds the example that fit exports a model with: which datasets, and in which types."""

import inspect
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .errors import LockstepError
from .exporting import SAMPLES, few_samples
from .files import first_samples, training_arrays
from .models import copy_on_cpu, outputs_of
from .program import flags_of
from .tracing import Loss, as_in_training

Tensors = dict[str, Tensor]


def parameters_of(function: Callable[..., Any]) -> tuple[list[str], list[str]]:
    """The names of those that it needs, and of all."""
    try:
        parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    except ValueError:  # It is written in C++.
        return [], []
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [each.name for each in plain if each.default is each.empty], [each.name for each in plain]


def needed_inputs(model: nn.Module) -> list[str]:
    needed, every = parameters_of(model)
    if not every:
        raise LockstepError("forward must name its arguments, since the data's arrays are found by those names")
    return needed or every[:1]


def words_in(flag: Any) -> list[str]:
    return [word for each in flags_of({"flag": flag}) for word in each.partition("=")[2].split(",")]


def sources_in(flag: Any, names: Sequence[str]) -> dict[str, str]:
    """What input= or target= says. Where it gives no name, they go by their order."""
    words = [word.rpartition("=") for word in words_in(flag)]
    return {name or [*names[i:], f"target{i}"][0]: source for i, (name, _, source) in enumerate(words)}


def sources_for(
    model: nn.Module, loss: Callable[..., Tensor] | None, data: Any, flags: Mapping[str, Any]
) -> tuple[dict[str, str], dict[str, str]]:
    """The dataset of each input, and of each target of `loss`, by the program's own rules."""
    needed, asked = needed_inputs(model), [] if loss is None else parameters_of(loss)[0]
    inputs = sources_in(flags.get("input"), needed)
    last = asked[-len(words_in(flags.get("target"))) :]
    targets = sources_in(flags.get("target"), [name for name in last if name not in needed])
    with training_arrays(data) as arrays:
        free = [name for name in arrays if name not in [*inputs.values(), *targets.values()]]
    # A model of transformers would compute a loss of its own from `labels`.
    optional = [name for name in free if name != "labels"]
    inputs = {name: name for name in parameters_of(model)[1] if name in [*needed, *optional, *inputs]} | inputs
    rest = [name for name in free if name not in inputs.values()]
    if loss is not None:
        targets = {name: name for name in parameters_of(loss)[1] if name in rest} | targets
        rest = [name for name in rest if name not in targets]
    if len(inputs) == len(rest) == 1 and targets and needed[0] not in free and not flags.get("input"):
        return {needed[0]: rest[0]}, targets if loss is not None else {}
    if loss is None or targets or len(asked) == 1 or not rest:
        return inputs, {} if loss is None else targets
    if len(rest) != 1:
        raise LockstepError(f"the loss names none of the datasets {', '.join(free)}; say which it takes with target=")
    return inputs, {"target": rest[0]}


def cropped(arrays: Tensors, inputs: Tensors, augment: Any) -> Tensors:
    """The model sees only what crop=SIZE leaves, of each array that ends in the spatial axes of the largest input."""
    crops = [word.removeprefix("crop=") for word in words_in(augment) if re.fullmatch(r"crop=\d+(x\d+)*", word)]
    if not crops:
        return arrays
    space, sizes = max((x.shape for x in inputs.values()), key=len)[2:], [int(size) for size in crops[0].split("x")]
    index = (..., *map(slice, sizes * len(space) if len(sizes) == 1 else sizes))
    return {name: x[index] if space and x.shape[1:][-len(space) :] == space else x for name, x in arrays.items()}


def types_for(x: Tensor) -> Sequence[torch.dtype]:
    """A file does not say whether its integers are indices or amounts. Bytes are mostly pixels, or one-hot bases."""
    if x.is_floating_point():
        return [torch.float32]
    if x.dtype == torch.bool:
        return [torch.bool, torch.float32, torch.int64]
    return [torch.float32, torch.int64] if x.element_size() == 1 else [torch.int64, torch.float32]


def in_working_types(stored: Tensors, attempt: Callable[[Tensors], object], what: str) -> Tensors:
    errors = []
    for types in itertools.product(*map(types_for, stored.values())):
        example = {name: x.to(dtype) for (name, x), dtype in zip(stored.items(), types, strict=True)}
        try:
            attempt(example)
            return example
        except LockstepError:
            raise
        except Exception as error:
            errors.append(error)
    shapes = ", ".join(f"{name} of shape {tuple(x.shape[1:])}" for name, x in stored.items())
    reasons = "; or in other types: ".join(dict.fromkeys(map(str, errors)))
    raise LockstepError(f"{what} fails in PyTorch on samples with {shapes}: {reasons}") from errors[0]


def example_for(
    model: nn.Module, loss: Callable[..., Tensor] | None, data: Any, flags: Mapping[str, Any]
) -> tuple[Tensors, Tensors]:
    """The first samples' inputs and targets. The latter only if there is a `loss`."""
    axis = int(flags.get("sample_axis") or 0)
    inputs, targets = (
        {name: few_samples(name, first_samples(data, source, axis, SAMPLES)) for name, source in sources.items()}
        for sources in sources_for(model, loss, data, flags)
    )
    inputs, targets = (
        {name: x.nan_to_num(0, 0, 0) for name, x in cropped(arrays, inputs, flags.get("augment")).items()}
        for arrays in [inputs, targets]
    )
    with as_in_training():
        twin = copy_on_cpu(model, training=True)
        inputs = in_working_types(inputs, lambda example: outputs_of(twin, example), "the model")
        if loss is not None:
            outputs = [x.detach().requires_grad_(x.is_floating_point()) for x in outputs_of(twin, inputs)]
            criterion = Loss(loss)
            targets = in_working_types(targets, lambda example: criterion(*outputs, **example).backward(), "the loss")
    return inputs, targets
