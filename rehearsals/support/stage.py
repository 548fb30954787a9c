"""A small project that can be held in a phase, made to crash, and searched for what it left."""

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .checks import eventually, expect
from .project import IMAGES, Project

SANDBOXES = ("docker", "processes")
MARKER = "REHEARSAL_STAGE"
"""Every descendant of a run inherits this variable, and is found by it."""

# Each part waits for as long as its file in cues/ exists, and says so with another file.
ACTOR = """#!/bin/sh
hold() { while [ -e "cues/$1" ]; do : > "cues/$1.reached"; sleep 0.1; done; }
case $1 in
  db)
    trap 'trap "" TERM; hold cleanup; exit 0' TERM
    : > scratch/written-by-db
    until [ -e cues/crash ]; do sleep 0.1; done
    echo "db is giving up"; : > cues/crash.reached; exit 7 ;;
  app) trap 'exit 0' TERM; while :; do sleep 1 & wait; done ;;
  test) sleep 600 & setsid sleep 600 & hold test ;;
  *) hold "$1" ;;
esac
"""

# A JavaScript config is the one thing in the validate phase that can take long.
SLOW_CONFIG = """import { existsSync, writeFileSync } from "node:fs";
while (existsSync("cues/validate")) {
  writeFileSync("cues/validate.reached", "");
  await new Promise((resume) => setTimeout(resume, 100));
}
"""


def _part(name: str) -> dict[str, object]:
    return {"executable": "sh", "args": ["actor", name]}


def _container(part: str) -> dict[str, object]:
    return {
        "image": IMAGES["BUSYBOX_IMAGE"],
        "command": ["sh", "actor", part],
        "working_dir": "/project",
        "user": f"{os.getuid()}:{os.getgid()}",
        "volumes": [".:/project", "data:/data"],
    }


def _sandbox(kind: str) -> dict[str, object]:
    """`db` runs throughout, and `app` starts once `setup` has completed."""
    if kind == "docker":
        return {"compose": {"files": ["compose.yaml"]}}
    app = {**_part("app"), "dependsOn": ["setup"]}
    return {"processes": {"db": _part("db"), "setup": _part("start"), "app": app}}


class Stage(Project):
    def __init__(self, sandbox: str, hold: str | None = None) -> None:
        after_setup = {"depends_on": {"setup": {"condition": "service_completed_successfully"}}}
        services = {
            "db": _container("db"),
            "setup": _container("start"),
            "app": {**_container("app"), **after_setup},
        }
        config = {
            **_sandbox(sandbox),
            "prepare": {"directories": ["scratch"]},
            "readiness": [
                {"type": "service-completed", "service": "setup"},
                {"type": "service-running", "service": "app"},
                {"type": "command", **_part("readiness"), "timeoutMs": 120_000},
            ],
            "test": {**_part("test"), "files": ["tests/*"], "workers": 2},
            "evidence": {"capture": "always"},
            "cleanup": {"volumes": True, "paths": ["scratch"], "graceMs": 2000},
        }
        super().__init__(
            {
                "actor": ACTOR,
                "compose.yaml": {"services": services, "volumes": {"data": {}}},
                "cues/.gitignore": "*",
                "tests/one": "",
                "tests/two": "",
            }
        )
        self.sandbox = sandbox
        self.env[MARKER] = self.name
        if hold == "validate":
            self.write("shakedown.mjs", f"{SLOW_CONFIG}export default {json.dumps(config)};")
        else:
            self.write("shakedown.json", config)
        if hold:
            self.write(f"cues/{hold}", "")

    def __exit__(self, *details: object) -> None:
        for pid, _ in self.processes():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        super().__exit__(*details)

    def reached(self, cue: str) -> None:
        eventually(f"the cue {cue}", (self.root / f"cues/{cue}.reached").exists, 120)

    def crash(self) -> None:
        """Makes `db` exit with code 7."""
        self.write("cues/crash", "")
        self.reached("crash")

    def remains(self) -> list[str]:
        """Processes, containers, networks, volumes, `cleanup.paths` and journals."""
        left = [f"process {command}" for _, command in self.processes()]
        for pattern in ("scratch/*", ".shakedown/state/runs/*/journal.jsonl"):
            left += [f"file {path.relative_to(self.root)}" for path in self.root.glob(pattern)]
        # The engine is slow to ask, so it is asked only when all else is gone.
        return left or (self.leftovers() if self.sandbox == "docker" else [])

    def expect_nothing_left(self, within: float = 0) -> None:
        deadline = time.monotonic() + within
        while (left := self.remains()) and time.monotonic() < deadline:
            time.sleep(0.2)
        expect(not left, f"left behind: {', '.join(left)}")

    def processes(self) -> Iterator[tuple[int, str]]:
        """The id and the start of the command line of each that this project's runs started."""
        marker = f"{MARKER}={self.name}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if marker in (process / "environ").read_bytes().split(b"\0"):
                    command = (process / "cmdline").read_text(errors="replace")
                    yield int(process.name), command.replace("\0", " ")[:80].strip()
