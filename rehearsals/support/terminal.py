"""A real terminal: one tmux pane on a server of its own."""

import html
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .checks import eventually
from .commands import Word, require, sh

COLUMNS, ROWS = 80, 24


@dataclass(frozen=True)
class Terminal:
    socket: Path

    def tmux(self, *words: Word) -> str:
        return sh("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *words)

    def enter(self, command: str) -> None:
        self.tmux("send-keys", command, "Enter")

    def text(self, *options: str) -> str:
        """What is on the screen, and what has scrolled off it."""
        return self.tmux("capture-pane", "-p", "-S", "-", *options)

    def wait_for(self, pattern: str) -> str:
        found = eventually(pattern, lambda: re.search(pattern, self.text()))
        return found.string

    def html(self) -> str:
        """The text, with a class such as `sgr31` for each attribute."""
        spans: list[str] = []
        attributes: dict[str, str] = {}
        for codes, text in re.findall(r"(?:\x1b\[([\d;]*)m)?([^\x1b]*)", self.text("-e")):
            for code in filter(None, codes.split(";")):
                attributes = {} if code == "0" else {**attributes, code[0]: f"sgr{code}"}
            spans.append(
                f'<span class="{" ".join(attributes.values())}">{html.escape(text)}</span>'
            )
        return "".join(spans)


@contextmanager
def terminal(cwd: Path, env: Mapping[str, str]) -> Iterator[Terminal]:
    """A shell in `cwd`. Leaving the block hangs up on it."""
    require("tmux", "apt-get install tmux")
    with tempfile.TemporaryDirectory() as directory:
        pane = Terminal(Path(directory, "socket"))
        variables = [f"{name}={value}" for name, value in {"PS1": "$ ", **env}.items()]
        shell = ["env", "-u", "CI", "-u", "NO_COLOR", *variables, "sh"]
        pane.tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), "-c", cwd, *shell)
        try:
            pane.wait_for(r"\$")
            yield pane
        finally:
            pane.tmux("kill-server")
