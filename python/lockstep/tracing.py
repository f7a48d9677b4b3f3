"""Turns a model and its loss into the programs of an archive."""

import contextlib
import copy
import inspect
import json
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._export.serde.serialize import SerializeError
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.export.pt2_archive._package import package_pt2

from .errors import LockstepError
from .masks import without_vmap
from .models import arguments, copy_on_cpu, outputs_of, tensors_in

REMEDY = (
    "forward must take any number of samples: write x.shape[0], since len(x) fixes that number. "
    "It may not branch on a tensor's values: use torch.where. BatchNorm needs a momentum."
)


class Loss(nn.Module):
    """Takes a model's outputs and then targets by name, whatever `criterion` calls its arguments."""

    def __init__(self, criterion: Callable[..., Tensor]) -> None:
        super().__init__()
        self.criterion = copy_on_cpu(criterion) if isinstance(criterion, nn.Module) else criterion
        if trained := [name for name, weight in self.named_parameters() if weight.requires_grad]:
            raise LockstepError(f"the loss has parameters to train, such as {trained[0]}; move them into the model")
        try:
            self.names = set(inspect.signature(getattr(criterion, "forward", criterion)).parameters)
        except ValueError:  # It is written in C++.
            self.names = set()

    def forward(self, *outputs: Tensor, **targets: Tensor) -> Tensor:
        by_name = self.names >= set(targets)
        loss = self.criterion(*outputs, **targets) if by_name else self.criterion(*outputs, *targets.values())
        if not isinstance(loss, Tensor) or loss.dim() > 0:
            found = f"a tensor of shape {tuple(loss.shape)}" if isinstance(loss, Tensor) else type(loss).__name__
            raise LockstepError(f"the loss must return one number for the batch, as a tensor, but it returned {found}")
        return loss


@contextlib.contextmanager
def as_in_training() -> Iterator[None]:
    """Gradients are on, nn.Transformer keeps off its path for inference, and the user's random numbers stay put."""
    fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(fast_path)


def plain_outputs(_model: nn.Module, _inputs: Any, result: Any) -> Any:
    """A forward hook. An archive cannot hold a class of the user's, such as a named tuple."""
    if isinstance(result, Mapping) and all(isinstance(value, Tensor) for value in result.values()):
        return {str(name).replace("/", "_"): value for name, value in result.items()}
    return result if isinstance(result, Tensor) else tuple(tensors_in(result))


def by_position(loss: Loss, outputs: int, targets: list[str]) -> nn.Module:
    """The same loss with a plain list of arguments, from which the archive takes the targets' names."""

    def forward(self: Any, *values: Tensor) -> Tensor:
        return self.loss(*values[:outputs], **dict(zip(targets, values[outputs:], strict=True)))

    names = ["self", *(f"lockstep_output_{i}" for i in range(outputs)), *targets]
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    vars(forward)["__signature__"] = inspect.Signature(parameters)
    module = type("Loss", (nn.Module,), {"forward": forward})()
    module.loss = loss
    return module


def trace(module: nn.Module, what: str, placed: tuple[Any, ...], named: dict[str, Any]) -> ExportedProgram:
    placed, named = copy.deepcopy((placed, named))  # The module may write to them.
    shapes = ShapesCollection()
    for value in tensors_in([placed, named]):
        shapes[value] = {0: Dim.DYNAMIC}
    try:
        with module.register_forward_hook(plain_outputs), without_vmap(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*_flat_weights")  # Every RNN assigns them, and it does no harm.
            program = torch.export.export(module, placed, named, dynamic_shapes=shapes, strict=False)
    except Exception as error:
        reason = str(error).strip().partition("\n\n")[0]
        raise LockstepError(f"torch.export cannot trace {what}: {reason}\n{REMEDY}") from error
    program.example_inputs = None  # They would be pickled, and may be confidential.
    return program


def trace_model(model: nn.Module, inputs: Mapping[str, Any]) -> dict[str, ExportedProgram]:
    """The programs `train` and `eval`. The examples have two samples or more."""
    with torch.no_grad():
        outputs, scored = (outputs_of(copy_on_cpu(model, training), inputs) for training in (True, False))
    if not outputs:
        raise LockstepError("forward must return tensors, or tuples, lists or dicts of them")
    if len(outputs) != len(scored):
        raise LockstepError(
            f"the model has {len(outputs)} outputs in training and {len(scored)} in evaluation. Make it return the "
            "same in both: torchvision's GoogLeNet and Inception do with aux_logits=False"
        )
    count = len(tensors_in(inputs)[0])
    if shapes := [tuple(output.shape) for output in outputs if output.shape[:1] != (count,)]:
        raise LockstepError(f"each output needs its samples first, but {count} samples gave one of shape {shapes[0]}")

    programs = {}
    for name, mode in ("train", "training"), ("eval", "evaluation"):
        twin = copy_on_cpu(model, training=name == "train")
        programs[name] = trace(twin, f"the model in {mode} mode", *arguments(twin, inputs))
    return programs


def trace_loss(
    loss: Loss, model: nn.Module, inputs: Mapping[str, Any], targets: Mapping[str, Tensor]
) -> ExportedProgram:
    with torch.no_grad():
        outputs = outputs_of(copy_on_cpu(model, training=True), inputs)
    outputs = [output.clone(memory_format=torch.contiguous_format) for output in outputs]
    loss(*outputs, **targets)  # A mistake in it is much plainer here than in a trace.
    return trace(by_position(loss, len(outputs), list(targets)), "the loss", (*outputs, *targets.values()), {})


def design_of(path: Path) -> dict[str, Any]:
    """All of an archive but the model's weights and the lines of source that it came from."""
    design: dict[str, Any] = {}
    with zipfile.ZipFile(path) as archive:
        files = {file.filename.partition("/")[2]: file for file in archive.infolist()}
        for name, file in files.items():
            if name.endswith(".json"):
                design[name] = json.loads(archive.read(file), object_hook=lambda each: each | {"metadata": None})
            elif name.startswith("data/constants/"):
                design[name] = file.CRC
    for weight in design.get("data/weights/loss_weights_config.json", {}).get("config", {}).values():
        if weight is not None:
            design[weight["path_name"]] = files[f"data/weights/{weight['path_name']}"].CRC
    return design


def save(programs: dict[str, ExportedProgram], path: Path) -> None:
    with path.open("wb") as file:  # Given a name, PyTorch insists on .pt2.
        try:
            package_pt2(file, exported_programs=programs)
        except SerializeError as error:
            reason = str(error).partition(" in graph")[0]
            remedy = "A newer one may: torch.vmap works with 2.13, for example."
            raise LockstepError(f"PyTorch {torch.__version__} cannot save this model: {reason}\n{remedy}") from error
