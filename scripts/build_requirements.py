"""Prints the build requirements, one a line, less those that start with a name given."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
for_gpus = project["tool"]["scikit-build"]["build"]["requires"]
for requirement in [*project["build-system"]["requires"], *for_gpus, "cmake"]:
    if not requirement.startswith(tuple(sys.argv[1:])):
        print(requirement)
