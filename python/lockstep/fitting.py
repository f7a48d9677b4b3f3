"""lockstep.fit and lockstep.predict"""

import itertools
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from . import program
from .arrays import is_file, named, parts_of, read_predictions, write_arrays
from .errors import LockstepError
from .examples import example_for, needed_inputs, parameters_of
from .exporting import export
from .models import unwrapped
from .tracing import design_of


@dataclass(frozen=True)
class Run:
    """A run that has ended. It is also a path, that of its folder."""

    folder: Path
    weights: Path  # The best.
    metrics: dict[str, Any]  # Of the last validation, and of the test data.
    history: list[dict[str, Any]] = field(repr=False)  # The lines of metrics.jsonl.
    summary: dict[str, Any] = field(repr=False)
    inputs: list[str] = field(repr=False)  # The arguments of forward that the model takes.

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __fspath__(self) -> str:
        return str(self.folder)


def read_run(folder: Path, inputs: list[str]) -> Run:
    summary = json.loads((folder / "summary.json").read_text())
    winner = folder / f"trial{summary['best_trial']}" if "best_trial" in summary else folder
    trained = winner / "fold0" if (winner / "fold0").is_dir() else winner
    lines, best = winner / "metrics.jsonl", trained / "best.safetensors"
    history = [json.loads(line) for line in lines.read_text().splitlines()] if lines.exists() else []
    weights = best if best.exists() else trained / "model.safetensors"
    return Run(folder, weights, summary["metrics"], history, summary, inputs)


def new_folder(name: str) -> Path:
    for number in itertools.count(1):
        try:
            (folder := Path("runs", f"{name}-{number}")).mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def words_of(launcher: str | Sequence[str]) -> list[str]:
    for name in "WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS":
        if os.environ.get(name, "1") not in ("", "1") and "SLURM_PTY_PORT" not in os.environ:
            raise LockstepError(
                f"this is one of {os.environ[name]} processes, by {name}, and each would start the whole job. Run the "
                "script once, without a launcher, and pass nproc=N, or launcher='srun'"
            )
    return shlex.split(launcher) if isinstance(launcher, str) else list(launcher)


def fit(
    model: nn.Module,
    data: Any = None,
    *,
    loss: str | Sequence[str] | Callable[..., Tensor] | None = None,
    out: str | os.PathLike[str] | None = None,
    launcher: str | Sequence[str] = (),
    check: bool = True,
    quiet: bool = False,
    **flags: Any,
) -> Run:
    """Exports the model, trains it, and loads the best weights into it.

    Args:
        data: An HDF5 file, or arrays of NumPy or PyTorch: a tuple of the inputs and then the targets, a dict of them by
            name, or a dict of either for "train", "val" and "test". val_data= and test_data= take the same.
        loss: What the flag --loss takes, such as "cross-entropy", or a function or a module, as for `export`.
        out: The run's folder; otherwise a new one in runs/.
        launcher: What starts the ranks, such as "srun". On one machine, nproc=N is enough.
        check: As for `export`.
        quiet: Print nothing.
        flags: Those of `lockstep train`, as in epochs=10, sync_bn=True or sweep={"lr": [0.01, 0.1]}.

    Raises:
        LockstepError: With the program's own message. The model is then as it was.
        KeyboardInterrupt: After the job has saved its state, from which resume=True goes on.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"the model must be a torch.nn.Module, but it is a {type(model).__name__}")
    if loss is None:
        raise LockstepError("fit needs loss=: a name such as 'cross-entropy' or 'mse', a function or a module")
    resumes = flags.get("resume") or flags.get("requeue")
    if resumes and out is None:
        raise LockstepError("to resume a run, name its folder with out=")
    model, launcher, criterion = unwrapped(model), words_of(launcher), loss if callable(loss) else None
    parent = Path("runs") if out is None else Path(out).absolute().parent
    parent.mkdir(parents=True, exist_ok=True)

    # Beside the run, where the ranks on other nodes can read it.
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=parent.absolute()) as scratch:
        flags |= {"data": data, "loss": None if criterion is not None else loss}
        names = needed_inputs(model), [] if criterion is None else parameters_of(criterion)[0]
        for key in "data", "val_data", "test_data":
            if flags.get(key) is not None and not is_file(flags[key]):
                parts = parts_of(flags[key], *names)
                flags[key] = write_arrays(Path(scratch, f"{key}.h5"), parts)
                if criterion is None and "target1" in (arrays := next(iter(parts.values()))):  # As a tuple's are named.
                    flags.setdefault("target", [name for name in arrays if name.startswith("target")])
        inputs, targets = example_for(model, criterion, flags["data"], flags)
        name = type(model).__name__
        archive = export(model, inputs, Path(scratch, f"{name}.pt2"), loss=criterion, targets=targets, check=check)
        folder = new_folder(name) if out is None else Path(out)
        if resumes and (kept := folder / "archive.pt2").exists() and design_of(kept) == design_of(archive):
            archive = kept  # A run goes on only with the very file, and a new model has other weights to start from.
        try:
            program.run(["train", *program.flags_of(flags | {"model": archive, "out": folder})], launcher, not quiet)
        finally:
            if out is None and not any(folder.iterdir()):
                folder.rmdir()

    run = read_run(folder.absolute(), list(inputs))
    model.load_state_dict(load_file(run.weights), strict=True)
    return run


def predict(
    run: Run | str | os.PathLike[str],
    data: Any,
    *,
    launcher: str | Sequence[str] = (),
    quiet: bool = False,
    **flags: Any,
) -> Any:
    """The outputs of a run's best weights for each sample: a NumPy array, or a dict of them if there are several.

    `data` is an HDF5 file or a dict of arrays. With the Run that `fit` returned, it may be an array or a tuple too.
    """
    with tempfile.TemporaryDirectory(prefix=".lockstep-", dir=Path.cwd() if launcher else None) as scratch:
        if not is_file(data):
            if not isinstance(run, Run) and not isinstance(data, dict):
                raise LockstepError("with a run's folder, name the arrays as forward does, as in {'x': x}")
            data = write_arrays(Path(scratch, "data.h5"), {"": named(data, run.inputs if isinstance(run, Run) else [])})
        flags |= {"data": data, "out": Path(scratch, "predictions.h5")}
        program.run(["predict", Path(run).absolute(), *program.flags_of(flags)], words_of(launcher), not quiet)
        outputs = read_predictions(flags["out"])
    return next(iter(outputs.values())) if len(outputs) == 1 else outputs
