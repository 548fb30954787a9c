"""The board's API, as the tests use it."""

import json
import os
from urllib.error import HTTPError
from urllib.request import urlopen

NOTES = f"{os.environ['SEAL_BASE_URL']}/api/notes"


def add(text: str) -> int:
    """Sends a note, and returns the status of the answer."""
    try:
        with urlopen(NOTES, json.dumps({"text": text}).encode(), timeout=10) as response:
            return int(response.status)
    except HTTPError as refusal:
        return refusal.code


def texts() -> list[str]:
    with urlopen(NOTES, timeout=10) as response:
        return [note["text"] for note in json.load(response)]
