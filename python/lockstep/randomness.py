"""Puts a fixed value in place of each random draw, in PyTorch and in an archive alike, so that both can be compared.

A Bernoulli draw becomes its mean, which turns dropout and stochastic depth into the identity.
"""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
Call = tuple[Any, tuple[Any, ...], dict[str, Any]]


def named_arguments(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    names = [argument.name for argument in op._schema.arguments]
    return dict(zip(names, args, strict=False)) | kwargs


def fixed_draw(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    """The call that stands for this one, which is itself unless it draws numbers in a way that is known here."""
    options = {name: value for name, value in kwargs.items() if name != "generator"}
    if op in (aten.bernoulli_.float, aten.bernoulli.p):
        chance = named_arguments(op, args, kwargs).get("p", 0.5)
        return aten.fill_.Scalar if op == aten.bernoulli_.float else aten.full_like.default, (args[0], chance), {}
    if op == aten.bernoulli.default:
        return aten.clone.default, args, {}
    if op in (aten.uniform_.default, aten.normal_.default):
        return aten.fill_.Scalar, (args[0], 0.5), {}
    if op in (aten.rand.default, aten.randn.default):
        return aten.full.default, (args[0], 0.5), options
    if op in (aten.rand_like.default, aten.randn_like.default):
        return aten.full_like.default, (args[0], 0.5), options
    return op, args, kwargs


class FixedDraws(TorchDispatchMode):
    """For PyTorch's own steps on the CPU, where every dropout comes down to bernoulli_."""

    def __torch_dispatch__(self, op: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        op, args, kwargs = fixed_draw(op, args, kwargs or {})
        return op(*args, **kwargs)


def fix_draws(program: ExportedProgram) -> list[str]:
    """Changes the program, and returns the random ops that are left in it."""
    left = []
    graphs = [module.graph for module in program.graph_module.modules() if hasattr(module, "graph")]
    for node in (node for graph in graphs for node in graph.nodes):
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            continue
        names = [argument.name for argument in node.target._schema.arguments]
        rate = next((name for name in names if name.startswith("dropout")), "p" if "train" in names else None)
        if rate is None or "alpha" in str(node.target):
            op, node.args, node.kwargs = fixed_draw(node.target, node.args, node.kwargs)
            left += [str(op)] if op == node.target else []
            node.target = op
        elif names.index(rate) < len(node.args):
            node.update_arg(names.index(rate), 0.0)
        elif rate in node.kwargs:
            node.update_kwarg(rate, 0.0)
    return left
