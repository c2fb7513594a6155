import pytest

from loading import fuzz_parsers


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_load_or_raise_value_error(rng):
    for run in range(4000):
        fuzz_parsers.feed(rng.bytes(1 + 4 * (1 + run % 3)))
    assert all(path.read_bytes() == good for path, good, _ in fuzz_parsers.formats())
