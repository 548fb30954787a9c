"""When the example's services are ready, seen apart from whichever tool is waiting for them."""

import socket
import subprocess
import threading
import time

from ..checks import expect
from ..docker import PROJECT_LABEL
from ..project import Project

STARTUP = b"\0\0\0\x25\0\3\0\0user\0postgres\0database\0shop\0\0"

# For each service: the variable that holds its port, a request, and how a good answer starts.
DIALOGUES = {
    "db": ("DB_PORT", STARTUP, b"R"),
    "cache": ("CACHE_PORT", b"PING\r\n", b"+PONG"),
    "web": ("WEB_PORT", b"GET /catalogue.json HTTP/1.0\r\n\r\n", b"HTTP/1.1 200"),
}


def answers(project: Project, service: str) -> bool:
    variable, request, good = DIALOGUES[service]
    try:
        with socket.create_connection(("127.0.0.1", int(project.env[variable])), 1) as server:
            server.sendall(request)
            return server.recv(4096).startswith(good)
    except OSError:
        return False


def all_answer(project: Project) -> bool:
    return all(answers(project, service) for service in reversed(DIALOGUES))


class Witness:
    """Polls each service from the moment its container starts. Any sooner would delay that start."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._ready: dict[str, float] = {}
        self._over, self._all_ready = threading.Event(), threading.Event()
        self._events = subprocess.Popen(
            [
                *("docker", "events", "--since", str(time.time()), "--filter", "event=start"),
                *("--filter", f"label={PROJECT_LABEL}={project.name}"),
                *("--format", '{{index .Actor.Attributes "com.docker.compose.service"}}'),
            ],
            stdout=subprocess.PIPE,
            text=True,
        )
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        for service in map(str.strip, self._events.stdout or []):
            if service in DIALOGUES:
                threading.Thread(target=self._poll, args=[service], daemon=True).start()

    def _poll(self, service: str) -> None:
        # The web server starts last, so it alone decides the moment.
        pause = 0.002 if service == "web" else 0.05
        while not answers(self._project, service):
            if self._over.wait(pause):
                return
        self._ready[service] = time.monotonic()
        if len(self._ready) == len(DIALOGUES):
            self._all_ready.set()

    def wait(self) -> None:
        self._all_ready.wait(30)

    def close(self) -> None:
        self._over.set()
        self._events.terminate()
        self._events.wait()

    @property
    def ready_at(self) -> float:
        expect(self._all_ready.is_set(), f"only {list(self._ready)} were seen ready")
        return max(self._ready.values())
