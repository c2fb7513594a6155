"""For the API reference: shows a docstring's lines of the form "name, name: text" as a list."""

import re
from typing import Any

import griffe

ARGUMENTS = re.compile(r"^([a-z_]+(?:, [a-z_]+)*): ", re.MULTILINE)


class ArgumentLists(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = ARGUMENTS.sub(r"\n- **\1**: ", obj.docstring.value)
