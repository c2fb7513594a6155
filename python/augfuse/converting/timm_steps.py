"""timm's steps, which `create_transform` mixes with torchvision's."""

import math
from collections.abc import Sequence
from typing import Any

import augfuse.transforms as af
from augfuse.converting.arguments import Arguments, Unsupported
from augfuse.converting.conversion import Converter
from augfuse.transforms import Step
from augfuse.transforms.base import plain

EVEN_FROM = 1000  # a deviation at which magnitudes are drawn evenly, as timm's are at infinity
ALWAYS = {"AutoContrast", "Equalize", "Invert", "Rotate", "SolarizeAdd"}
ALWAYS |= {"ShearX", "ShearY", "TranslateXRel", "TranslateYRel"}
MAY_INCREASE = ("Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness")


def _shared(operation: Any) -> dict[str, Any]:
    """The fields that a policy's operations all have alike."""
    return {
        "magnitude_std": min(operation.magnitude_std, EVEN_FROM),
        "magnitude_max": operation.magnitude_max or 10,
        "interpolation": plain(operation.kwargs["resample"]),
        "fill": operation.kwargs["fillcolor"],
    }


def _operations(operations: Sequence[Any], **mixing: Any) -> Step:
    first = operations[0]
    if any(_shared(each) != _shared(first) for each in operations):
        raise Unsupported("its operations must share their hyperparameters")
    return af.TimmOperations(
        [each.name for each in operations],
        [each.prob for each in operations],
        [each.magnitude for each in operations],
        **{k: first.hparams[k] for k in ("translate_const", "translate_pct") if k in first.hparams},
        **_shared(first),
        **mixing,
    )


def _rand_augment(given: Arguments, _: Any) -> Step:
    operations, count, weights = given.ops, given.num_layers, given.choice_weights
    first, names = operations[0], sorted(each.name for each in operations)
    forms = {(x.prob, x.magnitude, x.hparams.get("translate_pct", 0.45)) for x in operations}
    for suffix in ("", "Increasing"):
        is_usual = names == sorted([*ALWAYS, *(name + suffix for name in MAY_INCREASE)])
        if is_usual and weights is None and forms == {(first.prob, first.magnitude, 0.45)}:
            return af.TimmRandAugment(
                num_ops=count,
                magnitude=first.magnitude,
                operation_p=first.prob,
                increasing=bool(suffix),
                **_shared(first),
            )
    steps = [_operations([each]) for each in operations]
    return af.SomeOf(steps, count, weights, replace=weights is None, shuffle=True)


def _aug_mix(given: Arguments, _: Any) -> Step:
    given.settle("blended")  # which only rounds more often
    depth = given.depth if given.depth > 0 else -1
    return _operations(given.ops, mixture_width=given.width, chain_depth=depth, alpha=given.alpha)


def _erasing(given: Arguments, _: Any) -> Step:
    given.settle("min_aspect max_aspect device")
    return af.RandomErasing(
        given.probability,
        (given.min_area, given.max_area),
        [round(math.exp(bound), 7) for bound in given.log_aspect_ratio],
        given.choice("mode", {"pixel": "random", "rand": "random_color", "const": None, "": None}),
        count=given.min_count
        if given.min_count == given.max_count
        else (given.min_count, given.max_count),
    )


def _resize_keeping_ratio(given: Arguments, _: Any) -> Step:
    given.settle(
        "random_scale_range random_scale_area random_aspect_range"
    )  # without their chances
    step = given.choice("longest", {0: af.SmallestMaxSize, 1: af.LongestMaxSize})
    return step(max_size_hw=given.size, interpolation=given.interpolation)


def _central_crop_or_pad(given: Arguments, into: Any) -> list[Step]:
    fill = into.in_units(given.fill) if given.padding_mode == "constant" else None
    given.settle("fill")
    padding = af.PadIfNeeded(given.size, fill=fill, padding_mode=given.padding_mode)
    return [padding, af.CenterCrop(given.size)]


TABLE: dict[str, Converter] = {
    "RandomResizedCropAndInterpolation": lambda x, _: af.RandomResizedCrop(
        **x.named("size scale ratio interpolation")
    ),
    "ResizeKeepRatio": _resize_keeping_ratio,
    "CenterCropOrPad": _central_crop_or_pad,
    "RandomCropOrPad": lambda x, into: af.RandomCrop(
        x.size, None, True, into.in_units(x.fill), x.padding_mode
    ),
    "RandAugment": _rand_augment,
    "AutoAugment": lambda x, _: af.OneOf([_operations(each) for each in x.policy]),
    "AugMixAugment": _aug_mix,
    "RandomErasing": _erasing,
    "MaybeToTensor": lambda _, into: into.to_tensor() + into.cast("float32"),
    "MaybePILToTensor": lambda _, into: into.to_tensor(),
    "ToNumpy": lambda _, into: into.setting(gives="numpy") + into.to_tensor(),
}
