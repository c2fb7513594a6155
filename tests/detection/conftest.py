import pytest

from detection import callers


@pytest.fixture(params=callers.ALL)
def call(request):
    """Calls a recipe on lists of NumPy arrays through each front, and gives such lists back."""
    return request.param
