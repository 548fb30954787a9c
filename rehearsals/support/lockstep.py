"""A run that can be frozen as it enters a phase, however brief that phase is. Linux only."""

import fcntl
import json
import os
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .checks import Failure, expect
from .project import Project, binary

PAGE = os.sysconf("SC_PAGE_SIZE")


class Lockstep:
    """Its events come through a pipe that holds one at a time, so it cannot get ahead of us."""

    def __init__(self, project: Project) -> None:
        self._events, writer = os.pipe2(os.O_DIRECT | os.O_CLOEXEC)
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, PAGE)
        self._heard = b""
        self._reader = threading.Thread(target=self._read_to_end, daemon=True)
        with tempfile.TemporaryFile() as stderr:
            self.process = subprocess.Popen(
                [binary(), "run", "--message-format", "json"],
                cwd=project.root,
                env={**os.environ, **project.env},
                stdin=subprocess.DEVNULL,
                stdout=writer,
                stderr=stderr,
                start_new_session=True,
            )
        os.close(writer)

    @contextmanager
    def entering(self, phase: str) -> Iterator[None]:
        """The run is stopped for the length of the block, having announced `phase` last."""
        while True:
            expect(select.select([self._events], [], [], 120)[0], f"it hangs:\n{self.transcript}")
            # Not its group: that may hold a child in mid-spawn, which the host waits for.
            os.kill(self.process.pid, signal.SIGSTOP)
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            try:
                expect(self._read(), f"it never entered {phase}:\n{self.transcript}")
                if self.phase == phase:
                    yield
                    return
            finally:
                os.kill(self.process.pid, signal.SIGCONT)

    def release(self) -> None:
        """Lets it go at its own pace."""
        self._reader.start()

    def signal(self, number: signal.Signals) -> None:
        """Signals its whole process group, as a terminal or a CI system does."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def wait(self, seconds: float) -> int:
        """Its exit code, as a shell gives it."""
        try:
            code = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise Failure(f"still running after {seconds:g} s:\n{self.transcript}") from None
        self._reader.join(5)
        return code if code >= 0 else 128 - code

    @property
    def phase(self) -> str:
        """The last phase that it has announced."""
        events = map(json.loads, self._heard.split(b"\n")[:-1])
        phases = [event["phase"] for event in events if event["event"] == "phase-started"]
        return str(phases[-1]) if phases else "validate"

    @property
    def transcript(self) -> str:
        return self._heard[-3000:].decode(errors="replace")

    def _read(self) -> bool:
        packet = os.read(self._events, PAGE)
        self._heard += packet
        return bool(packet)

    def _read_to_end(self) -> None:
        while self._read():
            pass
        os.close(self._events)
