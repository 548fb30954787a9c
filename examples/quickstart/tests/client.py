"""Talks to the service on the port that shakedown chose for this run."""

import json
import os
from http.client import HTTPConnection


def call(method, path, content=None):
    """Returns the status and, for a success, the decoded body."""
    connection = HTTPConnection("127.0.0.1", int(os.environ["API_PORT"]), timeout=30)
    try:
        connection.request(method, path, None if content is None else json.dumps(content))
        response = connection.getresponse()
        return response.status, json.load(response) if response.status < 300 else None
    finally:
        connection.close()
