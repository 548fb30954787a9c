"""Reads a config entry by the schema that the plugin describes."""

import json
from typing import Any

from componentize_py_types import Err
from wit_world.exports.plugin import OptionProblem

Json = dict[str, Any]

TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}


def read(text: str, schema: Json) -> Json:
    """Fills in defaults, and refuses a missing key or a value of the wrong type."""
    given: Json = json.loads(text)
    problems = []
    for key, rule in schema["properties"].items():
        if key in given:
            if type(given[key]) is not TYPES[rule["type"]]:
                problems.append(OptionProblem(key, f"must be of type {rule['type']}"))
        elif key in schema.get("required", []):
            problems.append(OptionProblem(key, "is required"))
        elif "default" in rule:
            given[key] = rule["default"]
    if problems:
        raise Err(problems)
    return given
