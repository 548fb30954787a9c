"""Holds pytest to the test-run policy, however it was started."""

import os
import shutil
import signal
import subprocess
import time

import pytest


def require(*arguments: str) -> None:
    """Ends the session if this shakedown command refuses. It says why by itself."""
    if os.environ.get("SHAKEDOWN_SANCTIONED_RUNNER") == "shakedown":
        return  # The run that started us has seen to it.
    if not shutil.which("shakedown"):
        raise pytest.UsageError(
            "conftest.py needs `shakedown` in PATH to apply the test-run policy"
        )
    command = ["shakedown", *arguments]
    code = subprocess.run(command, cwd=os.path.dirname(__file__), check=False).returncode
    if code != 0:
        pytest.exit(f"refused by `shakedown {arguments[0]}` in conftest.py", returncode=code)


def pytest_collection_finish(session: pytest.Session) -> None:
    """Only a sanctioned runner may run several files, and no test may create a container."""
    if session.items and not session.config.option.collectonly:
        require("guard", *sorted({str(item.path) for item in session.items}))
        require("check")


def pytest_sessionstart() -> None:
    """Stops at the cap, even if the runner that set it is gone."""
    if deadline := os.environ.get("SHAKEDOWN_TEST_DEADLINE"):
        signal.signal(signal.SIGALRM, lambda *_: pytest.exit("CAPPED", returncode=124))
        signal.setitimer(signal.ITIMER_REAL, max(float(deadline) - time.time(), 0.001))
