"""Runs one of Albumentations' steps as it is."""

import functools
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.converting.calling import StandIn, seeded
from augfuse.converting.like_albumentations import STACKS, inner_name, numbers_of
from augfuse.fields import kinds

USUAL_ROLES = {"boxes": "boxes", "keypoints": "keypoints"}


class OnImage(StandIn):
    def __call__(self, image: Any, generator: np.random.Generator) -> Any:
        if kinds.is_tensor(image):
            pixels = np.ascontiguousarray(image.movedim(0, -1).cpu())
            return kinds.as_tensor(self(pixels, generator).copy()).movedim(-1, 0)
        with seeded(generator) as seed:
            self.transform.set_random_state(generator, random.Random(seed))
            return self.transform(image=image, force_apply=True)["image"]


@dataclass(frozen=True, eq=False)
class OnSample(StandIn):
    """Rows that the step drops stay, but are hidden. Those that it repeats are added at the end."""

    targets: tuple[tuple[str, str], ...]  # as `LikeAlbumentations` has them
    moves_pixels: bool

    @functools.cached_property
    def _roles(self) -> dict[str, str]:
        return USUAL_ROLES | {inner_name(name): role for name, role in self.targets}

    @functools.lru_cache(maxsize=64)  # noqa: B019
    def _composed(self, has_boxes: bool, has_keypoints: bool) -> Any:
        import albumentations

        return albumentations.Compose(
            [albumentations.OneOf([self.transform], p=1)],
            albumentations.BboxParams("pascal_voc", clip=True) if has_boxes else None,
            albumentations.KeypointParams("xy") if has_keypoints else None,
            {
                name: "bboxes" if role == "boxes" else role
                for name, role in self._roles.items()
                if name not in USUAL_ROLES
            },
        )

    def __call__(self, sample: dict[str, Any], generator: np.random.Generator) -> dict[str, Any]:
        names = [x for x in ("image", "mask", *STACKS, *self._roles) if sample.get(x) is not None]
        if self.moves_pixels:
            self.require_only(sample, names)
        if kinds.is_tensor(sample["image"]):
            raise ValueError(f"{self.name} runs as it is, and takes arrays, not tensors")
        tables = {x: "bboxes" if x == "boxes" else x for x in names if f"{x}_visible" in sample}
        data = {name: sample[name] for name in names if name not in tables}
        for name, key in tables.items():
            rows = np.column_stack([sample[name], np.arange(len(sample[name]))])
            data[key] = rows[sample[f"{name}_visible"]].astype(np.float32)
        roles = {self._roles[name] for name in tables}
        composed = self._composed("boxes" in roles, "keypoints" in roles)
        with seeded(generator) as seed:
            composed.set_random_state(generator, random.Random(seed))
            data = composed(**data)
        result = sample | {name: data[name] for name in names if name not in tables}
        for name, key in tables.items():
            result |= _merged(name, sample, np.reshape(data[key], (-1, sample[name].shape[1] + 1)))
        height, width, *channels = sample["image"].shape
        if result["image"].shape == (*channels, height, width) != sample["image"].shape:
            raise ValueError(f"{self.name} must keep the channels last; end in ToTensorV2 instead")
        if result["image"].ndim < sample["image"].ndim:
            result["image"] = result["image"][..., None]
        return result


def _merged(name: str, sample: dict[str, Any], moved: Any) -> dict[str, Any]:
    numbers, count = moved[:, -1].astype(int), len(sample[name])
    is_repeat = np.ones(len(numbers), bool)
    is_repeat[np.unique(numbers, return_index=True)[1]] = False
    sources = np.concatenate([np.arange(count), numbers[is_repeat]])
    places = np.where(is_repeat, count + np.cumsum(is_repeat) - 1, numbers)
    rows, is_visible = sample[name][sources], np.zeros(len(sources), bool)
    rows[places], is_visible[places] = moved[:, :-1], True
    result = {name: rows, f"{name}_visible": is_visible}
    if is_repeat.any() and (labels := numbers_of(name)) in sample:
        result[labels] = np.asarray(sample[labels])[sources]
    return result
