"""Reads a few training samples from the files that --data, --input and --target name."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy

from .errors import LockstepError


def first_file(files: Any) -> Path:
    """Of a list or a pattern."""
    text = str(files[0] if isinstance(files, list | tuple) else files)
    found = [text] if Path(text).exists() else sorted(glob.glob(text.partition(",")[0]))
    if not found:
        raise FileNotFoundError(f"there is no file {text}")
    return Path(found[0])


def training_part(arrays: dict[str, Any]) -> dict[str, Any]:
    group = next((group for group in ("train/", "training/") for name in arrays if name.startswith(group)), "")
    return {
        name.removeprefix(group): x for name, x in arrays.items() if name.startswith(group) and x.dtype.kind in "biuf"
    }


@contextlib.contextmanager
def training_arrays(data: Any) -> Iterator[dict[str, Any]]:
    """Those of an HDF5 file or of a folder of .npy files, by name. Nothing is read yet."""
    if data is None:
        yield {}
    elif (path := first_file(data)).is_dir():
        files = sorted([*path.glob("*.npy"), *path.glob("*/*.npy")])
        yield training_part({str(file.relative_to(path))[:-4]: numpy.load(file, mmap_mode="r") for file in files})
    elif not h5py.is_hdf5(path):
        raise LockstepError(f"{path} is not an HDF5 file. Give single arrays as in input='x.npy', target='y.npy'")
    else:
        with h5py.File(path, "r") as file:
            names: list[str] = []
            file.visit_links(names.append)
            yield training_part({name: file[name] for name in names if isinstance(file.get(name), h5py.Dataset)})


def first_samples(data: Any, source: str, axis: int, count: int) -> Any:
    """`source` is a dataset of `data`, FILE.h5:PATH or FILE.npy."""

    def cut(array: Any) -> Any:
        own = max(0, min(axis + array.ndim if axis < 0 else axis, array.ndim - 1))
        samples = numpy.moveaxis(array[(*[slice(None)] * own, slice(count))], own, 0)
        return numpy.array(samples, samples.dtype.newbyteorder("="), order="C")

    if source.endswith(".npy"):
        return cut(numpy.load(first_file(source), mmap_mode="r"))
    other, _, inside = source.rpartition(":")
    if other.endswith((".h5", ".hdf5")) or Path(other).is_file():
        data, source = other, inside
    with training_arrays(data) as arrays:
        for name in source.lstrip("/"), source.lstrip("/").partition("/")[2]:
            if name in arrays:
                return cut(arrays[name])
        raise LockstepError(
            f"the training data has no dataset '{source}', but {', '.join(arrays) or 'none'}; say which to take with "
            "input= and target="
        )
