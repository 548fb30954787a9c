"""The `memcached` probe, written against the WIT alone."""

import json
from typing import Any

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import plugin, probe
from wit_world.imports import network

LONGEST_ANSWER = 256
PROPERTIES = {
    "host": {"type": "string", "description": "The host to connect to."},
    "service": {"type": "string", "description": "A service, in place of `host`."},
    "port": {"type": "integer", "minimum": 1, "maximum": 65535},
}


def address(options: str) -> tuple[str, int]:
    entry: dict[str, Any] = json.loads(options)
    name, port = entry.get("host", entry.get("service")), entry.get("port")
    if not isinstance(name, str) or ("host" in entry and "service" in entry):
        raise Err([plugin.OptionProblem("host", "or service must be given, as a string")])
    if type(port) is not int or not 0 < port < 65536:
        raise Err([plugin.OptionProblem("port", "must be an integer from 1 to 65535")])
    return name, port


def ask_version(name: str, port: int) -> bytes:
    answer = b""
    with network.connect(name, port) as connection:
        connection.write(b"version\r\n")
        while not answer.endswith(b"\n") and len(answer) < LONGEST_ANSWER:
            if not (piece := connection.read(LONGEST_ANSWER, None)):
                break
            answer += piece
    return answer


class Plugin(exports.Plugin):
    def describe(self) -> plugin.Description:
        schema = {
            "type": "object",
            "properties": PROPERTIES,
            "additionalProperties": False,
        }
        summary = "Ready when memcached answers `version`."
        return plugin.Description(
            "memcached", "1.0.0", summary, ["network"], json.dumps(schema), []
        )

    def configure(self, options: str) -> plugin.Configuration:
        name, port = address(options)
        label = f"memcached {name}:{port}"
        return plugin.Configuration(label, label, options)


class Probe(exports.Probe):
    def attempt(self, options: str) -> probe.Readiness:
        try:
            answer = ask_version(*address(options))
        except Err as error:
            return probe.Readiness_NotYet(error.value.message)
        if answer.startswith(b"VERSION "):
            return probe.Readiness_Ready()
        return probe.Readiness_NotYet(f"it answered {answer!r}")
