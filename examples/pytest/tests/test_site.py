"""These talk to the server that shakedown starts."""

import json
import os
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest


def get(path):
    with urlopen(f"http://127.0.0.1:{os.environ['SITE_PORT']}{path}", timeout=10) as response:
        return response.read().decode()


def test_the_page_gives_the_opening_time():
    assert "We open at nine" in get("/")


def test_the_week_is_served_as_json():
    assert json.loads(get("/hours.json"))["saturday"] == [9, 13]


def test_an_unknown_page_is_not_found():
    with pytest.raises(HTTPError, match="404"):
        get("/sunday")
