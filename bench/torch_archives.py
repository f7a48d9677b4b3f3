"""Workloads by name or from an archive. As a program, it exports named ones: torch_archives.py FOLDER NAME..."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import imported_models
import torch
import torch_models
from torch import Tensor
from torch.nn import functional
from torch.utils import _pytree
from torch_models import Workload


def random_like(example: Any, count: int) -> Any:
    """Integers are zeros, which any table has a row for."""
    if not isinstance(example, Tensor):
        return example
    values = torch.rand(count, *(size if isinstance(size, int) else size.node.hint for size in example.shape[1:]))
    return values > 0.5 if example.dtype == torch.bool else values.to(example.dtype)


def arguments_of(program: Any) -> list[Any]:
    """Tensors without values, and constants."""
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes}
    specs = [spec for spec in program.graph_signature.input_specs if spec.kind.name == "USER_INPUT"]
    return [getattr(spec.arg, "value", examples[spec.arg.name]) for spec in specs]


class Flat(torch.nn.Module):
    """A program that takes its arguments in order, and gives its outputs in a tuple."""

    def __init__(self, program: Any) -> None:
        super().__init__()
        self.graph, self.spec = program.module(), program.call_spec.in_spec

    def forward(self, *values: Any) -> tuple[Tensor, ...]:
        placed, named = _pytree.tree_unflatten(values, self.spec)
        return tuple(_pytree.tree_leaves(self.graph(*placed, **named)))


@dataclass
class Archive(Workload):
    inputs: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)

    def samples(self, count: int) -> tuple[list[Tensor], list[Tensor]]:
        return [random_like(x, count) for x in self.inputs], [random_like(x, count) for x in self.targets]


def load(path: str, device: str) -> Archive:
    """PyTorch unpickles parts of an archive, so it must be one that you trust."""
    from torch.export.passes import move_to_device_pass
    from torch.export.pt2_archive._package import load_pt2

    programs = {name: move_to_device_pass(each, device) for name, each in load_pt2(path).exported_programs.items()}
    train = programs.get("train") or programs["model"]
    outputs = [node.meta["val"] for node in train.graph.output_node().args[0]]
    criterion = Flat(programs["loss"]) if "loss" in programs else None

    def usual_loss(output: Tensor, target: Tensor) -> Tensor:
        """That of allreduce_scaling, for an archive without one."""
        is_row = output.dim() == 2 and output.size(1) > 1
        return functional.cross_entropy(output, target.argmax(1)) if is_row else functional.mse_loss(output, target)

    def loss(*values: Tensor) -> Any:
        if criterion is not None:
            return criterion(*values)[0]
        return sum(map(usual_loss, values, values[len(outputs) :]))

    targets = arguments_of(programs["loss"])[len(outputs) :] if "loss" in programs else outputs
    return Archive(Flat(train), loss, (), inputs=arguments_of(train), targets=targets)


def workload_of(model: str, device: str = "cpu") -> Workload:
    return (
        load(model, device) if model.endswith(".pt2") else (torch_models.WORKLOADS | imported_models.WORKLOADS)[model]()
    )


def export(name: str, folder: Path) -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent / "python"))
    import lockstep
    from lockstep.examples import needed_inputs

    workload = workload_of(name)
    (x,), (target,) = workload.samples(2)
    inputs, targets = {needed_inputs(workload.model)[0]: x}, {"target": target}
    lockstep.export(workload.model, inputs, folder / f"{name}.pt2", loss=workload.loss, targets=targets, check=False)


if __name__ == "__main__":
    for model in sys.argv[2:]:
        export(model, Path(sys.argv[1]))
