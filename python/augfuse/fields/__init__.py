"""The fields of a sample: which of them follow its image, and how.

Direct calls, `Augment` and the loader all decide that here. docs/labels.md gives the rules.
"""

from augfuse.fields.native import NativeFields
from augfuse.fields.search import Canvas, Field, find_fields, image_name, with_names

__all__ = ["Canvas", "Field", "NativeFields", "find_fields", "image_name", "with_names"]
