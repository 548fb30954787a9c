"""What every rehearsal needs: the binary, scratch projects, named checks and leak checks.

A rehearsal is an executable file beside this package:

    from support import Project, check, expect, main

    @check("a passing run exits 0")
    def _() -> None:
        with Project(example="quickstart") as project:
            project.run().expect(0, "SELECTED")

    main()
"""

from . import docker
from .checks import Failure, check, eventually, expect, main
from .commands import Finished, Running, require, sh
from .project import IMAGES, REPOSITORY, Project, binary

__all__ = [
    "IMAGES",
    "REPOSITORY",
    "Failure",
    "Finished",
    "Project",
    "Running",
    "binary",
    "check",
    "docker",
    "eventually",
    "expect",
    "main",
    "require",
    "sh",
]
