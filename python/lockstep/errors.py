"""What the package raises."""


class LockstepError(RuntimeError):
    """A model cannot be trained faithfully, or the program failed, in which case this has its own message."""
