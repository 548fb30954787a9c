"""How long a restore takes, beside what a script would do, with the servers as local processes."""

import http.client
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from ..checks import eventually, expect
from ..commands import require, sh
from ..project import REPOSITORY, Project
from .figures import Target, spread

TABLES = ROWS = 100
CHANGE = (
    "UPDATE t1 SET n = 0 WHERE id = 1; DELETE FROM t2 WHERE id = 1; INSERT INTO t3 (n) VALUES (0)"
)
CHECKSUM = "; ".join(f"SELECT count(*), sum(n) FROM t{table}" for table in (1, 2, 3))
# The test only hands over its addresses, and waits while the benchmark works.
WAIT = 'mkfifo done; echo "$1 $SHAKEDOWN_RESET_URL" >addresses; read -r _ <done'
MARIADB = """
PATH=$PATH:/usr/sbin
mariadb-install-db --no-defaults --datadir="$1" --auth-root-authentication-method=normal
exec mariadbd --no-defaults --datadir="$1" --user="$(id -un)" --socket="$1/socket" \\
  --bind-address=127.0.0.1 --port="$2"
"""


@dataclass(frozen=True)
class Store:
    name: str
    server: Sequence[str]
    """Its command, which takes a data directory and a port."""
    login: dict[str, str]
    client: str
    """A command that runs its input against `{port}`, and prints each answer at once."""
    use: str
    """How that client selects a database."""


POSTGRES = Store(
    "postgres",
    [str(REPOSITORY / "tests/fixtures/snapshots/postgres-server")],
    {"user": "app", "password": "sesame"},
    "psql -XqAt -v ON_ERROR_STOP=1 postgres://app:sesame@127.0.0.1:{port}/postgres",
    r"\connect shop",
)
MYSQL = Store(
    "mysql",
    ["sh", "-ec", MARIADB, "sh"],
    {"user": "root"},
    "mariadb --no-defaults --unbuffered -BN -h 127.0.0.1 -P {port} -u root",
    "USE shop;",
)


class Client:
    """An open connection, so that no figure includes starting a program or logging in."""

    def __init__(self, store: Store, port: str) -> None:
        words = store.client.format(port=port).split()
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True)

    def run(self, sql: str) -> list[str]:
        assert self._process.stdin and self._process.stdout
        print(f"{sql};\nSELECT 'done';", file=self._process.stdin, flush=True)
        lines = []
        while (line := self._process.stdout.readline()) != "done\n":
            expect(line, f"this failed: {sql[:200]}")
            lines.append(line)
        return lines

    def close(self) -> None:
        self._process.communicate()


@dataclass(frozen=True)
class Run:
    """A run of shakedown that has saved its data, and whose test is waiting."""

    port: str
    reset_url: str
    pid: int
    client: Client

    def reset(self) -> None:
        url = urlsplit(self.reset_url)
        with closing(http.client.HTTPConnection(url.netloc)) as connection:
            connection.request("POST", url.path)
            answer = connection.getresponse()
            expect(answer.status == 204, f"a restore failed: {answer.read()!r}")

    def restore_changes(self) -> float:
        saved = self.client.run(CHECKSUM)
        self.client.run(CHANGE)
        seconds = timed(self.reset)
        expect(self.client.run(CHECKSUM) == saved, "a restore left other data")
        return seconds

    def restore_nothing(self) -> float:
        self.reset()
        return timed(self.reset)

    def peak_memory(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def tables(count: int, rows: int) -> str:
    values = ", ".join(f"('customer number {row}', {row})" for row in range(1, rows + 1))
    return "".join(
        f"CREATE TABLE t{table} (id serial PRIMARY KEY, name varchar(40), n int);\n"
        f"INSERT INTO t{table} (name, n) VALUES {values};\n"
        for table in range(1, count + 1)
    )


@contextmanager
def running(store: Store, count: int, rows: int) -> Iterator[Run]:
    schema = f"CREATE DATABASE shop;\n{store.use}\n{tables(count, rows)}"
    with Project({"schema.sql": schema}) as project:
        # PostgreSQL runs as another user if we are root.
        project.root.parent.chmod(0o755)
        (data := project.root / "data").mkdir()
        program, *arguments = *store.server, str(data), "{{PORT}}"
        address = {"type": store.name, "service": "db", "port": "{{PORT}}"}
        load = store.client.format(port="{{PORT}}") + " <schema.sql"
        config = {
            "ports": ["PORT"],
            "processes": {"db": {"executable": program, "args": arguments}},
            "readiness": [address],
            "setup": [{"executable": "sh", "args": ["-c", load]}],
            "snapshots": [{**address, **store.login, "database": "shop"}],
            "test": {"executable": "sh", "args": ["-c", WAIT, "sh", "{{PORT}}"]},
        }
        project.write("shakedown.json", config)
        addresses, shakedown = project.write("addresses", ""), project.start()

        def saved() -> list[str]:
            expect(shakedown.process.poll() is None, shakedown.stderr)
            return addresses.read_text().split()

        port, reset_url = eventually("the data to be saved", saved, 180)
        with closing(Client(store, port)) as client:
            client.run(f"{store.use}\nSELECT 1")
            run = Run(port, reset_url, shakedown.process.pid, client)
            # The first restore opens the connection that later ones keep.
            run.restore_changes()
            yield run
        project.write("done", "\n")
        shakedown.wait().expect(0)


def faster(measure: str, ours: Sequence[float], theirs: Sequence[float], times: int) -> Target:
    ratio = median(theirs) / median(ours)
    found = f"{ratio:.1f}: {spread(ours, 'ms')} against {spread(theirs, 'ms')}"
    return Target(measure, f"at least {times} times faster", found, ratio >= times)


def tenfold(store: Store, name: str, small: Sequence[float]) -> Iterator[Target]:
    for what, count, rows in [("rows", TABLES, 10 * ROWS), ("tables", 10 * TABLES, ROWS)]:
        with running(store, count, rows) as run:
            large = [run.restore_changes() for _ in small]
            memory = run.peak_memory()
        ratio = median(large) / median(small)
        yield Target(
            f"{name}: a restore with ten times the {what}",
            "at most 12 times the time, and 100 MB",
            f"{ratio:.1f}: {spread(large, 'ms')}, {spread([memory], 'MB')}",
            ratio <= 12 and memory <= 100e6,
        )


def postgres(rounds: int) -> Iterator[Target]:
    require("psql", "apt install postgresql")
    clone = "DROP DATABASE clone; CREATE DATABASE clone TEMPLATE shop_shakedown_saved"
    with running(POSTGRES, TABLES, ROWS) as run:
        run.client.run("CREATE DATABASE clone TEMPLATE shop_shakedown_saved")
        times = [
            (run.restore_changes(), run.restore_nothing(), timed(lambda: run.client.run(clone)))
            for _ in range(rounds)
        ]
    changed, unchanged, cloned = zip(*times, strict=True)
    yield faster("Postgres: a restore of 3 tables in 100, against a clone", changed, cloned, 4)
    yield faster("Postgres: a restore of no table, against a clone", unchanged, cloned, 10)
    yield from tenfold(POSTGRES, "Postgres", changed)


def mysql(rounds: int) -> Iterator[Target]:
    dumper = require("mariadb-dump", "apt install mariadb-server")
    with running(MYSQL, TABLES, ROWS) as run:
        changed = [run.restore_changes() for _ in range(rounds)]
        dump = sh(dumper, "--no-defaults", "-h127.0.0.1", f"-P{run.port}", "-uroot", "shop")
        # These come last, as loading a dump creates each table anew.
        loaded = [timed(lambda: run.client.run(f"{dump}\nDO 0")) for _ in range(rounds)]
    yield faster("MariaDB: a restore of 3 tables in 100, against a dump", changed, loaded, 10)
    yield from tenfold(MYSQL, "MariaDB", changed)


def measure(rounds: int) -> list[Target]:
    return [*postgres(rounds), *mysql(rounds)]
