import json

from options import Json, read
from wit_world import exports
from wit_world.exports import formatter, plugin

NAME = "{{name}}"
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "prefix": {
            "type": "string",
            "default": "",
            "description": "Text to put before the score.",
        },
    },
    "additionalProperties": False,
}


class Plugin(exports.Plugin):
    def describe(self) -> plugin.Description:
        return plugin.Description(
            name=NAME,
            version="0.1.0",
            summary="Writes the score, and why the run failed.",
            capabilities=[],
            options_schema=json.dumps(SCHEMA),
            secret_options=[],
        )

    def configure(self, options: str) -> plugin.Configuration:
        return plugin.Configuration(NAME, NAME, json.dumps(read(options, SCHEMA)))


class Formatter(exports.Formatter):
    def format(self, options: str, evidence: formatter.Evidence) -> list[formatter.File]:
        prefix, run = read(options, SCHEMA)["prefix"], json.loads(evidence.run)
        text = f"{prefix}{run['tests']['passed']} of {run['tests']['selected']} passed\n"
        if error := run["errors"].get("primary"):
            text += f"{error}\n"
        return [formatter.File(f"{NAME}.txt", text.encode())]
