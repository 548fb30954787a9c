"""A notice board: one page and a JSON API, kept in memory."""

import argparse
import itertools
import json
import os
import signal
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BASELINE = ["Water the plants"]
# NOTES_BUG=forgetful loses every new note, to show what broken outcomes look like.
FORGETFUL = os.environ.get("NOTES_BUG") == "forgetful"

ids = itertools.count(1)
notes = {next(ids): text for text in BASELINE}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/":
            page = Path(__file__).with_name("index.html").read_bytes()
            self.send(HTTPStatus.OK, "text/html; charset=utf-8", page)
        elif self.path == "/health":
            self.send_json(HTTPStatus.OK, "ok")
        elif self.path == "/api/notes":
            listing = [{"id": key, "text": text} for key, text in notes.copy().items()]
            self.send_json(HTTPStatus.OK, listing)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if self.path == "/api/notes":
            self.add_note()
        elif self.path == "/api/reset":
            notes.clear()
            notes.update({next(ids): text for text in BASELINE})
            self.send_json(HTTPStatus.OK, "reset")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_DELETE(self) -> None:
        key = self.path.removeprefix("/api/notes/")
        if key.isdecimal() and notes.pop(int(key), None) is not None:
            self.send_json(HTTPStatus.OK, "removed")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def add_note(self) -> None:
        try:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            text = json.loads(body)["text"].strip()
        except (ValueError, LookupError, TypeError, AttributeError):
            text = ""
        if not text:
            self.send_json(HTTPStatus.BAD_REQUEST, {"error": "A note needs some text."})
            return
        key = next(ids)
        if not FORGETFUL:
            notes[key] = text
        self.send_json(HTTPStatus.CREATED, {"id": key, "text": text})

    def send_json(self, status: HTTPStatus, value: object) -> None:
        self.send(status, "application/json", json.dumps(value).encode())

    def send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on")
    parser.add_argument("--port", type=int, default=8080, help="the port to listen on")
    options = parser.parse_args()
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    ThreadingHTTPServer((options.host, options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
