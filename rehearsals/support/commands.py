"""Running programs, with no shell."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .checks import Failure, expect

Word = str | Path


@dataclass(frozen=True)
class Finished:
    code: int
    """The exit code, or minus the number of the signal that ended it."""
    stdout: str
    stderr: str
    seconds: float

    def expect(self, code: int, *texts: str) -> "Finished":
        """Requires this exit code, and each text on one of the two streams."""
        printed = self.stdout + self.stderr
        expect(self.code == code, f"exit code {self.code}, not {code}:\n{printed[-3000:]}")
        for text in texts:
            expect(text in printed, f"{text!r} is not in:\n{printed[-3000:]}")
        return self


class Running:
    """A program in a session of its own. Its output goes to files, so it never blocks."""

    def __init__(
        self,
        words: Sequence[Word],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._output = tempfile.TemporaryDirectory(prefix="shakedown-output-")
        self._began = time.monotonic()
        with self._file("stdout").open("wb") as stdout, self._file("stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                words,
                cwd=cwd,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )

    def _file(self, stream: str) -> Path:
        return Path(self._output.name, stream)

    @property
    def stdout(self) -> str:
        """What it has printed so far."""
        return self._file("stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._file("stderr").read_text(errors="replace")

    def signal(self, number: signal.Signals, *, group: bool = False) -> None:
        """Signals the program, or its whole process group as a terminal would."""
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                (os.killpg if group else os.kill)(self.process.pid, number)

    def wait(self, seconds: float = 300) -> Finished:
        try:
            code = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.signal(signal.SIGKILL, group=True)
            raise Failure(f"still running after {seconds:g} s:\n{self.stderr[-3000:]}") from None
        return Finished(code, self.stdout, self.stderr, time.monotonic() - self._began)


def sh(*words: Word, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Runs a program that must succeed, and returns its standard output, stripped."""
    return Running(words, cwd, env).wait(900).expect(0).stdout.strip()


def require(program: str, how_to_get_it: str) -> Path:
    """A rehearsal that cannot run fails."""
    if found := shutil.which(program):
        return Path(found)
    raise Failure(f"this rehearsal needs {program}: {how_to_get_it}")
