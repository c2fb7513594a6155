import pytest

import fronts
from loading.data import image_folder

if not (fronts.HAS_DALI and hasattr(fronts.fn, "decoders")):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def folder(tmp_path):
    """23 images in 3 classes, each of which shows its id."""
    return image_folder(tmp_path / "images", 23)
