"""What is timed: one instance of each step and operator, and what it draws."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import augfuse as af
import augfuse.numpy
from benchmarks.inputs import MEAN, STD, landmarks

SIDE = 224
# A step that is not listed is timed with its defaults, or stops the benchmark if it has none.
ARGUMENTS: dict[str, dict[str, Any]] = {
    "RandomAffine": {"degrees": (15, 15), "translate": 0.1, "scale": (0.9, 1.1), "shear": 10},
    "Resize": {"size": (SIDE, SIDE)},
    "CenterCrop": {"size": SIDE},
    "RandomResizedCrop": {"size": SIDE, "scale": (0.4, 0.6)},
    "RandomGamma": {"gamma": (0.6, 0.8)},
    "RandomContrast": {"contrast": (1.1, 1.3)},
    "RandomBrightness": {"brightness": (1.1, 1.2)},
    "RandomCutout": {"blocks": 2},
    "Normalize": {"mean": MEAN, "std": STD},
    "ColorJitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.4, "hue": 0.1},
    "RandomSolarize": {"threshold": 0.5},  # of white
    "RandomPosterize": {"bits": 4},
    "GaussianBlur": {"kernel_size": 9, "sigma": 2},
    "RandomAdjustSharpness": {"sharpness_factor": 2},
    "RandomLowResolution": {"scale": 0.5},
    "GaussianNoise": {"sigma": 0.008},  # so little that the peers' own noise can be compared
    "RandomCrop": {"size": SIDE, "padding": 4, "pad_if_needed": True},
    "Pad": {"padding": 16},
    "Letterbox": {"size": SIDE},
    "RandomElastic": {"spacing": 32, "magnitude": 8},
    "Window": {"low": 0.2, "high": 0.8},  # of white
    "BoxBlur": {"kernel_size": 5},
    "MedianBlur": {"kernel_size": 5},
    "MotionBlur": {"kernel_size": 7},
    "Defocus": {"radius": 5},
    "JPEG": {"quality": 75, "bgr": True},
    "RandomChannelShift": {"shift": 0.1, "gain": 0.1},
    "MultiplicativeNoise": {"multiplier": (0.99, 1.01)},
    "Crop": {"top": 0, "left": 0, "height": SIDE, "width": SIDE},
    "PadIfNeeded": {"multiple": 96},
    "LongestMaxSize": {"max_size": 320, "antialias": False},
    "SmallestMaxSize": {"max_size": 160, "antialias": False},
    "RandomScale": {"scale": 1.2, "antialias": False},
    "RandomSizedCrop": {"min_max_height": (150, 200), "size": SIDE, "antialias": False},
    "Affine": {"scale": (0.9, 1.1), "rotate": 15, "shear": 5, "resample": "bicubic"},
    "RandomRotation": {"degrees": (15, 15), "interpolation": "bilinear"},
    "ElasticTransform": {"alpha": 200, "sigma": 12},
    "OpticalDistortion": {"distort_limit": (0.3, 0.3)},
}
TURNS = ("RandomRotate90", "RandomDihedral")  # which stay arrays only if they are square
IN_THE_IMAGES_UNITS = ("threshold", "low", "high")
# These have no work of their own, or need a batch or many draws; the presets time them.
NOT_ALONE = {
    *("Compose", "OneOf", "Views", "Lambda", "RandomResize"),
    *("RandAugment", "TrivialAugmentWide", "MixUp", "CutMix"),
    *("Mosaic", "CopyPaste", "RandomIoUCrop", "RandomZoomOut", "RandomPhotometricDistort"),
    *("SomeOf", "RandomOrder", "AsTensor", "AutoAugment", "AugMix"),
    *("TimmRandAugment", "TimmOperations"),
    *("ScaleJitter", "RandomShortestSize", "RandomSizeCrop"),
}
(SRC,), (DST,) = landmarks(1)
OPERATOR_ARGUMENTS: dict[str, dict[str, Any]] = {
    "gamma": {"gamma": 0.7},
    "grid_split": {"size": (SIDE, SIDE)},
    "thin_plate_spline": {"src": SRC, "dst": DST, "normalized": True},
}
NOT_ON_IMAGES = {"get_num_threads", "set_num_threads", "warp_points"}
TIMED_APART = {"tile", "tile_origins", "merge"}  # in benchmarks/tiles.py


@dataclass(frozen=True)
class Work:
    name: str
    recipe: af.Compose | None = None  # or else it is an operator, with these:
    arguments: dict[str, Any] = field(default_factory=dict)

    def fit(self, size: tuple[int, int]) -> tuple[int, int]:
        return (min(size), min(size)) if self.name in TURNS else size

    def parameters(self, size: tuple[int, int]) -> dict[str, Any]:
        if self.recipe is None:
            return self.arguments
        drawn = self.recipe.draws(size, ids=[0], epoch=0)[0]
        return drawn[0][1] if drawn else {}

    def on(self, operators: Any, who: dict[str, Any], **options: Any) -> Callable[..., Any]:
        """A function of an image and any labels. `operators` is the front's module."""
        if self.recipe is None:
            function, arguments = getattr(operators, self.name), self.arguments
            given = options if self.name == "gamma" else {}
            return lambda image: function(image, **arguments, **given)
        recipe = self.recipe.changed(**options)
        return lambda image, **labels: recipe(image, **labels, **who)

    def label_names(self) -> tuple[str, ...]:
        if self.recipe is None or not self.recipe.program.moves_pixels:
            return ()
        return (
            ("mask", "keypoints") if self.name == "RandomRoll" else ("mask", "keypoints", "boxes")
        )


def all_work(white: float = 255) -> list[Work]:
    found = []
    for name in af.__all__:
        kind = getattr(af, name)
        if dataclasses.is_dataclass(kind) and name not in NOT_ALONE:
            arguments = {
                key: value * white if key in IN_THE_IMAGES_UNITS else value
                for key, value in ARGUMENTS.get(name, {}).items()
            }
            always = {"p": 1} if "p" in kind.__dataclass_fields__ else {}
            found.append(Work(name, af.Compose([kind(**arguments, **always)])))
    operators = [name for name in augfuse.numpy.__all__ if name not in NOT_ON_IMAGES | TIMED_APART]
    return found + [Work(name, None, OPERATOR_ARGUMENTS[name]) for name in operators]


def forward_matrix(values: dict[str, Any], size: tuple[int, int]) -> Any:
    """A RandomAffine's draw as the 2x3 matrix from input to output pixels."""
    angle, shear = np.radians([values["angle"], values["shear_x"]])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = values["scale_x"] * rotation @ [[1, -np.tan(shear)], [0, 1]]
    centre = (np.array(size[::-1]) - 1) / 2
    shift = np.array([values["translate_x"], values["translate_y"]])
    return np.c_[linear, centre + shift - linear @ centre]
