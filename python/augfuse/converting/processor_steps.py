"""Hugging Face's image processors that resize, crop and normalise."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

import augfuse.transforms as af
from augfuse.converting.conversion import library_of, normalize_from
from augfuse.converting.like_processor import LikeProcessor
from augfuse.transforms import Step
from augfuse.transforms.base import PILLOW_FILTERS

# DINOv2's checkpoints name BiT's.
MODELS = ("ViT", "CLIP", "Bit", "DeiT", "Siglip")
NAME = re.compile(rf"({'|'.join(MODELS)})ImageProcessor(Pil|Fast)?")
SWITCHES = ("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb")
OTHER_SETTINGS = ("device", "input_data_format", "return_tensors", "use_square_size")


def _sides(size: Mapping[str, Any]) -> Any:
    """None unless it is a shorter side, or a height and a width."""
    given = {name: value for name, value in dict(size).items() if value}
    if given.keys() == {"height", "width"}:
        return given["height"], given["width"]
    return given["shortest_edge"] if given.keys() == {"shortest_edge"} else None


def _problems(processor: Any) -> list[str]:
    kind = type(processor)
    if hasattr(processor, "image_processor"):
        return ["it also handles text; convert its image_processor"]
    if library_of(kind) != "transformers" or not NAME.fullmatch(kind.__name__):
        return [f"only the processors of {', '.join(MODELS)} and DINOv2 are supported"]
    settings = processor.to_dict()
    odd = [
        x for x in settings if (x.startswith("do_") and x not in SWITCHES) or x in OTHER_SETTINGS
    ]
    odd = [name for name in odd if settings[name]]
    if settings.get("do_resize"):
        odd += ["size"] * (_sides(settings["size"]) is None)
        odd += ["resample"] * (settings["resample"] not in PILLOW_FILTERS)
    return [f"{name}={settings[name]!r} is not supported" for name in odd]


def recipe(processor: Any) -> LikeProcessor:
    name = type(processor).__name__
    if problems := _problems(processor):
        listed = "".join(f"\n- {name}: {problem}" for problem in problems)
        raise ValueError(f"the transform cannot be converted:{listed}")
    settings, steps = processor.to_dict(), list[Step]()
    if settings.get("do_resize"):
        steps.append(af.Resize(_sides(settings["size"]), int(settings["resample"])))  # type: ignore[arg-type]
    if settings.get("do_center_crop"):
        steps.append(af.CenterCrop(_sides(settings["crop_size"]), round_down=True))
    normalizes, rescales = settings.get("do_normalize"), settings.get("do_rescale")
    if normalizes or rescales:
        mean, std = (settings["image_mean"], settings["image_std"]) if normalizes else (0, 1)
        steps.append(normalize_from(mean, std, 1 / settings["rescale_factor"] if rescales else 1))
    return LikeProcessor(
        [*steps, af.AsTensor()],
        to_rgb=bool(
            settings.get("do_convert_rgb") or (normalizes and np.size(settings["image_mean"]) == 3)
        ),
        gives_arrays=name.endswith("Pil"),
    )
