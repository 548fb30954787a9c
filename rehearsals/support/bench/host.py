"""What the plugin host itself costs, with no sandbox."""

import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from ..project import Project, binary
from .figures import Target, spread
from .meter import metered

TRIVIAL = {"executable": "true"}
IDLE_SECONDS = 30


@contextmanager
def closed_ports(count: int) -> Iterator[list[socket.socket]]:
    """Ports of our own, which refuse connections until `listen` is called."""
    with ExitStack() as held:
        ports = [held.enter_context(socket.socket()) for _ in range(count)]
        for port in ports:
            port.bind(("127.0.0.1", 0))
        yield ports


def listen(ports: list[socket.socket]) -> None:
    for port in ports:
        port.listen(socket.SOMAXCONN)


def probing(ports: list[socket.socket], **keys: object) -> Project:
    probes = [{"type": "tcp", "host": "127.0.0.1", "port": it.getsockname()[1]} for it in ports]
    return Project({"shakedown.json": {"readiness": probes, "test": TRIVIAL, **keys}})


def startup(rounds: int) -> list[Target]:
    with closed_ports(1) as ports, probing(ports, evidence={"formats": ["junit"]}) as project:
        listen(ports)
        caches = [{"XDG_CACHE_HOME": str(project.root / f"cache-{it}")} for it in range(rounds)]
        cold = [metered(project, [binary()], env=cache).seconds for cache in caches]
        # Too short to sample, so the kernel's peak for the whole process tree stands in.
        warm = [metered(project, [binary()], env=cache, children=True) for cache in caches]
    seconds, memory = [it.seconds for it in warm], [it.memory for it in warm]
    return [
        Target(
            "A warm run: one probe, a trivial test, one formatter",
            "at most 30 ms and 40 MB",
            f"{spread(seconds, 'ms')}, {spread(memory, 'MB')}",
            median(seconds) <= 0.030 and median(memory) <= 40e6,
        ),
        Target(
            "The same, with an empty plugin cache",
            "at most 0.3 s more",
            spread(cold, "ms"),
            median(cold) - median(seconds) <= 0.3,
        ),
    ]


def idle(_rounds: int) -> list[Target]:
    with closed_ports(10) as ports, probing(ports) as project:
        threading.Timer(IDLE_SECONDS, listen, [ports]).start()
        cost = metered(project, [binary()])
    share = cost.cpu / cost.seconds
    measure = f"Own CPU over a {IDLE_SECONDS} s wait on 10 probes"
    return [Target(measure, "under 5% of a core", f"{share:.1%}", share < 0.05)]


def scaling(rounds: int) -> list[Target]:
    with closed_ports(500) as ports, probing(ports[:50]) as few, probing(ports) as many:
        listen(ports)
        probes = tenfold("500 probes against 50", few, many, rounds)
    with with_files(1_000) as few, with_files(10_000) as many:
        # Each round starts 11,000 processes.
        files = tenfold("10,000 files against 1,000", few, many, max(1, rounds // 5))
    return [probes, files]


def with_files(count: int) -> Project:
    test = {**TRIVIAL, "files": ["tests/*"], "workers": 2}
    return Project({"shakedown.json": {"test": test}} | {f"tests/{it}": "" for it in range(count)})


def tenfold(measure: str, few: Project, many: Project, rounds: int) -> Target:
    metered(few, [binary()])
    pairs = [[metered(it, [binary()]).seconds for it in (few, many)] for _ in range(rounds)]
    short, long = zip(*pairs, strict=True)
    ratio = median(long) / median(short)
    found = f"{ratio:.1f}: {spread(long, 'ms')} against {spread(short, 'ms')}"
    return Target(measure, "at most 12 times the time", found, ratio <= 12)
