import pytest


@pytest.fixture
def folder(tmp_path):
    """23 images in 3 classes, each of which shows its id."""
    from loading.data import image_folder  # which needs Pillow, as collecting must not

    return image_folder(tmp_path / "images", 23)
