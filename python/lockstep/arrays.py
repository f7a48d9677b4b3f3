"""Arrays in memory, on their way to and from the program's files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy
from torch import Tensor

from .errors import LockstepError

PARTS = ("train", "val", "test")
Arrays = dict[str, Any]


def is_file(data: Any) -> bool:
    """Or a list of them."""
    return isinstance(data[0] if isinstance(data, list | tuple) and data else data, str | os.PathLike)


def as_numpy(name: str, value: Any) -> Any:
    if isinstance(value, Tensor):
        value = value.detach().cpu()
        value = (value.float() if "bfloat" in str(value.dtype) else value).numpy()
    array = numpy.asarray(value)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise LockstepError(f"{name} must be an array of numbers, but it has {array.dtype} in the shape {array.shape}")
    return array


def named(data: Any, inputs: Sequence[str], targets: Sequence[str] = ()) -> Arrays:
    """A dict of arrays as it is. Of a tuple, the first arrays are the inputs, and the rest the last of `targets`."""
    if not isinstance(data, Mapping):
        arrays = data if isinstance(data, tuple | list) else (data,)
        count = len(arrays) - len(inputs)
        if count < 0:
            raise LockstepError(f"forward takes {', '.join(inputs)}, but the data has only {len(arrays)} arrays")
        targets = [name for name in targets[len(targets) - count :] if name not in inputs]
        if len(targets) != count:
            targets = ["target"] if count == 1 else [f"target{i}" for i in range(count)]
        data = dict(zip([*inputs, *targets], arrays, strict=True))
    return {name: as_numpy(name, value) for name, value in data.items()}


def parts_of(data: Any, inputs: Sequence[str], targets: Sequence[str] = ()) -> dict[str, Arrays]:
    """By the name of their group in a file. The group "" is the file itself."""
    if isinstance(data, Mapping) and data.keys() & PARTS:
        if others := data.keys() - set(PARTS):
            raise LockstepError(f"the data has '{others.pop()}' beside its parts, which are {', '.join(PARTS)}")
        return {part: named(arrays, inputs, targets) for part, arrays in data.items()}
    return {"": named(data, inputs, targets)}


def write_arrays(path: Path, parts: Mapping[str, Mapping[str, Any]]) -> Path:
    with h5py.File(path, "w") as file:
        for part, arrays in parts.items():
            for name, value in arrays.items():
                file[f"{part}/{name}"] = as_numpy(name, value)
    return path


def read_predictions(path: Path) -> Arrays:
    """By the outputs' names."""
    with h5py.File(path, "r") as file:
        found = file["predictions"]
        return {name: x[()] for name, x in (found if isinstance(found, Mapping) else {"output": found}).items()}
