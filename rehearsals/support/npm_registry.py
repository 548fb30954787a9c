"""A read-only npm registry on loopback."""

import json
import tarfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def manifest_of(package: Path) -> Any:
    with tarfile.open(package) as archive:
        file = archive.extractfile("package/package.json")
        assert file
        return json.load(file)


@contextmanager
def npm_registry(packages: Iterable[Path]) -> Iterator[str]:
    """Serves these tarballs, and gives its URL."""
    answers: dict[str, bytes] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = answers.get(self.path)
            self.send_response(HTTPStatus.OK if body else HTTPStatus.NOT_FOUND)
            self.end_headers()
            self.wfile.write(body or b"{}")

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for package in packages:
            manifest = manifest_of(package) | {"dist": {"tarball": f"{url}/{package.name}"}}
            name, version = manifest["name"], manifest["version"]
            listing = {"name": name, "dist-tags": {"latest": version}}
            answers[f"/{name}"] = json.dumps(listing | {"versions": {version: manifest}}).encode()
            answers[f"/{package.name}"] = package.read_bytes()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
