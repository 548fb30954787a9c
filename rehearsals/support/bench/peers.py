"""The other tools that are measured."""

import sys

from ..commands import require, sh
from ..project import REPOSITORY

PEERS = REPOSITORY / "target" / "benchmark-peers"
PYTHON = PEERS / "venv/bin/python"
WAIT_ON = "wait-on@9.5.1"
TESTCONTAINERS = "testcontainers==4.15.0"
TEST_TOOLS = ["psycopg[binary]", "pytest", "pytest-xdist"]


def install_peers() -> None:
    require("npm", "install Node.js")
    PEERS.mkdir(parents=True, exist_ok=True)
    sh("npm", "install", "--prefix", PEERS, "--prefer-offline", "--no-audit", WAIT_ON)
    if not PYTHON.exists():
        sh(sys.executable, "-m", "venv", PEERS / "venv")
    sh(PYTHON, "-m", "pip", "install", TESTCONTAINERS, *TEST_TOOLS)
