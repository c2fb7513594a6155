from collections.abc import Sequence
from typing import Any

from torch import nn

from augfuse.transforms import Step
from augfuse.transforms.base import Roles
from augfuse.transforms.compose import as_recipe


class Augment(nn.Module):
    """A recipe as a module. It takes what a recipe takes: an image with labels by keyword, one
    dict, or `(image, target)` as torchvision's transforms do.

    roles: how further fields follow the image, as for `Compose`.

    In `eval()` it skips the random steps, and `RandomResizedCrop` takes the central crop.
    """

    def __init__(self, recipe: Step | Sequence[Step], *, roles: Roles | None = None) -> None:
        super().__init__()
        self.recipe = as_recipe(recipe) if roles is None else as_recipe(recipe).changed(roles=roles)
        self._evaluation = self.recipe.for_evaluation()

    def forward(self, /, *sample: Any, **options: Any) -> Any:
        return (self.recipe if self.training else self._evaluation)(*sample, **options)

    def extra_repr(self) -> str:
        return "\n".join(map(repr, self.recipe.steps))
