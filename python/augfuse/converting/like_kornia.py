"""A recipe that takes and returns what Kornia's `AugmentationSequential` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from augfuse.calls import run
from augfuse.calls.stages import OPTIONS
from augfuse.converting.calling import _Like
from augfuse.fields import kinds
from augfuse.transforms.base import Role, Roles

ROLE_OF_KEY: dict[str, Role | None] = {
    "image": "image",
    "mask": "mask",
    "bbox_xyxy": "boxes",
    "bbox_xywh": "boxes",
    "keypoints": "keypoints",
    "label": None,
    "class": None,
}


def _on_edges(boxes: Any, key: str, sign: int) -> Any:
    """Kornia's corners are pixels that lie within the box. With a `sign` of -1, the way back."""
    result = boxes.clone()
    result[..., 2:] += sign * (1 if key == "bbox_xyxy" else boxes[..., :2])
    return result


@dataclass(frozen=True, kw_only=True)
class LikeKornia(_Like):
    """What `convert` makes of Kornia's transforms. It takes tensors in the order of `data_keys`,
    and an image without a batch axis gains one, unless `keepdim`."""

    data_keys: Sequence[str] = ("image",)
    keepdim: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.data_keys[:1] != ("image",) or not set(self.data_keys) <= ROLE_OF_KEY.keys():
            wanted = f'"image" and then any of {", ".join(ROLE_OF_KEY)}'
            raise self._refuse("data_keys", wanted, self.data_keys)

    def _inner_roles(self) -> Roles:
        return {f"field{i}": ROLE_OF_KEY[key] for i, key in enumerate(self.data_keys) if i}

    def __call__(self, /, *sample: Any, **options: Any) -> Any:
        if not sample or not kinds.is_tensor(sample[0]) or not options.keys() <= set(OPTIONS):
            return super().__call__(*sample, **options)
        if len(sample) != len(self.data_keys):
            raise ValueError(
                f"the recipe takes {list(self.data_keys)}, but got {len(sample)} inputs"
            )
        added = (None,) * (4 - sample[0].ndim)
        fields = {"image": sample[0][added]}
        for i, key in enumerate(self.data_keys[1:], 1):
            value = sample[i]
            if ROLE_OF_KEY[key] is not None and not isinstance(value, list):
                value = (
                    value[(None,) * ((4 if key in ("image", "mask") else 3) - value.ndim)]
                    if added
                    else value
                )
            if key == "mask" and kinds.is_tensor(value) and value.ndim == 3:
                value = value[:, None]
            fields[f"field{i}"] = _each(value, key, 1)
        moved = run(self._inner, (fields,), options)
        results = [
            _each(moved[name], key, -1) for name, key in zip(fields, self.data_keys, strict=True)
        ]
        if self.keepdim and added:
            results = [
                result[(0,) * (result.ndim - given.ndim)] if kinds.is_tensor(given) else result
                for result, given in zip(results, sample, strict=True)
            ]
        return results if len(results) > 1 else results[0]


def _each(value: Any, key: str, sign: int) -> Any:
    if ROLE_OF_KEY[key] != "boxes":
        return value
    return (
        [_on_edges(x, key, sign) for x in value]
        if isinstance(value, list)
        else _on_edges(value, key, sign)
    )
