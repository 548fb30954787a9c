import json

from options import Json, read
from wit_world import exports
from wit_world.exports import plugin, runner
from wit_world.imports import process, report

NAME = "{{name}}"
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "executable": {"type": "string", "description": "A test entry's program."},
        "args": {"type": "array", "description": "Its arguments."},
    },
    "additionalProperties": False,
}


class Plugin(exports.Plugin):
    def describe(self) -> plugin.Description:
        return plugin.Description(
            name=NAME,
            version="0.1.0",
            summary="Runs each outcome's test.sh, or a test entry's command.",
            capabilities=["process"],
            options_schema=json.dumps(SCHEMA),
            secret_options=[],
        )

    def configure(self, options: str) -> plugin.Configuration:
        return plugin.Configuration(NAME, NAME, json.dumps(read(options, SCHEMA)))


class Runner(exports.Runner):
    def check(self, job: runner.Job) -> runner.Assessment:
        return runner.Assessment([], [], job.units, "Write an executable `test.sh`.")

    def prepare(self, job: runner.Job) -> None:
        pass

    def select(self, job: runner.Job) -> runner.Selection:
        units = [runner.PlannedUnit(unit, None) for unit in job.units]
        return runner.Selection(units, batch=False)

    def run(self, job: runner.Job) -> None:
        for unit in job.units:
            program = f"{unit}/test.sh" if job.kind is runner.UnitKind.OUTCOME else None
            command = process.Command(program, [], [], [unit], process.OutputMode.INHERIT)
            report.conclude(unit, judge(wait(command)))


def wait(command: process.Command) -> process.Exit:
    with process.spawn(command) as child:
        while not isinstance(activity := child.next(), process.Activity_Exited):
            pass
    return activity.value


def judge(end: process.Exit) -> report.Verdict:
    if end.value == 0:
        return report.Verdict(report.Status.PASSED, "", None)
    code = end.value if isinstance(end, process.Exit_Code) else None
    return report.Verdict(report.Status.FAILED, f"it ended with {end.value}", code)
