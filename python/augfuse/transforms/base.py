"""What all steps share. A step only holds its fields: its function in csrc/recipe/steps checks
them and gives them their meaning."""

import dataclasses
import enum
import math
import operator
import reprlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, cast

from augfuse.transforms.program import Program

Range = Sequence[float]
Fill = float | Sequence[float]
Role = Literal[
    "image",
    "mask",
    "instances",
    "map",
    "keypoints",
    "boxes",
    "rotated_boxes",
    "polygons",
    "polygon_masks",
    "object",
    "spacing",
    "foreground",
]
Roles = Mapping[str, Role | None]
KeypointFlip = Sequence[int] | Mapping[str, Sequence[int]]

FORMAT, VERSION = "augfuse-recipe", 1
MOST_VARIANTS = 64
STEP_CLASSES: dict[str, type["Step"]] = {}
NOT_A_STEP = (
    "steps run natively, so code of your own goes in augfuse.Lambda(lambda image, generator: ...)"
)
# torchvision takes these numbers of Pillow's for an interpolation.
PILLOW_FILTERS = {0: "nearest", 2: "bilinear", 3: "bicubic"}


class _Black(int):
    """A fill that was not given. It is 0, unless the recipe has another black."""

    def __repr__(self) -> str:
        return "None"


BLACK = _Black(0)

# Runs a step on arrays. `augfuse` supplies it, since this package knows no framework.
_run: Callable[["Step", tuple[Any, ...], dict[str, Any]], Any]


def run_steps_with(run: Callable[["Step", tuple[Any, ...], dict[str, Any]], Any]) -> None:
    global _run
    _run = run


def _plain_item(value: Any) -> Any:
    if isinstance(value, enum.Enum):  # Kornia's and torchvision's
        return value.name.lower()
    value = value.tolist() if getattr(value, "ndim", None) == 0 else value
    if value is None or isinstance(value, (bool, str, _Black)):
        return value
    if hasattr(value, "__index__") and not hasattr(value, "ndim"):
        return operator.index(value)
    if hasattr(value, "__float__") and not hasattr(value, "ndim") and math.isfinite(value):
        return float(value)
    return reprlib.repr(value)  # which no field takes, so it ends up in a message


def plain(value: Any) -> Any:
    """As JSON and YAML can hold it: one number or word, or a flat tuple of them."""
    value = value.tolist() if getattr(value, "ndim", 0) else value
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple(map(_plain_item, value))
    return _plain_item(value)


@dataclasses.dataclass(frozen=True)
class Encoded:
    """Stands for the images in some files: bytes, a list of them or a DALI node."""

    files: Any
    device: Any
    framework: str | None
    options: dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Original:
    """Stands for the image that predictions are to go back to."""

    size: Any


class Step:
    """One step of a recipe. Steps are immutable, and check their arguments when they are built."""

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    step_name: ClassVar[str]  # in programs and saved recipes
    draws_each_part: ClassVar[bool] = False  # with the probability `p`
    program: Program
    is_random: bool
    # How the fields of a sample move. They come from the options of `Compose`.
    field_roles: Roles = {}  # noqa: RUF012
    field_box_format = "xyxy"
    field_flips: Sequence[str] = ()  # the fields that have a keypoint flip of their own, in order
    field_sides = 0  # the length of a keypoint flip that is for all fields
    field_mask_fill = 0
    views: ClassVar[Sequence[Any]] = ()  # the recipe of each view, if it has a `Views`
    # If it has any `Lambda`: those, and the programs before, between and after them.
    calls: ClassVar[Sequence[Any]] = ()
    parts: ClassVar[Sequence[Program]] = ()
    turning_epochs: ClassVar[Sequence[int]] = ()  # in which some of its steps start or stop

    def __init_subclass__(cls) -> None:
        cls.step_name = "volumes." * (cls.__module__ == "augfuse.volumes") + cls.__name__
        if cls.__module__.startswith("augfuse.") and not cls.__name__.startswith("_"):
            STEP_CLASSES[cls.step_name] = cls
        # Each class needs its own, or `dataclass` would write one.
        setattr(cls, "__repr__", Step._shown)  # noqa: B010

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        if cls is Step or not cls.__module__.startswith("augfuse."):
            raise TypeError(f"{cls.__name__} cannot be a step: {NOT_A_STEP}")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for name, value in self._fields().items():
            object.__setattr__(self, name, self._plain_field(name, value))
        object.__setattr__(self, "program", self._make_program())
        object.__setattr__(self, "is_random", self._draws())

    def __call__(self, /, *sample: Any, **options: Any) -> Any:
        """Augments a torch tensor, a NumPy array, a Pillow image or a DALI node, and returns the
        same kind. A list of images, of any sizes, is a batch, which comes back stacked if the
        recipe sets one size. A batch whose sizes vary by draw comes back as a list.

        Labels follow the image. Give them by keyword (`mask=`, `keypoints=`, `boxes=`, or any name
        in `Compose(roles=)`) or with the image in one dict, and the result is a dict with the same
        keys and `keypoints_visible` and `boxes_visible`. `(image, target)` gives a tuple.

        ids, epoch, view: with these, a sample's draws depend only on (seed, epoch, id, view).
            Without them, each call draws afresh.
        layout: the image's axes, such as "NHW", if its rank does not tell.
        """
        return _run(self, sample, options)

    def decode(
        self,
        encoded: Any,
        /,
        device: Any = "cpu",
        *,
        framework: Literal["numpy", "torch"] | None = None,
        output_type: Any = None,
        dtype: Any = None,
        **options: Any,
    ) -> Any:
        """Gives what a call on the decoded image would, but draws first and decodes only the part
        that each draw reads. The other arguments are labels, `ids`, `epoch` and `view`.

        encoded: a file's bytes, a list of them for a batch, or a DALI node of files.
        framework: for bytes. "numpy", the default, gives HWC arrays, and "torch" CHW tensors.
        device: "cpu"; for torch also a GPU, and in DALI also "mixed".
        dtype: of the decoded pixels. output_type: as for DALI's decoder.
        For bytes, `channels`, `exif` and `max_pixels` are as for the loader.
        """
        decoding = {"output_type": output_type, "dtype": dtype}
        return _run(self, (Encoded(encoded, device, framework, decoding),), options)

    def invert(
        self,
        size: Any,
        *,
        boxes: Any = None,
        rotated_boxes: Any = None,
        polygons: Any = None,
        keypoints: Any = None,
        mask: Any = None,
        masks: Any = None,
        map: Any = None,
        heat_maps: Any = None,
        labels: Mapping[str, Any] | None = None,
        ids: Any = None,
        epoch: Any = None,
        view: Any = 0,
    ) -> dict[str, Any]:
        """Takes predictions on the recipe's output back to an input of `size` (height, width).

        Give the `ids`, `epoch` and `view` of the call that made the output. One id means one
        sample, and a list of them a batch; with a size for each, the results are lists.

        Boxes, polygons and keypoints go back through any geometry, with flags such as
        `boxes_visible`. A `mask` of classes, instance `masks` and a `map` of scores go back through
        all but warps that bend lines, and come with `covered`, which is false where the
        output never saw the input. There the mask is `mask_fill`, and the others are 0.
        `heat_maps` are a map with a channel for each keypoint, which `keypoint_flip` swaps back.

        labels: the input's own "boxes" or "mask", if the recipe's draws read those.
        """
        rows = {"boxes": boxes, "rotated_boxes": rotated_boxes, "polygons": polygons}
        pixels = {"mask": mask, "masks": masks, "map": map, "heat_maps": heat_maps}
        given = rows | {"keypoints": keypoints} | pixels
        who = {"ids": ids, "epoch": epoch, "view": view, "labels": labels}
        back: dict[str, Any] = _run(self, (Original(size),), given | who)
        return back

    def to_dict(self) -> dict[str, Any]:
        """The step as plain data for JSON or YAML, from which `augfuse.from_dict` rebuilds it."""
        return {"format": FORMAT, "version": VERSION, **self._description(is_saved=True)}

    def in_epoch(self, epoch: int) -> Self:
        """The same draws in that epoch, from a recipe that knows which of its steps then run."""
        if not self.program.has_epochs:
            return self
        return self.given(epoch=max((x for x in self.turning_epochs if x <= epoch), default=-1))

    def given(self, **options: Any) -> Self:
        """With its programs changed by `Program.given`. It is kept, since a call is far quicker."""
        variants = vars(self).setdefault("_variants", {})
        if (known := variants.get(key := repr(options))) is None:
            if len(variants) >= MOST_VARIANTS:
                variants.clear()
            variant = object.__new__(type(self))
            own = vars(variant)
            own.update(vars(self), _variants={}, _ways_back={})
            if self.views:
                own["views"] = tuple(view.given(**options) for view in self.views)
                own["program"] = Program.of_views([view.program for view in variant.views])
            elif "stage" in options or "part" in options:  # which have no Lambda
                own.update(program=self.program.given(**options), calls=(), parts=())
            else:
                own["program"] = self.program.given(**options)
                own["parts"] = tuple(part.given(**options) for part in self.parts)
            known = variants[key] = variant
        return cast(Self, known)

    def _shown(self) -> str:
        """As code, with only the arguments that differ from their defaults."""
        arguments, is_by_position = [], True
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            is_needed = field.default is dataclasses.MISSING
            is_by_position = is_by_position and is_needed and not field.kw_only
            is_default = value is field.default or (
                field.default is not BLACK and value == field.default
            )
            if is_needed or not is_default:
                code = self._field_as_code(field.name, value)
                arguments.append(code if is_by_position else f"{field.name}={code}")
        name, module = type(self).__name__, type(self).__module__
        is_at_top = hasattr(sys.modules["augfuse"], self.step_name)
        home = "" if is_at_top else module.removeprefix("augfuse")
        return f"af{home}.{name}({', '.join(arguments)})"

    def _field_as_code(self, name: str, value: Any) -> str:
        return repr(value)

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **{k: state[k] for k in self.__dataclass_fields__ if k in state})

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def _plain_field(self, name: str, value: Any) -> Any:
        if value is None and self.__dataclass_fields__[name].default is BLACK:
            return BLACK
        if name == "interpolation" and type(value) is int:
            return PILLOW_FILTERS.get(value, value)
        return plain(value)

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        fields = {k: list(v) if isinstance(v, tuple) else v for k, v in self._fields().items()}
        fields |= {k: None for k, v in fields.items() if isinstance(v, _Black)}
        if self.draws_each_part and not is_saved:  # natively, `p` is that of a whole step
            fields["each_p"] = fields.pop("p")
        return {"step": self.step_name, **fields}

    def _program_description(self) -> dict[str, Any]:
        return self._description()

    def _make_program(self) -> Program:
        return Program.of(self._program_description())

    def _for_evaluation(self) -> "Step | None":
        """What remains of the step when nothing is to be random."""
        return self if self.program.is_fixed and getattr(self, "p", 1) == 1 else None

    def _for_shape_alone(self) -> "Step | None":
        """The same, for a step that was itself only one of several choices."""
        return None if self.program.is_fixed else self._for_evaluation()

    def _draws(self) -> bool:
        return self._for_evaluation() is not self

    def _refuse(self, name: str, wanted: str, value: Any) -> ValueError:
        shown = reprlib.repr(value)
        return ValueError(f"{type(self).__name__}: {name} must be {wanted}, but is {shown}")


class Certain(Step):
    """It draws nothing but whether it runs."""

    def _for_evaluation(self) -> Step | None:
        return self if getattr(self, "p", 1) == 1 else None
