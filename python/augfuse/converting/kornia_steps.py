"""Kornia's steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import augfuse.transforms as af
from augfuse.converting.arguments import Arguments, Unsupported
from augfuse.converting.calling import StandIn, seeded
from augfuse.converting.conversion import (
    Conversion,
    Converter,
    alike,
    library_of,
    normalize_from,
    stays_in_evaluation,
    with_probability,
)
from augfuse.converting.like_kornia import ROLE_OF_KEY, LikeKornia
from augfuse.transforms import Step
from augfuse.transforms.base import plain

CONTAINERS = ("AugmentationSequential", "ImageSequential")
BORDERS = {"constant": "constant", "replicate": "edge", "reflect": "reflect"}


def is_sequential(transform: Any) -> bool:
    """Whether it is torch's `Sequential`, with some of Kornia's steps."""
    kind = type(transform)
    if (library_of(kind), kind.__name__) != ("torch", "Sequential"):
        return False
    return any(library_of(type(each)) == "kornia" for each in transform.modules())


def _look_up(transform: Any, name: str, missing: Any) -> Any:
    """An argument lies among a step's flags, with its generator of parameters, or with itself."""
    if name in getattr(transform, "flags", ()):
        return transform.flags[name]
    is_container = type(transform).__name__ in CONTAINERS
    for holder in () if is_container else transform.children():
        if hasattr(holder, name):
            return getattr(holder, name)
    return getattr(transform, name, missing)


def _bounds(given: Arguments, name: str) -> list[float]:
    """As its generator holds them, whatever form they were given in."""
    (generator,) = given.transform.children()
    samplers = getattr(generator, "sampler_dict", None) or {
        key.removesuffix("_sampler"): value for key, value in vars(generator).items()
    }
    sampler = samplers.get(name) or samplers[f"{name}_factor"]
    given.settle(name)
    return [round(float(bound), 6) for bound in (sampler.low, sampler.high)]


def _ranged(step: Callable[..., Step], names: str) -> Converter:
    return lambda given, _: step(**{name: _bounds(given, name) for name in names.split()})


def _affine(given: Arguments, _: Conversion) -> Step:
    given.settle("degrees align_corners")  # the last moves no sample
    shift = shear = None
    if given.translate is not None:
        shift = [_bounds(given, f"translate_{axis}")[1] for axis in "xy"]
    if given.shear is not None:
        shear = _bounds(given, "shear_x") + _bounds(given, "shear_y")
    border, fill = plain(given.padding_mode), given.fill_value
    return af.RandomAffine(
        _bounds(given, "degree"),
        shift,
        given.scale,
        shear,
        resample=given.resample,
        padding_mode=border,
        fill_value=fill if border == "fill" else None,
    )


def _spline(given: Arguments, _: Conversion) -> Step:
    given.settle("scale")
    scale = 0 if given.dist is None else round(float(given.dist.high), 6)
    return af.RandomThinPlateSpline(scale, padding_mode=given.padding_mode)


def _resize(given: Arguments, _: Conversion) -> Step:
    interpolation = plain(given.resample)
    aligns = bool(given.align_corners) and interpolation != "nearest"
    if given.antialias:
        raise given.refuse("antialias")
    return af.Resize(given.size, interpolation, antialias=False, align_corners=aligns)


def _resized_crop(given: Arguments, _: Conversion) -> Step:
    interpolation = plain(given.resample)
    aligns = bool(given.align_corners) and interpolation != "nearest"
    return af.RandomResizedCrop(
        given.size, given.scale, given.ratio, interpolation, False, align_corners=aligns
    )


def _crop(given: Arguments, _: Conversion) -> Step:
    given.settle("resample align_corners cropping_mode")  # whole pixels are the same in any
    if not hasattr(given.transform, "precrop_padding"):
        return af.CenterCrop(given.size, round_down=True)
    mode = given.choice("padding_mode", BORDERS)
    return af.RandomCrop(given.size, given.padding, given.pad_if_needed, given.fill or None, mode)


def _gaussian_blur(given: Arguments, _: Conversion) -> Step:
    given.settle("separable")
    given.choice("border_type", {"reflect": None})
    return af.GaussianBlur(np.flip(given.kernel_size), given.sigma)


def _square(step: Callable[..., Step]) -> Converter:
    def converted(given: Arguments, _: Conversion) -> Step:
        if len(set(np.ravel(given.kernel_size))) > 1:
            raise given.refuse("kernel_size", ", since it is not square")
        given.choice("border_type", {"reflect": None})
        return step(np.ravel(given.kernel_size)[0])

    return converted


def _color_jitter(given: Arguments, _: Conversion) -> Step:
    if given.settle("order")._fixed_order is not None:  # it has no public name
        raise given.refuse("order")
    return af.ColorJitter(
        *(_bounds(given, x) for x in ("brightness", "contrast", "saturation", "hue"))
    )


def _rgb_shift(given: Arguments, _: Conversion) -> Step:
    given.settle("r_shift_limit g_shift_limit b_shift_limit")
    return af.RandomChannelShift([x for c in "rgb" for x in _bounds(given, f"{c}_shift")])


def _container(given: Arguments, into: "FromKornia") -> Step:
    given.settle("data_keys keepdim if_unsupported_ops transformation_matrix_mode extra_args")
    given.settle("disable_item_features disable_sequential_features")
    steps = [into.one_step_of(each) for each in given.transform.children()]
    weights = given.random_apply_weights.tolist()
    if not given.random_apply:
        return af.Compose(steps)

    def picking(count: int) -> Step:
        repeats = count > np.count_nonzero(weights) or (count < len(steps) and count > sum(weights))
        own = weights if len(set(weights)) > 1 else None
        return (
            af.OneOf(steps, own)
            if count == 1
            else af.SomeOf(steps, count, own, replace=bool(repeats), shuffle=True)
        )

    choices = [picking(count) for count in range(*given.random_apply)]
    return choices[0] if len(choices) == 1 else af.OneOf(choices)


TABLE: dict[str, Converter] = {
    **dict.fromkeys(CONTAINERS, _container),
    "RandomHorizontalFlip": alike(af.RandomHorizontalFlip),
    "RandomVerticalFlip": alike(af.RandomVerticalFlip),
    "RandomAffine": _affine,
    "RandomRotation": lambda x, _: af.RandomRotation(
        _bounds(x, "degrees"), x.settle("align_corners").resample
    ),
    "RandomThinPlateSpline": _spline,
    "Resize": _resize,
    "RandomResizedCrop": _resized_crop,
    "RandomCrop": _crop,
    "CenterCrop": _crop,
    "RandomGamma": _ranged(af.RandomGamma, "gamma gain"),
    "RandomContrast": _ranged(af.RandomContrast, "contrast"),
    "RandomBrightness": _ranged(af.RandomBrightness, "brightness"),
    "ColorJitter": _color_jitter,
    "RandomGrayscale": alike(af.RandomGrayscale),
    "RandomInvert": alike(af.RandomInvert),
    "RandomChannelShuffle": alike(af.RandomChannelPermutation),
    "RandomRGBShift": _rgb_shift,
    "RandomGaussianNoise": lambda x, _: af.GaussianNoise(x.mean, x.std, clip=False),
    "RandomGaussianBlur": _gaussian_blur,
    "RandomBoxBlur": _square(af.BoxBlur),
    "RandomSharpness": lambda x, _: af.RandomAdjustSharpness(_bounds(x, "sharpness")),
    "Normalize": lambda x, _: normalize_from(
        np.round(plain(x.mean), 7), np.round(plain(x.std), 7), 1
    ),
}


@dataclass(frozen=True, eq=False)
class OnTensor(StandIn):
    moves_pixels: bool

    def __call__(self, sample: dict[str, Any], generator: np.random.Generator) -> dict[str, Any]:
        import torch

        if self.moves_pixels:
            self.require_only(sample, ["image"])
        given = sample["image"]
        image = given if torch.is_tensor(given) else torch.from_numpy(given).movedim(-1, 0)
        if not image.is_floating_point():
            image = image / torch.iinfo(image.dtype).max
        with seeded(generator):
            (result,) = self.transform(image[None])
        return sample | {"image": result if torch.is_tensor(given) else result.movedim(0, -1)}


class FromKornia(Conversion):
    tables = {"kornia": TABLE}  # noqa: RUF012

    def arguments_of(self, transform: Any) -> Arguments:
        return Arguments(transform, _look_up)

    def in_turn(self, transform: Any) -> Sequence[Any] | None:
        is_container = self.converter_for(transform) is _container
        is_plain = is_container and not (transform.random_apply or transform.same_on_batch)
        return list(transform.children()) if is_plain or is_sequential(transform) else None

    def finished(self, steps: Sequence[Step], given: Arguments) -> list[Step]:
        given.settle("keepdim")
        if not hasattr(given.transform, "p"):
            return list(steps)
        # A step that sets the size draws once for a batch, and the others for each sample.
        return with_probability(steps, given.p * given.p_batch)

    def stand_in(self, transform: Any) -> Step:
        names = [kind.__name__ for kind in type(transform).__mro__]
        if "MixAugmentationBaseV2" in names or getattr(transform, "same_on_batch", False):
            raise Unsupported("it needs the whole batch, and a Lambda gets one sample")
        is_of_values = "IntensityAugmentationBase2D" in names
        function = OnTensor(transform, not is_of_values or "RandomErasing" in names)
        is_fixed = "ormalize" in names[0] or not is_of_values
        return af.Lambda(function, fields=True, in_eval=is_fixed and stays_in_evaluation(transform))

    def recipe(self, transform: Any) -> LikeKornia:
        keys = getattr(transform, "data_keys", ["image"])
        words = [str(plain(key)).replace("input", "image") for key in keys or ()]
        if not words or words[0] != "image" or not set(words) <= ROLE_OF_KEY.keys():
            self.problems.append(
                f"AugmentationSequential: data_keys={words or None} is not supported"
            )
        modules = [each for each in transform.modules() if hasattr(each, "p")]
        keeps = bool(getattr(transform, "keepdim", None)) or all(x.keepdim for x in modules)
        self.options |= {"data_keys": words, "keepdim": keeps}
        return self.build(LikeKornia, self.all_steps_of([transform]))
