"""Runs the `lockstep` program. It is a process of its own, so no second OpenMP or MPI enters the user's."""

import codecs
import contextlib
import ctypes
import functools
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import tty
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import LockstepError

STOPPED = 75  # The exit status of a job that was told to stop, and has saved its state.
PR_SET_PDEATHSIG = 1
LAUNCHER_VARIABLES = ("OMPI_COMM_WORLD_", "MPI_LOCAL", "PMI_", "PMIX_", "SLURM_", "TORCHELASTIC_", "WORLD_SIZE")


def find() -> str:
    """$LOCKSTEP_PROGRAM, or the one that was installed with this package, or that of the checkout that it lies in."""
    if chosen := os.environ.get("LOCKSTEP_PROGRAM"):
        if found := shutil.which(chosen):
            return found
        raise LockstepError(f"LOCKSTEP_PROGRAM is {chosen}, which is not a program")
    installed = [Path(folder, "bin/lockstep") for folder in sys.modules["lockstep"].__path__]
    for path in *installed, Path(__file__).parent / "../../build/apps/lockstep":
        if path.is_file():
            return str(path.resolve())
    raise LockstepError("the lockstep program is missing; install the package with pip, or set LOCKSTEP_PROGRAM")


def swept(values: Any) -> str:
    """A range is text already. In a list, each value goes in brackets, since it may have commas of its own."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return ",".join(map(text, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return values if isinstance(values, str) else ",".join(f"[{text(value)}]" for value in values)


def flags_of(keywords: Mapping[str, Any]) -> list[str]:
    """sync_bn=True is --sync-bn, a list has commas, a dict is NAME=VALUE, and False and None are left out."""
    flags = []
    for keyword, value in keywords.items():
        flag = "--" + keyword.replace("_", "-")
        if keyword == "sweep" and value:
            axes = [f"{name}={swept(each)}" for name, each in value.items()] if isinstance(value, Mapping) else value
            flags += [f"{flag}={axis}" for axis in ([axes] if isinstance(axes, str) else axes)]
            continue
        if isinstance(value, Mapping):
            value = [f"{name}={each}" for name, each in value.items()]
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value)) or None
        if value is not None and value is not False:
            flags.append(flag if value is True else f"{flag}={value}")
    return flags


class Screen:
    """Passes a job's output on to sys.stdout and sys.stderr, which a notebook replaces, and keeps its errors."""

    def __init__(self, shown: bool) -> None:
        self.shown, self.errors, self.bar_width = shown, "", 0

    def wants_bar(self) -> bool:
        return self.shown and (sys.stdout.isatty() or "ipykernel" in sys.modules)

    def output(self, text: str) -> None:
        # A notebook does not know the code that clears a line.
        for i, part in enumerate(text.split("\r\033[K") if self.shown else []):
            if i > 0:
                part, self.bar_width = f"\r{' ' * self.bar_width}\r{part}", 0
            last_line = part.rpartition("\n")[2].rpartition("\r")[2]
            self.bar_width = len(last_line) + (0 if "\n" in part else self.bar_width)
            print(part, end="", flush=True)

    def error(self, text: str) -> None:
        """Warnings are shown at once. An error and all that follows it is for the exception."""
        before, self.errors = self.split()[0], self.errors + text
        if self.shown:
            print(self.split()[0][len(before) :], end="", file=sys.stderr, flush=True)

    def split(self) -> tuple[str, str]:
        warnings, _, message = f"\n{self.errors}".partition("\nerror: ")
        return warnings[1:], message.strip()


def relay(streams: dict[int, Callable[[str], None]]) -> None:
    """Until all have ended. It removes each that has."""
    decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in streams}
    while streams:
        for stream in select.select(list(streams), [], [])[0]:
            try:
                data = os.read(stream, 1 << 16)
            except OSError:  # How a terminal ends.
                data = b""
            if data:
                streams[stream](decoders[stream].decode(data))
            else:
                del streams[stream]


def execute(command: Sequence[str], screen: Screen, environment: Mapping[str, str] | None) -> int:
    """Returns the exit status. On Ctrl-C the job saves and stops, on a second it is killed, and neither returns."""
    output, job_output = pty.openpty() if screen.wants_bar() else os.pipe()
    if os.isatty(job_output):
        tty.setraw(job_output)
    errors, job_errors = os.pipe()
    streams: dict[int, Callable[[str], None]] = {output: screen.output, errors: screen.error}
    # mpirun kills its ranks on any signal but SIGUSR1. With --requeue, though, that one would start the job again.
    stop = signal.SIGTERM if "--requeue" in command else signal.SIGUSR1
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(os.close, output)
        cleanup.callback(os.close, errors)
        try:
            job = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=job_output,
                stderr=job_errors,
                env=environment,
                start_new_session=True,  # Or a terminal's Ctrl-C would reach mpirun.
                preexec_fn=functools.partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(stop)),  # If Python dies.
            )
        except OSError as error:
            raise LockstepError(f"cannot start {command[0]}: {error.strerror}") from None
        finally:
            os.close(job_output)
            os.close(job_errors)
        cleanup.callback(end, job)
        try:
            relay(streams)
            return job.wait()
        except KeyboardInterrupt:
            job.send_signal(stop)
            relay(streams)
            job.wait()
            raise


def end(job: "subprocess.Popen[bytes]") -> None:
    job.terminate()  # mpirun needs a moment to take its ranks with it.
    with contextlib.suppress(subprocess.TimeoutExpired):
        job.wait(timeout=3)
    job.kill()
    job.wait()


def run(words: Sequence[object], launcher: Sequence[str] = (), shown: bool = True, alone: bool = False) -> None:
    """Raises the program's own message. `alone` makes it one rank, whatever launched this process."""
    environment = {name: text for name, text in os.environ.items() if not name.startswith(LAUNCHER_VARIABLES)}
    screen = Screen(shown)
    status = execute([*launcher, find(), *map(str, words)], screen, environment if alone else None)
    if status == STOPPED:
        raise LockstepError("the job was stopped by a signal or by its time limit; resume=True continues it")
    if status != 0:
        others, message = screen.split()
        ending = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
        raise LockstepError(message or f"the lockstep program {ending}\n{others}".strip())
