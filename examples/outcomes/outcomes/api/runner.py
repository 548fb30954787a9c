"""Runs each outcome's test_outcome.py, and files its verdict and its log."""

import signal
import subprocess
import sys
from pathlib import Path

RESULTS = Path("/outcome-results")


def run(outcome: str) -> None:
    test = subprocess.run(
        [sys.executable, f"{outcome}/test_outcome.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    kept = test.returncode == 0
    log = test.stdout.decode(errors="replace")
    print(f"{outcome}: {'kept' if kept else 'broken'}\n{log}", end="")

    results = RESULTS / outcome
    results.mkdir(parents=True)
    (results / "log.txt").write_text(log)
    if not kept:
        (results / "message.txt").write_text(log.strip().rpartition("\n")[2])
    (results / "passed").write_text("1" if kept else "0")


def main() -> None:
    named = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    for outcome in named or sorted(str(test.parent) for test in Path().glob("*/*/test_outcome.py")):
        run(outcome)
    (RESULTS / "done").touch()
    # The results are copied out of the live container.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    signal.pause()


if __name__ == "__main__":
    main()
