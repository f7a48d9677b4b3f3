"""How far weights are from PyTorch's, for bench/model_survey."""

import math
import statistics
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file


def size_of(values: Any) -> float:
    size = math.sqrt((values.astype("float64") ** 2).mean())
    return size if math.isfinite(size) else math.inf


def worst_distance(folder: Path, weights: Path) -> tuple[float, str]:
    """The greatest error of a tensor as a share of its move, and that tensor's name.

    A move that is next to nothing, as of a bias before BatchNorm, is rounding alone. So a move counts as no less than
    1% of the median move, and no less than what float32 resolves to three digits.
    """
    start, want, got = map(load_file, [folder / "start.safetensors", folder / "want.safetensors", weights])
    moves = {name: size_of(want[name] - start[name]) for name in want}
    least = statistics.median(move for move in moves.values() if move > 0) / 100

    def distance(name: str) -> float:
        spread = math.sqrt(size_of(want[name.replace("running_mean", "running_var")])) if "running_mean" in name else 0
        return size_of(got[name] - want[name]) / max(moves[name], least, 1e-4 * (size_of(want[name]) + spread))

    return max((distance(name), name) for name in want)
