"""A small notes service: JSON over HTTP, stored in SQLite."""

from __future__ import annotations

import argparse
import json
import re
import sqlite3
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

LONGEST_NOTE = 280


class NotesServer(HTTPServer):
    def __init__(self, port: int, database: str) -> None:
        self.database = sqlite3.connect(database, isolation_level=None)
        self.database.row_factory = sqlite3.Row
        self.database.execute(
            "CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT)"
        )
        super().__init__(("127.0.0.1", port), Handler)


class Handler(BaseHTTPRequestHandler):
    server: NotesServer

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == "/health":
            self.reply(HTTPStatus.OK, {"notes": self.query("SELECT count(*) FROM notes")[0][0]})
        elif url.path == "/notes":
            word = parse_qs(url.query).get("containing", [""])[0]
            rows = self.query("SELECT * FROM notes WHERE instr(text, ?) > 0 ORDER BY id", word)
            self.reply(HTTPStatus.OK, [dict(row) for row in rows])
        elif note := self.note():
            self.reply(HTTPStatus.OK, dict(note))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        try:
            text = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
        except (KeyError, TypeError, ValueError):
            text = None
        if self.path != "/notes":
            self.send_error(HTTPStatus.NOT_FOUND)
        elif isinstance(text, str) and 0 < len(text.strip()) <= LONGEST_NOTE:
            added = self.server.database.execute("INSERT INTO notes (text) VALUES (?)", [text])
            self.reply(HTTPStatus.CREATED, {"id": added.lastrowid, "text": text})
        else:
            self.send_error(HTTPStatus.BAD_REQUEST, f"text must be 1 to {LONGEST_NOTE} characters")

    def do_DELETE(self) -> None:
        if note := self.note():
            self.query("DELETE FROM notes WHERE id = ?", note["id"])
            self.reply(HTTPStatus.OK, dict(note))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def note(self) -> sqlite3.Row | None:
        """The note that the path names."""
        match = re.fullmatch(r"/notes/(\d{1,9})", self.path)
        rows = self.query("SELECT * FROM notes WHERE id = ?", match[1]) if match else []
        return rows[0] if rows else None

    def query(self, sql: str, *values: object) -> list[sqlite3.Row]:
        return self.server.database.execute(sql, values).fetchall()

    def reply(self, status: HTTPStatus, content: object) -> None:
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--database", required=True)
    arguments = parser.parse_args()
    NotesServer(arguments.port, arguments.database).serve_forever()
