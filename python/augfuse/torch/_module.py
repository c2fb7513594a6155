from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from augfuse.torch._recipe import as_table
from augfuse.transforms import Step
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.fronts import is_ragged
from augfuse.transforms.labels import ROW_COLUMNS, SPATIAL, moves_pixels, refuse_lookalikes


def _with_hidden_copy(rows: Any, visible: Any, name: str, group: int) -> Any:
    """The rows, then the same with the invisible ones outside the image.

    The copy's flags are then right whatever the recipe does, even if it permutes each `group`.
    """
    if is_ragged(rows):
        return [_with_hidden_copy(*pair, name, group) for pair in zip(rows, visible, strict=True)]
    table = as_table(rows, name)
    if table.numel() == 0:
        return table
    table = table if table.is_floating_point() else table.float()
    shown = torch.as_tensor(visible, device=table.device).bool()
    if shown.shape != table.shape[:-1]:
        raise ValueError(f"{name}_visible must have one flag for each row of {name}")
    if shown.shape[-1] % group:
        raise ValueError(f"keypoint_flip has {group} entries, which does not divide the keypoints")
    return torch.cat([table, table.where(shown[..., None], -1)], -2)


def _half(values: Tensor | list[Tensor], axis: int, index: int) -> Any:
    if isinstance(values, list):
        return [_half(value, axis, index) for value in values]
    rows = values.shape[axis] // 2
    return values.narrow(axis, index * rows, rows).contiguous()


class Augment(nn.Module):
    """A recipe as a module, taking the same arguments or one dict of them.

    In `eval()` it skips the random steps, and `RandomResizedCrop` takes the central crop.
    """

    def __init__(self, recipe: Step | Sequence[Step]) -> None:
        super().__init__()
        self.recipe = as_recipe(recipe)
        self._evaluation = self.recipe.for_evaluation()
        self._moves_pixels = moves_pixels(self.recipe)
        self._flip_group = len(self.recipe._options()["keypoint_flip"] or [0])

    def forward(self, image: Any, **options: Any) -> Any:
        recipe = self.recipe if self.training else self._evaluation
        if not isinstance(image, Mapping):
            return recipe(image, **options)
        if self._moves_pixels:
            refuse_lookalikes(image.keys())
        labels = {key: image[key] for key in SPATIAL if key in image}
        flagged = [key for key in ROW_COLUMNS if key in image and f"{key}_visible" in image]
        for key in flagged:
            group = self._flip_group if key == "keypoints" else 1
            labels[key] = _with_hidden_copy(image[key], image[f"{key}_visible"], key, group)
        result = recipe(image["image"], **labels, **options)
        for key in flagged:
            result[key] = _half(result[key], -2, 0)
            result[f"{key}_visible"] = _half(result[f"{key}_visible"], -1, 1)
        return {**image, **(result if isinstance(result, dict) else {"image": result})}

    def extra_repr(self) -> str:
        return "\n".join(map(repr, self.recipe.steps))
