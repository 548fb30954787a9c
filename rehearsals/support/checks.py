"""Named checks, and their tally."""

import sys
import time
import traceback
from collections.abc import Callable
from typing import NoReturn, TypeVar

T = TypeVar("T")
Check = Callable[[], None]

_checks: list[tuple[str, Check]] = []


class Failure(Exception):
    """A check did not hold."""


def check(name: str) -> Callable[[Check], Check]:
    """Registers a check, which passes unless it raises."""

    def register(body: Check) -> Check:
        _checks.append((name, body))
        return body

    return register


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def eventually(what: str, find: Callable[[], T | None], seconds: float = 60) -> T:
    """Waits until `find` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        expect(time.monotonic() < deadline, f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return found


def main() -> NoReturn:
    """Runs every check, or those whose name holds one of the arguments, and exits 0 or 1."""
    words = sys.argv[1:]
    chosen = [each for each in _checks if not words or any(word in each[0] for word in words)]
    passed = sum(_passes(name, body) for name, body in chosen)
    print(f"{passed} of {len(chosen)} checks passed")
    sys.exit(0 if chosen and passed == len(chosen) else 1)


def _passes(name: str, body: Check) -> bool:
    began, problem = time.monotonic(), None
    try:
        body()
    except Failure as failure:
        problem = str(failure)
    except Exception:  # noqa: BLE001 - one broken check must not hide the others
        problem = traceback.format_exc()
    verdict = "ok  " if problem is None else "FAIL"
    print(f"{verdict} {name} ({time.monotonic() - began:.1f} s)", flush=True)
    for line in (problem or "").splitlines():
        print(f"     {line}", flush=True)
    return problem is None
