import json

from componentize_py_types import Err
from options import Json, read
from wit_world import exports
from wit_world.exports import plugin, probe
from wit_world.imports import network

NAME = "{{name}}"
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "host": {"type": "string", "description": "The host to connect to."},
        "port": {"type": "integer", "description": "Its port."},
        "greeting": {
            "type": "string",
            "default": "220",
            "description": "What the line must start with.",
        },
    },
    "required": ["host", "port"],
    "additionalProperties": False,
}


class Plugin(exports.Plugin):
    def describe(self) -> plugin.Description:
        return plugin.Description(
            name=NAME,
            version="0.1.0",
            summary="Waits for a server's first line.",
            capabilities=["network"],
            options_schema=json.dumps(SCHEMA),
            secret_options=[],
        )

    def configure(self, options: str) -> plugin.Configuration:
        entry = read(options, SCHEMA)
        if not 0 < entry["port"] < 65536:
            raise Err([plugin.OptionProblem("port", "must be from 1 to 65535")])
        label = f"{NAME} {entry['host']}:{entry['port']}"
        return plugin.Configuration(label, label, json.dumps(entry))


class Probe(exports.Probe):
    def attempt(self, options: str) -> probe.Readiness:
        entry = read(options, SCHEMA)
        line = b""
        try:
            with network.connect(entry["host"], entry["port"]) as connection:
                while b"\n" not in line and (piece := connection.read(1024, None)):
                    line += piece
        except Err as error:
            return probe.Readiness_NotYet(error.value.message)
        if line.startswith(entry["greeting"].encode()):
            return probe.Readiness_Ready()
        return probe.Readiness_NotYet(f"it said {line!r}")
