"""An image of a call, by which its fields are found, and to whose form their results return."""

from collections.abc import Hashable, Mapping
from typing import Any

from augfuse.calls.fronts import front_for
from augfuse.calls.wrappers import rewrap, unwrap
from augfuse.fields import Canvas, Field, find_fields, kinds, objects
from augfuse.fields.polygons import Rings
from augfuse.fields.roles import POLYGON_ROLES, ROLES
from augfuse.fields.search import axis_is_first
from augfuse.transforms import Step
from augfuse.transforms.base import Role

VOLUME_LAYOUTS = {3: "DHW", 4: "CDHW", 5: "NCDHW"}


def _beside(output: Any, like: Any) -> Any:
    """A tensor on the device of `like`."""
    if isinstance(output, list) or kinds.is_node(output):
        return output
    tensor = output if kinds.is_tensor(output) else kinds.as_tensor(output)
    return tensor if tensor.device == like.device else tensor.to(like.device)


class Subject:
    def __init__(self, step: Step, image: Any, layout: str | None) -> None:
        self.step, self.front = step, front_for(image)
        if self.front is None:
            raise TypeError(
                "a recipe takes a torch tensor, a NumPy array, a Pillow image, a list of one of "
                f"those or a DALI node, not {type(image).__name__}. For a batch of (image, target) "
                "pairs, call recipe(*zip(*batch))"
            )
        array, self.like = unwrap(image, "image", step.program)
        self.image, self.layout = self.front.adopt(array, "image"), layout
        if layout is None and kinds.torchvision_type(image) == "Video":
            self.layout = "NTCHW"[-image.ndim :]  # it has frames, not samples
        if step.program.takes_volumes and layout is None and not kinds.is_node(image):
            if self.image.ndim not in VOLUME_LAYOUTS:
                raise ValueError(
                    "a recipe for volumes takes (D, H, W), (C, D, H, W) or (N, C, D, H, W), not "
                    f"{tuple(self.image.shape)}"
                )
            self.layout = VOLUME_LAYOUTS[self.image.ndim]

    def letters(self) -> str:
        """Empty if the layout is not known, or is wrong, which the native call will report."""
        default = self.front.layout_of(self.image)
        letters = self.layout or default
        return letters if default and "HW" in letters and len(letters) == self.image.ndim else ""

    def canvas(self) -> Canvas:
        if not (letters := self.letters()):
            return Canvas()
        shape, y = self.image.shape, letters.index("H")
        return Canvas((shape[y], shape[y + 1]), shape[0] if letters[0] == "N" else None)

    def size(self) -> Any:
        """With its depth, if it has one. The native call says what is wrong with its axes."""
        if not (letters := self.letters()):
            return (1, 1)
        shape, y = self.image.shape, letters.index("H")
        depth = [shape[letters.index("D")]] if "D" in letters else []
        return (*depth, shape[y], shape[y + 1])

    def find(self, sample: Mapping[Any, Any], key: Hashable) -> tuple[dict[Any, Any], list[Field]]:
        """As `find_fields`, but their values are the front's arrays."""
        canvas = self.canvas()
        record, fields = find_fields(sample, key, self.step, canvas)
        for field in fields:
            if field.role in (*POLYGON_ROLES, "object") and not kinds.is_node(field.value):
                like = objects.make_array(field)
                value, field.like = field.value, like
            else:
                value, field.like = unwrap(field.value, field.role, self.step.program)
            array = self.front.adopt(value, field.path)
            if ROLES[field.role].has_pixels:
                field.channels_first = self._has_channels_first(field, array, canvas)
            elif field.visible is not None:
                field.visible = self.front.adopt(field.visible, f"{field.path}_visible")
            field.value = array
        return record, fields

    def pixels(self, outputs: list[Any], like: Any, role: Role) -> Any:
        results = [self.rewrapped(output, like, role) for output in outputs]
        return results if self.step.program.returns_tiles else results[0]

    def rewrapped(self, output: Any, like: Any, role: Role) -> Any:
        return rewrap(output, like, role, self.step.program, None)

    def restore(self, field: Field, outputs: list[Any], image: Any) -> None:
        """Puts a field's outputs into its record. `image` is the image's first output."""
        if field.role == "foreground":
            return None
        if kinds.is_tensor(field.like):
            outputs = [_beside(output, field.like) for output in outputs]
        if ROLES[field.role].has_pixels:
            return field.put(self.pixels(outputs, field.like, field.role))
        rows, *flags = outputs
        if field.role == "polygons" and not kinds.is_node(rows):
            rows = Rings.of(rows, field.is_nested).split(rows)
        elif kinds.torchvision_type(field.like):
            rows = rewrap(rows, field.like, field.role, self.step.program, self._output_size(image))
        return field.put(rows, *flags)

    def _has_channels_first(self, field: Field, array: Any, canvas: Canvas) -> bool:
        if canvas.size is None or array.ndim < 3:
            return False
        if "D" in self.letters():
            return not self.letters().endswith("C")
        as_image = kinds.is_tensor(field.value)
        if as_image == kinds.is_tensor(self.image) and "C" in self.letters():
            as_image = self.letters().endswith("CHW")
        return axis_is_first(field.path, array.shape, canvas.size, as_image)

    def _output_size(self, output: Any) -> tuple[int, int]:
        channels_first = self.step.program.channels_first
        is_packed = self.letters().endswith("C") if channels_first is None else not channels_first
        return (
            (output.shape[-3], output.shape[-2])
            if is_packed
            else (output.shape[-2], output.shape[-1])
        )
