"""Copies of a user's model, and calls of it with named arguments."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .errors import LockstepError


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside torch.compile, DataParallel or DistributedDataParallel."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    return unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def copy_on_cpu(model: nn.Module, training: bool | None = None) -> nn.Module:
    """A deep copy that takes no memory on a GPU. It keeps ties, and the gradient hooks that deepcopy would drop."""
    copies: dict[int, Any] = {}
    for layer in model.modules():
        for value in [*layer.parameters(recurse=False), *layer.buffers(recurse=False), *vars(layer).values()]:
            if isinstance(value, torch.device):
                copies[id(value)] = torch.device("cpu")
            elif isinstance(value, Tensor) and not nn.parameter.is_lazy(value):
                twin = value.detach().to("cpu", copy=True)
                if isinstance(value, nn.Parameter):
                    twin = nn.Parameter(twin, value.requires_grad)
                    for hook in (value._backward_hooks or {}).values():
                        twin.register_hook(hook)
                copies[id(value)] = twin
    model = copy.deepcopy(model, copies)
    if training is not None:
        model.train(training)
    return model


def arguments(model: nn.Module, inputs: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """By position as far as possible, since that is how a model's hooks expect them, and then by name."""
    signature = inspect.signature(model.forward)
    named, placed = dict(inputs), []
    for name in signature.parameters:
        if name not in named:
            break
        placed.append(named.pop(name))
    try:
        signature.bind(*placed, **named)
    except TypeError as error:
        raise LockstepError(
            f"the inputs are named {', '.join(inputs)}, but forward takes {', '.join(signature.parameters)}: {error}"
        ) from None
    return tuple(placed), named


def tensors_in(result: Any) -> list[Tensor]:
    """Flattens tuples, lists and dicts, in order, and leaves out what is not a tensor."""
    if isinstance(result, Mapping):
        result = list(result.values())
    if isinstance(result, tuple | list):
        return [tensor for part in result for tensor in tensors_in(part)]
    return [result] if isinstance(result, Tensor) else []


def outputs_of(model: nn.Module, inputs: Mapping[str, Any]) -> list[Tensor]:
    """The inputs are copied, as a model may write to them."""
    placed, named = arguments(model, {name: x.clone() if isinstance(x, Tensor) else x for name, x in inputs.items()})
    return tensors_in(model(*placed, **named))
