"""Tells shakedown's `pytest` runner what pytest collects, and how each test ends.

Each record is one line on standard error: a marker, then JSON. Standard output stays pytest's own.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    Report = pytest.TestReport | pytest.CollectReport

MARKER = "\x1eshakedown "
UNITS_VARIABLE = "SHAKEDOWN_PYTEST_UNITS"
TEXT_LIMIT = 32 << 10

# This module is loaded before pytest begins to capture, so this is the real stream.
CHANNEL = os.fdopen(os.dup(2), "w", encoding="utf-8", errors="replace")


def pytest_configure(config: pytest.Config) -> None:
    listing = os.environ.get(UNITS_VARIABLE)
    share = Share(config, set(json.loads(Path(listing).read_bytes())) if listing else None)
    config.pluginmanager.register(share)
    # A pytest-xdist worker passes its reports to the process that started it.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(share))


class Share:
    """Keeps pytest to this process's files, and marks each report with its file."""

    def __init__(self, config: pytest.Config, units: set[str] | None) -> None:
        self.config = config
        self.units = units

    def unit_at(self, path: Path) -> str:
        return os.path.relpath(path, self.config.invocation_params.dir)

    def unit_named(self, nodeid: str) -> str:
        """For pytest-xdist, which sends only ids."""
        return self.unit_at(self.config.rootpath / nodeid.partition("::")[0])

    def unit_of(self, report: Report) -> str:
        return getattr(report, "shakedown_unit", None) or self.unit_named(report.nodeid)

    def holds(self, unit: str) -> bool:
        return self.units is None or unit in self.units

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_module = collection_path.is_file() and collection_path.name != "__init__.py"
        return True if is_module and not self.holds(self.unit_at(collection_path)) else None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """A file that the user's own arguments name is collected even when ignored."""
        items[:] = [item for item in items if self.holds(self.unit_at(item.path))]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        report.shakedown_unit = self.unit_at(collector.path)
        # Another worker reports this file. Here it would only spoil the exit code.
        if report.failed and collector.path.is_file() and not self.holds(report.shakedown_unit):
            report.outcome, report.longrepr = "passed", None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        (yield).get_result().shakedown_unit = self.unit_at(item.path)


class Reporter:
    """Writes the records."""

    def __init__(self, share: Share) -> None:
        self.share = share
        self.uncollected: list[pytest.CollectReport] = []
        self.phases: dict[str, list[pytest.TestReport]] = {}
        self.announced = False

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        unit = self.share.unit_of(report)
        if report.failed and (self.share.config.invocation_params.dir / unit).is_dir():
            # No file stands for a directory, and nobody knows what tests it would have held.
            emit("fault", directory=unit, output=clip(report.longreprtext))
        elif not report.passed and self.share.holds(unit):
            self.uncollected.append(report)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.announce(self.share.unit_at(item.path) for item in session.items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self.announce(map(self.share.unit_named, ids))

    def announce(self, units: Iterable[str]) -> None:
        """A file that could not be collected, or skipped itself, counts as one test."""
        if not self.announced:
            self.announced = True
            emit("collected", tests=Counter([*units, *map(self.share.unit_of, self.uncollected)]))
            for report in self.uncollected:
                self.finish([report])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        emit("started", unit=self.share.unit_at(item.path), name=name_of(item.nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        phases = [*self.phases.pop(report.nodeid, []), report]
        if not (report.passed or report.failed or report.skipped):
            return  # An attempt that a plugin is about to repeat.
        if report.when in ("setup", "call"):
            self.phases[report.nodeid] = phases
        elif len(phases) > 1 or report.failed:
            self.finish(phases)

    def finish(self, reports: Sequence[Report]) -> None:
        failed = [report for report in reports if report.failed]
        # Subtests come first, so the last call is the test's own.
        calls = [report for report in reports if report.when == "call"]
        decisive = failed[0] if failed else calls[-1] if calls else reports[0]
        text = [report.longreprtext for report in failed]
        if failed:
            text += [f"--- {title} ---\n{body}" for title, body in reports[-1].sections]
        emit(
            "finished",
            unit=self.share.unit_of(decisive),
            name=name_of(decisive.nodeid),
            status=decisive.outcome if failed or calls else "skipped",
            message=clip(reason_of(decisive).partition("\n")[0]),
            output="\n".join(map(clip, text[:16])),
            seconds=sum(getattr(report, "duration", 0) for report in reports),
        )


def name_of(nodeid: str) -> str:
    return nodeid.partition("::")[2] or "collection"


def reason_of(report: Report) -> str:
    if report.passed:
        return ""
    if report.skipped and hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".removesuffix(": ")
    if isinstance(report.longrepr, (tuple, list)):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    return report.longreprtext.rpartition("\n")[2].removeprefix("E ").strip()


def clip(text: str) -> str:
    """Keeps the last whole lines: a cut one may hold part of a secret, which cannot be masked."""
    if len(text) <= TEXT_LIMIT:
        return text
    return "[earlier text omitted]\n" + text[-TEXT_LIMIT:].partition("\n")[2]


def emit(record: str, **fields: object) -> None:
    CHANNEL.write(f"{MARKER}{json.dumps({record: fields}, ensure_ascii=False)}\n")
    CHANNEL.flush()
