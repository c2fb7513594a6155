"""Includes point one way: core <- cpu, cuda <- kernels <- ops <- recipe, jpeg, png <- bindings.

Only a binding sees a framework.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_INCLUDE = {
    "core": {"core"},
    "cpu": {"core", "cpu"},
    "cuda": {"core", "cuda"},
    "kernels": {"core", "cpu", "cuda", "kernels"},
    "ops": {"core", "cpu", "cuda", "kernels", "ops"},
    "recipe": {"core", "cpu", "cuda", "kernels", "ops", "recipe"},
    "jpeg": {"core", "cpu", "kernels", "jpeg"},
    "png": {"core", "png"},
    "bindings": {"core", "cpu", "cuda", "kernels", "ops", "recipe", "jpeg", "png", "bindings"},
}
FRAMEWORK_HOMES = {"dali": "dali", "torch": "torch", "ATen": None, "c10": None, "pybind11": "numpy"}


def violations(csrc: Path) -> Iterator[str]:
    for path in sorted(filter(Path.is_file, csrc.rglob("*"))):
        layer, folder, *_ = path.relative_to(csrc).parts
        for header in re.findall(r'^\s*#\s*include [<"](.+)[>"]', path.read_text(), re.MULTILINE):
            top = header.split("/")[0]
            if top in FRAMEWORK_HOMES:
                allowed = (layer, folder) == ("bindings", FRAMEWORK_HOMES[top])
            else:
                allowed = top != ".." and (top not in MAY_INCLUDE or top in MAY_INCLUDE[layer])
            if not allowed:
                yield f"{path.relative_to(csrc.parent)} must not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).parents[1] / "csrc")) or None)
