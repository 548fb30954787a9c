"""These need no service, so `pytest tests/test_hours.py` runs them."""

import json
from pathlib import Path

import pytest

HOURS = json.loads((Path(__file__).parents[1] / "site/hours.json").read_text())


@pytest.mark.parametrize("day", HOURS)
def test_we_open_before_we_close(day):
    opens, closes = HOURS[day]
    assert opens < closes
