"""Albumentations 2.0's steps."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import augfuse.transforms as af
from augfuse.converting.albumentations_stand_ins import OnImage, OnSample
from augfuse.converting.arguments import Arguments, Unsupported
from augfuse.converting.conversion import (
    Conversion,
    Converter,
    alike,
    library_of,
    normalize_from,
    stays_in_evaluation,
    with_probability,
)
from augfuse.converting.like_albumentations import LikeAlbumentations
from augfuse.transforms import Step

# By OpenCV's numbers.
INTERPOLATIONS = {0: "nearest", 1: "bilinear", 2: "bicubic", 5: "bilinear", 6: "nearest"}
WARP_BORDERS = {0: "zeros", 1: "border", 2: "reflection", 4: "mirror"}
PAD_BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 4: "reflect"}
CONSTANT, REFLECTING = 0, (2, 4)
# These change the image's type or channels, which only a `Lambda` with fields may.
RESHAPING = ("Normalize", "ToFloat", "FromFloat", "ToGray", "ToRGB")


def _resizing(step: Callable[..., Step], names: str = "", **renamed: Any) -> Converter:
    """Each of `renamed` is a function of the arguments."""
    return lambda given, _: step(
        **given.named(names),
        **{name: value_of(given) for name, value_of in renamed.items()},
        interpolation=given.choice("interpolation", INTERPOLATIONS),
        antialias=False,
    )


def _fill(given: Arguments, into: "FromAlbumentations", repeats_labels: bool = True) -> Any:
    if given.border_mode in REFLECTING and into.has_rows and repeats_labels:
        raise given.refuse("border_mode", " with boxes or keypoints, which it repeats")
    if given.border_mode != CONSTANT:
        given.settle("fill fill_mask")
        return None
    into.mask_fills.add(given.fill_mask)
    return given.fill if np.any(given.fill) else None


def _padding(given: Arguments, into: "FromAlbumentations") -> dict[str, Any]:
    return {"fill": _fill(given, into), "padding_mode": given.choice("border_mode", PAD_BORDERS)}


def _warp(
    given: Arguments,
    into: "FromAlbumentations",
    names: tuple[str, str] = ("resample", "fill_value"),
    repeats_labels: bool = False,
) -> dict[str, Any]:
    given.settle("keypoint_remapping_method")  # both approximate the true place, which we give
    if "boxes" not in into.options["targets"].values():
        given.settle("rotate_method")
    values = given.choice("interpolation", INTERPOLATIONS), _fill(given, into, repeats_labels)
    return dict(zip(names, values, strict=True)) | {
        "padding_mode": given.choice("border_mode", WARP_BORDERS)
    }


def _warping(step: Callable[..., Step], names: str) -> Converter:
    return lambda given, into: step(**given.named(names), **_warp(given, into))


def _by_axis(ranges: Any) -> Any:
    if ranges is None:
        return None
    x, y = (np.broadcast_to(ranges[axis], 2).tolist() for axis in "xy")
    return x if x == y else x + y


def _affine(given: Arguments, into: "FromAlbumentations") -> Step:
    given.settle("shift_limit scale_limit rotate_limit shift_limit_x shift_limit_y")
    axes = given.named("scale translate_percent translate_px shear")
    return af.Affine(
        **{name: _by_axis(ranges) for name, ranges in axes.items()},
        **given.named("rotate keep_ratio balanced_scale fit_output"),
        **_warp(given, into, repeats_labels=True),
    )


def _rotate(given: Arguments, into: "FromAlbumentations") -> Step:
    warp = _warp(given, into, ("interpolation", "fill"), repeats_labels=True)
    return af.RandomRotation(given.limit, crop_border=given.crop_border, **warp)


def _elastic(given: Arguments, into: "FromAlbumentations") -> Step:
    return af.ElasticTransform(
        2 * given.alpha,
        given.sigma,
        kernel_size=17 if given.approximate else None,
        noise=given.noise_distribution,
        noise_edges="replicate",
        same_dxdy=given.same_dxdy,
        **_warp(given, into, ("interpolation", "fill")),
    )


def _crop(step: Callable[..., Step], **fixed: Any) -> Converter:
    def converted(given: Arguments, into: "FromAlbumentations") -> list[Step]:
        size = given.height, given.width
        if not given.pad_if_needed:
            given.settle("pad_position border_mode fill fill_mask")
            return [step(size, **fixed)]
        padding = af.PadIfNeeded(size, position=given.pad_position, **_padding(given, into))
        return [padding, step(size, **fixed)]

    return converted


def _pad_if_needed(given: Arguments, into: "FromAlbumentations") -> Step:
    size = given.min_height or 1, given.min_width or 1
    multiple = given.pad_height_divisor or 1, given.pad_width_divisor or 1
    return af.PadIfNeeded(
        None if size == (1, 1) else size,
        multiple=None if multiple == (1, 1) else multiple,
        position=given.position,
        **_padding(given, into),
    )


def _odd_sizes(given: Arguments) -> list[int]:
    return [max(size | 1, 3) for size in given.blur_limit]


def _scaled(ranges: Any, divisor: float) -> Any:
    return np.ravel(ranges) / divisor


def _rgb_shift(given: Arguments, _: Conversion) -> Step:
    given.settle("r_shift_limit g_shift_limit b_shift_limit")
    return af.RandomChannelShift([x for pair in given.noise_params["ranges"] for x in pair])


def _multiplicative_noise(given: Arguments, _: Conversion) -> Step:
    if given.elementwise:
        return af.MultiplicativeNoise(given.multiplier, given.per_channel)
    if given.per_channel:
        return af.RandomChannelShift(gain=given.multiplier)
    return af.RandomContrast(given.multiplier)


def _coarse_dropout(given: Arguments, into: "FromAlbumentations") -> Step:
    fill = given.fill
    if isinstance(fill, str):
        fill = given.choice("fill", {"random": "random", "random_uniform": "random_color"})
    if given.fill_mask is not None:
        into.mask_fills.add(given.fill_mask)
    return af.CoarseDropout(
        given.num_holes_range,
        given.hole_height_range,
        given.hole_width_range,
        fill,
        fills_masks=given.fill_mask is not None,
        hides_labels=into.has_rows,
    )


def _downscale(given: Arguments, _: Conversion) -> Step:
    ways = [given.interpolation_pair[way] for way in ("downscale", "upscale")]
    if not set(ways) <= {0, 1, 2}:
        raise given.refuse("interpolation_pair")
    words = [INTERPOLATIONS[way] for way in ways]
    return af.RandomLowResolution(given.scale_range, interpolation=words, antialias=False)


def _sharpen(given: Arguments, _: Conversion) -> Step:
    given.settle("kernel_size sigma")  # which only another method reads
    return af.Sharpen(given.alpha, given.lightness)


def _posterize(given: Arguments, _: Conversion) -> Step:
    if isinstance(given.num_bits, list):
        raise given.refuse("num_bits", ", since it differs by channel")
    return af.RandomPosterize(given.num_bits)


def _to_tensor(given: Arguments, into: "FromAlbumentations") -> Step:
    into.options["transpose_mask"] = given.transpose_mask
    return af.AsTensor()


def _forced(given: Arguments, into: "FromAlbumentations") -> list[Step]:
    """The members of a choice, which run whatever their own `p` is."""
    return [into.one_step_of(_certain(each)) for each in given.transforms]


def _certain(transform: Any) -> Any:
    if type(transform).__name__ in ("SomeOf", "RandomOrder", "OneOrOther"):  # which ignore that
        return transform
    certain = copy.copy(transform)
    certain.p = 1.0
    return certain


def _one_of(given: Arguments, into: "FromAlbumentations") -> Step | list[Step]:
    weights = [each.p for each in given.transforms]
    if not weights:
        return []
    return af.OneOf(_forced(given, into), weights if len(set(weights)) > 1 else None)


def _one_or_other(given: Arguments, into: "FromAlbumentations") -> Step:
    given.settle("first second")
    steps = _forced(given, into)
    return af.OneOf([steps[0], steps[-1]], [given.p, 1 - given.p])


def _some_of(shuffles: bool) -> Converter:
    return lambda given, into: af.SomeOf(
        [into.one_step_of(each) for each in given.transforms],
        **given.named("n replace"),
        shuffle=shuffles,
    )


def _sequence(given: Arguments, into: "FromAlbumentations") -> Step:
    """A nested `Compose` takes its labels' parameters from the outermost."""
    given.settle("bbox_params keypoint_params additional_targets seed is_check_shapes strict")
    given.settle("mask_interpolation")  # which its steps have been told
    return af.Compose([into.one_step_of(each) for each in given.transforms])


TABLE: dict[str, Converter] = {
    "Compose": _sequence,
    "Sequential": _sequence,
    "OneOf": _one_of,
    "OneOrOther": _one_or_other,
    "SomeOf": _some_of(shuffles=False),
    "RandomOrder": _some_of(shuffles=True),
    "NoOp": lambda *_: [],
    # Geometry
    "HorizontalFlip": alike(af.RandomHorizontalFlip),
    "VerticalFlip": alike(af.RandomVerticalFlip),
    "Transpose": alike(af.Transpose),
    "RandomRotate90": alike(af.RandomRotate90),
    "D4": alike(af.RandomDihedral),
    "SquareSymmetry": alike(af.RandomDihedral),
    "Affine": _affine,
    "ShiftScaleRotate": _affine,
    "Rotate": _rotate,
    "Perspective": _warping(af.Perspective, "scale keep_size fit_output"),
    "ElasticTransform": _elastic,
    "GridDistortion": _warping(af.GridDistortion, "num_steps distort_limit normalized"),
    "OpticalDistortion": _warping(af.OpticalDistortion, "distort_limit mode"),
    # Size
    "Resize": _resizing(af.Resize, size=lambda x: (x.height, x.width)),
    "RandomResizedCrop": _resizing(af.RandomResizedCrop, "size scale ratio"),
    "RandomSizedCrop": _resizing(af.RandomSizedCrop, "min_max_height size w2h_ratio"),
    "RandomScale": _resizing(af.RandomScale, scale=lambda x: np.add(x.scale_limit, 1)),
    "LongestMaxSize": _resizing(af.LongestMaxSize, "max_size max_size_hw"),
    "SmallestMaxSize": _resizing(af.SmallestMaxSize, "max_size max_size_hw"),
    "RandomCrop": _crop(af.RandomCrop),
    "CenterCrop": _crop(af.CenterCrop, round_down=True),
    "Crop": lambda x, _: af.Crop(x.y_min, x.x_min, x.y_max - x.y_min, x.x_max - x.x_min),
    "Pad": lambda x, into: af.Pad(x.padding, **_padding(x, into)),
    "PadIfNeeded": _pad_if_needed,
    # Values
    "RandomBrightnessContrast": alike(
        af.RandomBrightnessContrast,
        "brightness_limit contrast_limit brightness_by_max ensure_safe_range",
    ),
    "RandomGamma": lambda x, _: af.RandomGamma(_scaled(x.gamma_limit, 100)),
    "ColorJitter": alike(af.ColorJitter, "brightness contrast saturation hue"),
    "HueSaturationValue": lambda x, _: af.RandomHsvShift(
        _scaled(x.hue_shift_limit, 180),
        _scaled(x.sat_shift_limit, 255),
        _scaled(x.val_shift_limit, 255),
    ),
    "RGBShift": _rgb_shift,
    "ToGray": lambda x, _: x.choice(
        "num_output_channels", {1: af.Grayscale(), 3: af.RandomGrayscale()}
    ),
    "InvertImg": alike(af.RandomInvert),
    "Solarize": lambda x, _: af.RandomSolarize(x.threshold_range, as_share=True),
    "Posterize": _posterize,
    "Equalize": lambda x, _: af.RandomEqualize(as_opencv=x.choice("mode", {"cv": True})),
    "ChannelShuffle": alike(af.RandomChannelPermutation),
    "ChannelDropout": lambda x, _: af.ChannelDropout(x.channel_drop_range, x.fill),
    "MultiplicativeNoise": _multiplicative_noise,
    "GaussNoise": lambda x, _: af.GaussianNoise(
        x.mean_range, x.std_range, per_channel=x.per_channel
    ),
    "CoarseDropout": _coarse_dropout,
    # Filters
    "Blur": lambda x, _: af.BoxBlur(_odd_sizes(x)),
    "MedianBlur": lambda x, _: af.MedianBlur(_odd_sizes(x)),
    "MotionBlur": lambda x, _: af.MotionBlur(
        _odd_sizes(x), x.angle_range, x.direction_range, x.allow_shifted
    ),
    "GaussianBlur": lambda x, _: af.GaussianBlur(
        None, x.sigma_limit, kernel_range=x.blur_limit if any(x.blur_limit) else None
    ),
    "Defocus": alike(af.Defocus, "radius alias_blur"),
    "Sharpen": _sharpen,
    "Emboss": alike(af.Emboss, "alpha strength"),
    "CLAHE": alike(af.CLAHE, "clip_limit tile_grid_size"),
    "ImageCompression": lambda x, _: af.JPEG(x.quality_range, bgr=True),
    "Downscale": _downscale,
    # Output
    "Normalize": lambda x, _: normalize_from(x.mean, x.std, x.max_pixel_value),
    "ToFloat": lambda x, _: af.Normalize(0.0, 1.0, max_pixel_value=x.max_value),
    "ToTensorV2": _to_tensor,
}
ROLE_OF_TARGET = {"image": "image", "mask": "mask", "masks": "mask", "images": "image"}


class FromAlbumentations(Conversion):
    tables = {"albumentations": TABLE}  # noqa: RUF012

    @property
    def has_rows(self) -> bool:
        return bool({"boxes", "keypoints"} & set(self.options["targets"].values()))

    def in_turn(self, transform: Any) -> Sequence[Any] | None:
        is_sequence = self.converter_for(transform) is _sequence
        return transform.transforms if is_sequence and transform.p == 1 else None

    def finished(self, steps: Sequence[Step], given: Arguments) -> list[Step]:
        is_certain = self.converter_for(given.transform) in (_one_or_other, _to_tensor)
        p = given.p
        return list(steps) if is_certain or not steps else with_probability(steps, p)

    def stand_in(self, transform: Any) -> Step:
        kinds = [kind for kind in type(transform).__mro__ if library_of(kind) == "albumentations"]
        names = [kind.__name__ for kind in kinds]
        if not kinds:
            raise Unsupported("it is not a transform of Albumentations")
        own, p = copy.deepcopy(transform), transform.p
        is_of_values, is_its_own = "ImageOnlyTransform" in names, kinds[0] is type(transform)
        if is_of_values and is_its_own and names[0] not in RESHAPING:
            return af.Lambda(OnImage(own), p=p)
        function = OnSample(own, tuple(self.options["targets"].items()), not is_of_values)
        chance = 1 if {"SomeOf", "OneOrOther"} & set(names) else p  # which draw it themselves
        return af.Lambda(function, fields=True, p=chance, in_eval=stays_in_evaluation(transform))

    def recipe(self, transform: Any) -> LikeAlbumentations:
        is_compose = self.converter_for(transform) is _sequence and hasattr(transform, "strict")
        self.options["targets"] = {}
        if not is_compose:
            return self.build(LikeAlbumentations, self.all_steps_of([transform]))
        self._read_labels(transform)
        if transform.seed is not None:
            self.options |= {"seed": transform.seed, "counts_calls": True}
        if transform.save_applied_params:
            self.problems.append("Compose: save_applied_params is not supported; see recipe.draws")
        steps = self.all_steps_of(transform.transforms)
        if transform.p < 1 and any(isinstance(x, (af.Normalize, af.AsTensor)) for x in steps):
            self.problems.append("Compose: with p below 1, the output's type is left to chance")
        self.options["p"] = transform.p
        return self.build(LikeAlbumentations, steps)

    def _read_labels(self, transform: Any) -> None:
        roles = dict(ROLE_OF_TARGET)
        for name, processor in transform.processors.items():
            given = Arguments(processor.params)
            given.settle("check_each_transform angle_in_degrees")
            try:
                self.options |= _box_options(given) if name == "bboxes" else _point_options(given)
                reasons: Sequence[object] = given.unread()
            except Unsupported as error:
                reasons = [error]
            self.problems += [f"{type(processor.params).__name__}: {why}" for why in reasons]
            roles[name] = self.options["targets"][name] = name.removeprefix("b")
        for name, target in transform.additional_targets.items():
            if target in roles:
                self.options["targets"][name] = roles[target]
            elif target not in ("bboxes", "keypoints"):
                self.problems.append(f"Compose: the target {target!r} is not supported")


def _box_options(given: Arguments) -> dict[str, Any]:
    return {
        "bbox_format": given.format,
        "bbox_labels": given.label_fields or (),
        "min_size": (given.min_height, given.min_width),
        **given.named("min_area min_visibility clip filter_invalid_bboxes"),
    }


def _point_options(given: Arguments) -> dict[str, Any]:
    return {
        "keypoint_format": given.choice("format", {"xy": "xy", "yx": "yx"}),
        "keypoint_labels": given.label_fields or (),
        "remove_invisible": given.remove_invisible,
    }
