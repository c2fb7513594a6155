"""`convert`: the recipe that does what another library's transform does.

Each library has a table of its steps (`*_steps.py`) and a recipe that is called as its transforms
are (`like_*.py`). A transform is read through its attributes, so no library is imported for it.
"""

from typing import Any

from augfuse.converting import albumentations_steps, kornia_steps, processor_steps, vision_steps
from augfuse.converting.conversion import library_of
from augfuse.transforms import Compose, Step
from augfuse.transforms.compose import as_recipe

__all__ = ["convert"]


def convert(transform: Any, fallback: bool = False) -> Compose:
    """A recipe in place of a transform of torchvision, timm, Albumentations or Kornia, or of a
    Hugging Face image processor. It is called as that was, and returns the same types.

    It raises ValueError with a list of every step and argument that it cannot honour.

    fallback: run those steps as they are instead, inside a `Lambda`, seeded from the draw.
    """
    if isinstance(transform, Step):
        return as_recipe(transform)
    if not callable(transform):
        raise TypeError(f"convert takes a transform, not a {type(transform).__name__}")
    libraries = {library_of(kind) for kind in type(transform).__mro__}
    if "albumentations" in libraries:
        return albumentations_steps.FromAlbumentations(fallback).recipe(transform)
    if "transformers" in libraries:
        return processor_steps.recipe(transform)
    if "kornia" in libraries or kornia_steps.is_sequential(transform):
        return kornia_steps.FromKornia(fallback).recipe(transform)
    return vision_steps.FromTorchvision(fallback).recipe(transform)
