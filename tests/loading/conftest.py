import pytest

import fronts


class NeedsDali(pytest.Module):
    def collect(self):
        pytest.skip("the loader's tests need DALI with its built-in operators")


def pytest_pycollect_makemodule(module_path, parent):
    if not (fronts.HAS_DALI and hasattr(fronts.fn, "decoders")):
        return NeedsDali.from_parent(parent, path=module_path)
    return None


@pytest.fixture
def folder(tmp_path):
    """23 images in 3 classes, each of which shows its id."""
    from loading.data import image_folder  # which needs Pillow, as collecting must not

    return image_folder(tmp_path / "images", 23)
