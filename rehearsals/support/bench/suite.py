"""A whole pytest suite in which each test needs a clean Postgres, beside Testcontainers."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from ..checks import expect
from ..project import REPOSITORY, Project, binary
from . import snapshots
from .figures import Target, spread, table
from .meter import metered
from .peers import PYTHON, install_peers

FIXTURES = REPOSITORY / "rehearsals/fixtures/suite"
FILES, TESTS_IN_FILE = 20, 10
DEFAULTS = "postgres"
NO_FSYNC = "postgres -c fsync=off -c synchronous_commit=off -c full_page_writes=off"
# Which way of cloning is the fastest depends on the server's settings and on the disk.
WAYS_TO_CLONE = [
    {"STRATEGY": strategy, "DROP": drop} for strategy in ("WAL_LOG", "FILE_COPY") for drop in "01"
]
# A test fails if it finds what another has written.
TEST = f"""
@pytest.mark.parametrize("number", range({TESTS_IN_FILE}))
def test_a_change(database, number):
    sums = "SELECT (SELECT sum(n) FROM t1), (SELECT sum(n) FROM t2), (SELECT count(*) FROM t3)"
    assert database.execute(sums).fetchone() == (5050, 5050, 100)
    database.execute("{snapshots.CHANGE}")
    assert database.execute(sums).fetchone() == (5049, 5049, 101)
"""
MIGRATE = """
import os, pathlib, psycopg
with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as database:
    database.execute(pathlib.Path("schema.sql").read_bytes())
"""


@dataclass(frozen=True)
class Case:
    name: str
    server: str
    workers: int


CASES = [
    Case("The image's settings, 1 worker", DEFAULTS, 1),
    Case("The image's settings, 2 workers", DEFAULTS, 2),
    Case("`fsync` off, 2 workers", NO_FSYNC, 2),
]


def suite(fixture: str, case: Case) -> Project:
    files = {f"tests/test_{number}.py": f"import pytest\n{TEST}" for number in range(FILES)}
    files["conftest.py"] = (FIXTURES / fixture).read_text()
    files["schema.sql"] = snapshots.tables(snapshots.TABLES, snapshots.ROWS)
    project = Project(files)
    # Its reaper is one more container, without which Testcontainers is only faster.
    project.env |= {"POSTGRES_COMMAND": case.server, "TESTCONTAINERS_RYUK_DISABLED": "true"}
    return project


def configure(project: Project, case: Case) -> None:
    """As `init` would, with a migration and `test.reset` added."""
    server = {
        "image": "${POSTGRES_IMAGE}",
        "command": case.server,
        "environment": {"POSTGRES_DB": "shop", "POSTGRES_PASSWORD": "sesame"},
        "ports": ["5432:5432"],
    }
    address = {"type": "postgres", "service": "db", "port": 5432}
    compose = {"files": ["compose.yaml"], "projectName": project.name}
    test = {"type": "pytest", "executable": str(PYTHON), "args": ["-m", "pytest", "-q"]}
    config = {
        "compose": {**compose, "isolate": True, "fastStart": True},
        "readiness": [address],
        "env": {"DATABASE_URL": "postgres://postgres:sesame@{{db:5432}}/{{db:database}}"},
        "setup": [{"executable": str(PYTHON), "args": ["-c", MIGRATE]}],
        "snapshots": [{**address, "user": "postgres", "password": "sesame", "database": "shop"}],
        "test": {**test, "workers": case.workers, "reset": "test"},
        "evidence": {"formats": ["junit", "html", "markdown"]},
        "cleanup": {"volumes": True, "graceMs": 0},
    }
    project.write("compose.yaml", {"services": {"db": server}})
    project.write("shakedown.json", config)


def with_shakedown(project: Project) -> float:
    seconds = metered(project, [binary()]).seconds
    passed = project.result()["tests"]["passed"]
    expect(passed == FILES * TESTS_IN_FILE, f"only {passed} tests passed")
    project.expect_nothing_left()
    return seconds


def with_testcontainers(project: Project, case: Case, way: Mapping[str, str]) -> float:
    workers = ["-n", str(case.workers)] if case.workers > 1 else []
    return metered(project, [PYTHON, "-m", "pytest", "-q", *workers], env=way).seconds


def race(case: Case, rounds: int) -> tuple[list[float], list[float], Mapping[str, str]]:
    with suite("with_shakedown.py", case) as ours, suite("with_testcontainers.py", case) as theirs:
        configure(ours, case)
        # These fill the caches.
        with_shakedown(ours)
        with_testcontainers(theirs, case, WAYS_TO_CLONE[-1])
        way = min(WAYS_TO_CLONE, key=lambda way: with_testcontainers(theirs, case, way))
        pairs = [
            (with_shakedown(ours), with_testcontainers(theirs, case, way)) for _ in range(rounds)
        ]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs], way


def measure(rounds: int) -> list[Target]:
    install_peers()
    rows, targets = [], []
    for case in CASES:
        ours, theirs, way = race(case, rounds)
        ratio = median(theirs) / median(ours)
        chosen = f"`{way['STRATEGY']}`, {'dropped' if way['DROP'] == '1' else 'not dropped'}"
        rows.append([case.name, spread(ours, "s"), spread(theirs, "s"), chosen, f"{ratio:.1f}"])
        name = f"{FILES * TESTS_IN_FILE} tests against Testcontainers: {case.name}"
        targets.append(Target(name, "3 times faster", f"{ratio:.1f}", ratio >= 3))
    print(table(["Postgres", "shakedown", "Testcontainers", "Its clones", "Times faster"], rows))
    return targets
