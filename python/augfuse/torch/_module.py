from collections.abc import Mapping, Sequence
from typing import Any

from torch import nn

from augfuse.transforms import Step
from augfuse.transforms.compose import as_recipe


class Augment(nn.Module):
    """A recipe as a module, taking the same arguments or one dict of them.

    In `eval()` it skips the random steps, and `RandomResizedCrop` takes the central crop.
    """

    def __init__(self, recipe: Step | Sequence[Step]) -> None:
        super().__init__()
        self.recipe = as_recipe(recipe)
        self._evaluation = self.recipe.for_evaluation()

    def forward(self, image: Any, **options: Any) -> Any:
        recipe = self.recipe if self.training else self._evaluation
        if not isinstance(image, Mapping):
            return recipe(image, **options)
        labels = {key: image[key] for key in ("mask", "keypoints", "boxes") if key in image}
        result = recipe(image["image"], **labels, **options)
        return {**image, **(result if isinstance(result, dict) else {"image": result})}

    def extra_repr(self) -> str:
        return "\n".join(map(repr, self.recipe.steps))
