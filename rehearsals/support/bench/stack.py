"""Postgres, Redis, nginx and a one-shot job, brought up and down by each contender in turn."""

import json
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median

from ..project import Project, binary
from .figures import Target, spread, table
from .meter import Cost, Tripwire, metered
from .peers import PEERS, PYTHON, TESTCONTAINERS, WAIT_ON, install_peers
from .witness import DIALOGUES, Witness, all_answer

# `up --wait` and Testcontainers know that nginx is ready only by a health check.
WEB_CHECK = {"test": ["CMD", "curl", "-fs", "http://127.0.0.1/"], "interval": "1s", "retries": 60}
FILES = ["compose.yaml", "compose.override.yaml"]

WITH_TESTCONTAINERS = """
import subprocess, sys
from testcontainers.compose import DockerCompose
with DockerCompose("."):
    subprocess.run(sys.argv[1:], check=True)
"""


def shop() -> Project:
    """The example, on ports that are known beforehand, with a default config and a fast one."""
    override = {"services": {"web": {"healthcheck": WEB_CHECK}}}
    project = Project({FILES[1]: override}, example="compose")
    with ExitStack() as held:
        for variable, *_ in DIALOGUES.values():
            free = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            project.env[variable] = str(free.getsockname()[1])
    readiness = json.loads(project.read("shakedown.json"))["readiness"]
    config = {"readiness": readiness, "test": Tripwire.entry(), "cleanup": {"volumes": True}}
    project.write("shakedown.json", {**config, "compose": {"files": FILES}})
    project.write("fast.json", {**config, "compose": {"files": FILES, "fastStart": True}})
    return project


def compose(project: Project, *words: str) -> Cost:
    return metered(project, ["docker", "compose", *words], children=True)


def by_hand(wait: Callable[[Project], Cost | None]) -> Callable[[Project], Cost | None]:
    """A contender that only brings the stack up, followed by the tests and `down`."""

    def run(project: Project) -> Cost | None:
        cost = wait(project)
        metered(project, Tripwire.COMMAND)
        compose(project, "down", "--volumes")
        return cost

    return run


def floor(project: Project) -> None:
    compose(project, "up", "-d")
    while not all_answer(project):
        time.sleep(0.005)


def wait_on(project: Project) -> Cost:
    compose(project, "up", "-d")
    ports = [f"tcp:127.0.0.1:{project.env[name]}" for name in ("DB_PORT", "CACHE_PORT")]
    page = f"http-get://127.0.0.1:{project.env['WEB_PORT']}/catalogue.json"
    return metered(project, [PEERS / "node_modules/.bin/wait-on", *ports, page])


FLOOR, DEFAULT, FAST = "floor: `up -d`, then a 5 ms poll", "shakedown", "shakedown, `fastStart`"
CONTENDERS: dict[str, Callable[[Project], Cost | None]] = {
    FLOOR: by_hand(floor),
    DEFAULT: lambda project: metered(project, [binary()]),
    FAST: lambda project: metered(project, [binary(), "--config", "fast.json"]),
    "`docker compose up --wait`": by_hand(lambda project: compose(project, "up", "--wait")),
    WAIT_ON.replace("@", " "): by_hand(wait_on),
    TESTCONTAINERS.replace("==", "-python "): lambda project: metered(
        project, [PYTHON, "-c", WITH_TESTCONTAINERS, *Tripwire.COMMAND]
    ),
}


@dataclass(frozen=True)
class Run:
    ready_to_test: float
    until_test: float
    whole: float
    teardown: float
    too_early: bool
    cost: Cost | None


def run_once(project: Project, contender: Callable[[Project], Cost | None]) -> Run:
    witness = Witness(project)
    too_early = False

    def inspect() -> None:
        nonlocal too_early
        too_early = not all_answer(project)
        witness.wait()

    try:
        test = Tripwire(project, inspect)
        began = time.monotonic()
        cost = contender(project)
        ended = time.monotonic()
    finally:
        witness.close()
    project.expect_nothing_left()
    until_test, teardown = test.started_at - began, ended - test.ended_at
    delay = test.started_at - witness.ready_at
    return Run(delay, until_test, until_test + teardown, teardown, too_early, cost)


def measure(rounds: int) -> list[Target]:
    install_peers()
    runs: dict[str, list[Run]] = {name: [] for name in CONTENDERS}
    with shop() as project:
        # Fills the plugin cache and the page cache.
        run_once(project, CONTENDERS[FAST])
        order = list(CONTENDERS)
        for _ in range(rounds):
            for name in order:
                runs[name].append(run_once(project, CONTENDERS[name]))
            order.append(order.pop(0))

    whole = {name: median(run.whole for run in each) for name, each in runs.items()}
    ratio = {name: seconds / whole[FLOOR] for name, seconds in whole.items()}
    head = ["Waiter", "Ready to test start", "Launch to test start", "Teardown", "Whole run"]
    head += ["/ floor", "Own CPU time", "Peak memory", "Too early"]
    print(table(head, [row(name, each, ratio[name]) for name, each in runs.items()]))

    delay = {name: median(run.ready_to_test for run in each) for name, each in runs.items()}
    best_peer = min(
        seconds for name, seconds in delay.items() if name not in (FLOOR, DEFAULT, FAST)
    )
    return [
        Target(
            "Ready to test start",
            "at most 40 ms, and 8 times less than the best peer",
            f"{delay[DEFAULT] * 1000:.0f} ms; the best peer, {best_peer * 1000:,.0f} ms",
            delay[DEFAULT] <= min(0.040, best_peer / 8)
            and not any(run.too_early for run in runs[DEFAULT] + runs[FAST]),
        ),
        *(
            Target(measure, f"at most {most} times the floor", f"{found:.2f}", found <= most)
            for measure, most, found in [
                ("Whole run, default config", 1.03, ratio[DEFAULT]),
                ("Whole run, `fastStart`", 0.75, ratio[FAST]),
            ]
        ),
    ]


def row(name: str, runs: Sequence[Run], ratio: float) -> list[str]:
    costs = [run.cost for run in runs if run.cost]
    return [
        name,
        spread([run.ready_to_test for run in runs], "ms"),
        spread([run.until_test for run in runs], "s"),
        spread([run.teardown for run in runs], "s"),
        spread([run.whole for run in runs], "s"),
        f"{ratio:.2f}",
        spread([cost.cpu for cost in costs], "ms") if costs else "",
        spread([cost.memory for cost in costs], "MB") if costs else "",
        f"{sum(run.too_early for run in runs)} of {len(runs)}",
    ]
