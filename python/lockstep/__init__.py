"""Trains a PyTorch model with Lockstep, on any number of ranks.

run = lockstep.fit(model, "data.h5", loss="cross-entropy", nproc=4, epochs=10)
"""

from .errors import LockstepError
from .exporting import export
from .fitting import Run, fit, predict

__all__ = ["LockstepError", "Run", "export", "fit", "predict"]
