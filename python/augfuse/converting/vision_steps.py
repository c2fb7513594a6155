"""torchvision's steps, v1 and v2, and its presets."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import augfuse.transforms as af
from augfuse.converting import timm_steps
from augfuse.converting.arguments import Arguments, Unsupported
from augfuse.converting.conversion import (
    Conversion,
    Converter,
    alike,
    library_of,
    normalize_from,
    stays_in_evaluation,
)
from augfuse.converting.like_torchvision import LikeTorchvision
from augfuse.converting.vision_stand_ins import OnPictures
from augfuse.transforms import Step
from augfuse.transforms.base import PILLOW_FILTERS, plain
from augfuse.transforms.output import dtype_name

INTERPOLATIONS = {x: x for x in ("nearest", "bilinear", "bicubic")} | PILLOW_FILTERS
INTERPOLATIONS |= dict.fromkeys(("nearest_exact", "nearest-exact"), "nearest")
FROM_PILLOW = ("ToTensor", "PILToTensor", "ToImage", "MaybeToTensor", "MaybePILToTensor", "ToNumpy")
# They are not in the package, but users copy them from its repository.
REFERENCE_PRESET = re.compile(r"(Classification|Detection|Segmentation)Preset(Train|Eval)")
OF_BATCHES = ("MixUp", "CutMix", "FiveCrop", "TenCrop")


def _for_type(values: Any, *names: str) -> Any:
    """v2 takes a dict by the type of what is transformed."""
    if not isinstance(values, Mapping):
        return values
    by_name = {getattr(key, "__name__", key): value for key, value in values.items()}
    found = [by_name[name] for name in names if name in by_name]
    if any(plain(value) != plain(found[0]) for value in found):
        raise Unsupported(f"{' and '.join(names)} must be treated alike")
    return found[0] if found else by_name.get("others")


def _fill(given: Arguments, into: "FromTorchvision") -> Any:
    if getattr(given.transform, "padding_mode", "constant") != "constant":
        given.settle("fill")
        return None
    into.mask_fills.add(plain(_for_type(given.fill, "Mask")) or 0)
    return into.in_units(_for_type(given.fill, "Image", "Tensor", "Video"))


def _resizing(step: Callable[..., Step], names: str) -> Converter:
    """Pillow's images are always antialiased."""
    return lambda given, into: step(
        **given.named(names),
        interpolation=given.choice("interpolation", INTERPOLATIONS),
        antialias=bool(given.antialias) or into.form == "pillow",
    )


def _warping(step: Callable[..., Step], names: str) -> Converter:
    return lambda given, into: step(
        **given.named(names),
        interpolation=given.choice("interpolation", INTERPOLATIONS),
        fill=_fill(given, into),
    )


def _affine(given: Arguments, into: "FromTorchvision") -> Step:
    return af.RandomAffine(
        **given.named("degrees translate scale shear center"),
        resample=given.choice("interpolation", INTERPOLATIONS),
        fill_value=_fill(given, into),
        whole_pixels=True,
        p=1.0,
    )


def _random_crop(given: Arguments, into: "FromTorchvision") -> Step:
    arguments = given.named("size padding pad_if_needed padding_mode")
    given.settle("fill")
    pads = given.padding or given.pad_if_needed
    return af.RandomCrop(**arguments, fill=_fill(given, into) if pads else None)


def _erasing(given: Arguments, into: "FromTorchvision") -> Step:
    given.settle("inplace")
    is_random = given.value is None or given.value == "random"
    value = "random" if is_random else into.in_units(given.value)
    return af.RandomErasing(**given.named("p scale ratio"), value=value)


def _iou_crop(given: Arguments, _: Conversion) -> Step:
    given.settle("sampler_options")
    limits = given.named("min_scale max_scale min_aspect_ratio max_aspect_ratio trials")
    return af.RandomIoUCrop(**limits, sampler_options=given.options)


def _grayscale(given: Arguments, into: "FromTorchvision") -> Step:
    into.makes_grey = True
    return af.Grayscale(given.num_output_channels)


def _rgb(_: Arguments, into: "FromTorchvision") -> list[Step]:
    if into.makes_grey:
        raise Unsupported("after Grayscale, use Grayscale(3) alone")
    return into.setting(to_rgb=True)


def _to_pillow(_: Arguments, into: "FromTorchvision") -> Step:
    if not into.ends_as_tensor:
        raise Unsupported("it is supported only before ToTensor or PILToTensor")
    into.form, into.options["units"], into.made_pillow = "pillow", 255, True
    return af.Normalize(0, 1, dtype="uint8")


def _to_image(_: Arguments, into: "FromTorchvision") -> list[Step]:
    return into.setting(gives="image") + into.to_tensor()


def _to_dtype(given: Arguments, into: "FromTorchvision") -> list[Step]:
    if isinstance(types := given.dtype, Mapping):
        if any(_for_type(types, name) for name in ("BoundingBoxes", "KeyPoints")):
            raise given.refuse("dtype", " for boxes and keypoints")
        if mask_type := _for_type(types, "Mask"):
            into.options["mask_dtype"] = dtype_name(mask_type)
    dtype = _for_type(types, "Image", "Tensor", "Video")
    scales = getattr(given.transform, "scale", True)
    given.settle("scale")
    if dtype is None:
        return []
    if scales or into.form in ("float", "normalized"):
        return into.cast(dtype)
    if not dtype.is_floating_point:
        raise given.refuse("dtype", " without scale=True")
    into.form = "unscaled"
    return [] if into.normalizes else [af.Normalize(0, 1, dtype=dtype, max_pixel_value=1)]


def _normalize(given: Arguments, into: "FromTorchvision") -> Step:
    given.settle("inplace")
    mean, std = (np.asarray(plain(x)).round(7) for x in (given.mean, given.std))
    is_unscaled, into.form = into.form == "unscaled", "normalized"
    if is_unscaled or (not into.is_cast and max(mean.max(), std.max()) > 1):
        return normalize_from(mean, std, 1)
    return af.Normalize(mean.tolist(), std.tolist())


def _sanitize(given: Arguments, into: "FromTorchvision") -> list[Step]:
    return into.setting(sanitizes=True, **given.named("min_size min_area labels_getter"))


def _mixing(step: Callable[..., Step]) -> Converter:
    def converted(given: Arguments, _: Conversion) -> Step:
        given.settle("labels_getter")  # a recipe refuses a batch whose labels it does not find
        return step(**given.named("alpha num_classes"))

    return converted


def _weights_preset(given: Arguments, into: "FromTorchvision") -> list[Step]:
    """What `weights.transforms()` gives."""
    interpolation, antialias = given.choice("interpolation", INTERPOLATIONS), bool(given.antialias)
    steps = list[Step]()
    if given.resize_size:
        steps.append(af.Resize(given.resize_size, interpolation, antialias=antialias))
    if hasattr(given.transform, "crop_size"):
        steps.append(af.CenterCrop(given.crop_size))
    return [*steps, af.Normalize(given.mean, given.std), *into.to_tensor()]


def _members(given: Arguments, into: "FromTorchvision") -> list[Step]:
    before = dict(into.options)
    steps = [into.one_step_of(each) for each in given.transforms]
    if {key for key, value in into.options.items() if before.get(key) != value} - {"units"}:
        raise Unsupported("a step that shapes the output cannot be left to chance")
    return steps


TABLE: dict[str, Converter] = {
    "Compose": lambda x, into: af.Compose(_members(x, into)),
    "RandomApply": lambda x, into: af.Compose(_members(x, into), p=x.p),
    "RandomChoice": lambda x, into: af.OneOf(_members(x, into), x.p),
    "RandomOrder": lambda x, into: af.RandomOrder(_members(x, into)),
    "Identity": lambda *_: [],
    # Geometry
    "RandomHorizontalFlip": alike(af.RandomHorizontalFlip, "p"),
    "RandomVerticalFlip": alike(af.RandomVerticalFlip, "p"),
    "RandomAffine": _affine,
    "RandomRotation": _warping(af.RandomRotation, "degrees expand center"),
    "RandomPerspective": _warping(af.RandomPerspective, "distortion_scale p"),
    "ElasticTransform": _warping(af.ElasticTransform, "alpha sigma"),
    # Size
    "Resize": _resizing(af.Resize, "size max_size"),
    "RandomResize": _resizing(af.RandomResize, "min_size max_size"),
    "RandomResizedCrop": _resizing(af.RandomResizedCrop, "size scale ratio"),
    "ScaleJitter": _resizing(af.ScaleJitter, "target_size scale_range"),
    "RandomShortestSize": _resizing(af.RandomShortestSize, "min_size max_size"),
    "CenterCrop": alike(af.CenterCrop, "size"),
    "RandomCrop": _random_crop,
    "RandomIoUCrop": _iou_crop,
    "Pad": lambda x, into: af.Pad(x.padding, _fill(x, into), x.padding_mode),
    "RandomZoomOut": lambda x, into: af.RandomZoomOut(_fill(x, into), x.side_range, x.p),
    # Values
    "ColorJitter": alike(af.ColorJitter, "brightness contrast saturation hue"),
    "RandomPhotometricDistort": alike(
        af.RandomPhotometricDistort, "brightness contrast saturation hue p"
    ),
    "Grayscale": _grayscale,
    "RGB": _rgb,
    "RandomGrayscale": alike(af.RandomGrayscale, "p"),
    "RandomChannelPermutation": alike(af.RandomChannelPermutation),
    "RandomInvert": alike(af.RandomInvert, "p"),
    "RandomPosterize": alike(af.RandomPosterize, "bits p"),
    "RandomSolarize": lambda x, into: af.RandomSolarize(
        x.threshold, x.p, as_share=into.form == "float"
    ),
    "RandomAutocontrast": alike(af.RandomAutocontrast, "p"),
    "RandomEqualize": alike(af.RandomEqualize, "p"),
    "RandomAdjustSharpness": alike(af.RandomAdjustSharpness, "sharpness_factor p"),
    "GaussianBlur": alike(af.GaussianBlur, "kernel_size sigma"),
    "GaussianNoise": alike(af.GaussianNoise, "mean sigma clip"),
    "JPEG": alike(af.JPEG, "quality"),
    "RandomErasing": _erasing,
    # Policies and mixing
    "RandAugment": _warping(af.RandAugment, "num_ops magnitude num_magnitude_bins"),
    "TrivialAugmentWide": _warping(af.TrivialAugmentWide, "num_magnitude_bins"),
    "AutoAugment": _warping(af.AutoAugment, "policy"),
    "AugMix": _warping(af.AugMix, "severity mixture_width chain_depth alpha all_ops"),
    "MixUp": _mixing(af.MixUp),
    "CutMix": _mixing(af.CutMix),
    # Output
    "ToPILImage": _to_pillow,
    "PILToTensor": lambda _, into: into.to_tensor(),
    "ToTensor": lambda _, into: into.to_floats(),
    "ToImage": _to_image,
    "ToPureTensor": lambda _, into: into.setting(gives="pure"),
    "ToDtype": _to_dtype,
    "ConvertImageDtype": _to_dtype,
    "Normalize": _normalize,
    "SanitizeBoundingBoxes": _sanitize,
    "ClampBoundingBoxes": lambda *_: [],  # boxes always are
    "ConvertBoundingBoxFormat": lambda x, into: into.setting(gives_boxes=x.format),
    "ImageClassification": _weights_preset,
    "SemanticSegmentation": _weights_preset,
    "ObjectDetection": lambda _, into: into.to_tensor() + into.cast("float32"),
}


def _pad_if_smaller(given: Arguments, into: "FromTorchvision") -> Step:
    return af.PadIfNeeded(given.size, position="top_left", fill=_fill(given, into))


class FromTorchvision(Conversion):
    tables = {"torchvision": TABLE, "timm": timm_steps.TABLE}  # noqa: RUF012

    def __init__(self, falls_back: bool) -> None:
        super().__init__(falls_back)
        # What the original's image is by now: "given", "pillow", "tensor", "float" from 0 to 1,
        # "unscaled" floats, or "normalized".
        self.form = "given"
        self.ends_as_tensor = self.normalizes = self.is_cast = False
        self.makes_grey = self.made_pillow = False

    def look_ahead(self, transforms: Sequence[Any]) -> None:
        names = [type(each).__name__ for each in transforms]
        self.ends_as_tensor = any(name in FROM_PILLOW for name in names)
        self.normalizes = "Normalize" in names
        self.form = "pillow" if set(names) & set(FROM_PILLOW) - {"ToImage"} else "given"

    def may_wait(self, step: af.Normalize) -> bool:
        return (step.mean, step.std, step.max_pixel_value) == (0, 1, None)

    def setting(self, **options: Any) -> list[Step]:
        self.options |= options
        return []

    def to_tensor(self) -> list[Step]:
        self.form = "tensor" if self.form in ("given", "pillow") else self.form
        return [af.AsTensor()]

    def to_floats(self) -> list[Step]:
        """As `ToTensor` does."""
        return self.setting(scales_only_bytes=True) + self.to_tensor() + self.cast("float32")

    def cast(self, dtype: Any) -> list[Step]:
        step = af.Normalize(0, 1, dtype=dtype)
        if self.form != "normalized":
            self.form, self.is_cast = "float" if "float" in step.dtype else "tensor", True
        return [step]

    def in_units(self, value: Any) -> Any:
        """The recipe makes floats only at its end, so a fill for them goes on the bytes' scale."""
        if not np.any(value):
            return None
        if self.form != "float":
            return value
        self.options["units"] = 255
        return np.multiply(value, 255)

    def in_turn(self, transform: Any) -> Sequence[Any] | None:
        kind = type(transform)
        if REFERENCE_PRESET.fullmatch(kind.__name__):
            return [transform.transforms]
        if (library_of(kind), kind.__name__) == ("torch", "Sequential"):
            return list(transform)
        is_compose = (library_of(kind), kind.__name__) == ("torchvision", "Compose")
        return transform.transforms if is_compose else None

    def converter_for(self, transform: Any) -> Converter | None:
        kind = type(transform)
        if kind.__name__ == "PadIfSmaller" and kind.__module__.endswith("v2_extras"):
            return _pad_if_smaller
        if (library_of(kind), kind.__name__) == ("torch", "Identity"):
            return TABLE["Identity"]
        return super().converter_for(transform)

    def stand_in(self, transform: Any) -> Step:
        if type(transform).__name__ in OF_BATCHES:
            raise Unsupported("it does not give one image for one")
        form = self.form
        if type(transform).__name__ == "Normalize":  # which has been read, but is not to be kept
            form = "float" if self.is_cast else "unscaled"
        form = "given" if form == "pillow" and not self.made_pillow else form
        return af.Lambda(
            OnPictures(transform, form), fields=True, in_eval=stays_in_evaluation(transform)
        )

    def recipe(self, transform: Any) -> LikeTorchvision:
        return self.build(LikeTorchvision, self.all_steps_of([transform]))
