import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import Subset

import augfuse as af
from augfuse.loader import BadSample
from augfuse.loader.cache import store
from augfuse.sources import ImageFolder, VideoClips
from loading.data import assert_same_batches, column, encode, image_folder, numbered, write_video
from loading.test_datasets import Annotated

RECIPES = [
    [af.Resize((9, 11)), af.standard_recipe(), af.Normalize(0.5, 0.2)],
    [af.Resize(10), af.CenterCrop(8), af.RandomHorizontalFlip(), af.RandomGamma((0.5, 2))],
    [af.RandomResizedCrop(7)],
]


class Counted(ImageFolder):
    reads = 0

    def __getitem__(self, index):
        self.reads += 1
        return super().__getitem__(index)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize("steps", RECIPES)
@pytest.mark.parametrize("annotated", [False, True])
def test_batches_equal_the_uncached_ones(folder, cache, steps, annotated):
    source, key = (Annotated(), "a") if annotated else (ImageFolder(folder), None)
    plain = af.Loader(source, 4, steps, shuffle=True)
    expected = [*plain, *plain]
    for _ in ("building", "reading"):
        cached = af.Loader(source, 4, steps, shuffle=True, cache=cache, cache_key=key)
        assert_same_batches([*cached, *cached], expected)


def test_video(tmp_path, cache):
    source = VideoClips(write_video(tmp_path / "a.mp4", "libx264", 12), 3)
    assert_same_batches(
        af.Loader(source, 3, RECIPES[0], cache=cache), af.Loader(source, 3, RECIPES[0])
    )


def test_decodes_once_after_the_resize_and_states_the_size_first(tmp_path, cache, capsys):
    folder = image_folder(tmp_path / "many", 200)
    list(af.Loader(Counted(folder), 4, RECIPES[0], cache=cache))
    printed = capsys.readouterr().err
    assert printed.startswith("augfuse: caching 200 samples, about 64.2kB") and "200/200" in printed
    assert np.load(next(cache.glob("*/0.values.npy"))).shape == (200 * 9 * 11 * 3,)
    source = Counted(folder)
    loader = af.Loader(source, 7, RECIPES[0][:1], cache=cache, seed=1)
    assert column(loader) == column(loader) == list(range(200))
    assert source.reads == 33  # to see that the cache is of this source


def test_a_cache_that_the_disk_cannot_hold_is_refused_at_once(cache):
    class Endless:
        def __len__(self):
            return 10**12

        def __getitem__(self, index):
            return numbered(0)

    with pytest.raises(OSError, match=r"needs about 576TB, but .* is free"):
        next(iter(af.Loader(Endless(), cache=cache, cache_key="a")))


def test_a_changed_source_or_setting_is_never_served_stale(folder, cache):
    def first_image(**options):
        return next(iter(af.Loader(ImageFolder(folder), cache=cache, **options)))["image"][0]

    assert first_image()[0, 0, 0] == 0
    path = folder / "class0" / "000.png"
    status = path.stat()
    path.write_bytes(encode(numbered(99)).ljust(status.st_size, b"\0"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert first_image()[0, 0, 0] == 99
    assert first_image(dtype="uint16")[0, 0, 0] == 99 * 257
    assert first_image(channels=1).shape == (1, 12, 16)
    assert first_image(recipe=af.Resize(6)).shape == (3, 6, 8)
    with pytest.raises(ValueError, match="pass a cache_key"):
        af.Loader(Annotated(), cache=cache)


@pytest.mark.parametrize("name", ["manifest.json", "0.values.npy", "0.shapes.npy", "1.values.npy"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda path: path.write_bytes(path.read_bytes().replace(b"}", b"[", 1)),
        lambda path: os.truncate(path, path.stat().st_size - 9),
    ],
)
def test_a_damaged_cache_is_rebuilt_and_other_files_are_left(folder, cache, name, damage):
    expected = list(af.Loader(ImageFolder(folder), 4, cache=cache))
    (own,) = cache.iterdir()
    strangers = [cache / "manifest.json", own / "notes.txt"]
    for path in strangers:
        path.write_text("mine")
    damage(own / name)
    assert_same_batches(af.Loader(ImageFolder(folder), 4, cache=cache), expected)
    assert [path.read_text() for path in strangers] == ["mine", "mine"]


def builder(folder, cache, prelude=""):
    script = f"""
import os, resource, signal, augfuse as af
class Source(af.sources.ImageFolder):
    def __getitem__(self, index):
        {prelude or "pass"}
        return super().__getitem__(index)
loader = af.Loader(Source({str(folder)!r}), 50, cache={str(cache)!r}, framework="numpy")
print(sum(batch["image"][:, 0, 0, 0].sum() for batch in loader))
"""
    return subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_survives_a_kill_a_full_disk_and_ranks_building_together(tmp_path, cache):
    folder = image_folder(tmp_path / "many", 250)
    killed = builder(folder, cache, "index == 245 and os.kill(os.getpid(), signal.SIGKILL)")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL and list(cache.glob("*/*.partial"))
    full = builder(folder, cache, "resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))")
    assert "could not be written: File too large" in full.communicate()[1]
    assert [path.name for path in cache.glob("*/*")] == ["lock"]
    outputs = [rank.communicate() for rank in [builder(folder, cache) for _ in range(3)]]
    assert [int(printed) for printed, _ in outputs] == [sum(range(250))] * 3
    assert sum("caching" in progress for _, progress in outputs) == 1


def test_bad_files_stay_bad(folder, cache):
    (folder / "class1" / "013.png").write_bytes(b"")
    with pytest.raises(BadSample, match=r"013\.png"):
        next(iter(af.Loader(ImageFolder(folder), 4, cache=cache)))
    skipping = [
        af.Loader(ImageFolder(folder), 4, RECIPES[0], on_error="skip", cache=c)
        for c in (cache, None)
    ]
    assert_same_batches(*skipping)
    with pytest.raises(BadSample, match=r"013\.png: it is not an image"):
        column(af.Loader(ImageFolder(folder), 4, RECIPES[0], cache=cache))


def test_a_cache_of_format_1_opens_whole(cache):
    """The files are written here as docs/loader.md describes them, under the name they then had."""
    fingerprint = "2c500fba16e4c39af530a48e9e1fce159833ff4b41b7462c79d31fc05df14e74"
    own = cache / f"augfuse-{fingerprint[:24]}"
    own.mkdir(parents=True)
    columns = {
        "image": (np.arange(12, dtype=np.uint8), [[1, 2, 3], [0, 0, 0], [1, 2, 3]]),
        "label": (np.array([5, 6]), np.zeros((3, 0))),
        "path": (np.frombuffer(b"abc", np.uint8), [[1], [0], [2]]),
    }
    for number, (values, shapes) in enumerate(columns.values()):
        np.save(own / f"{number}.values.npy", values)
        np.save(own / f"{number}.shapes.npy", np.array(shapes, np.int64))
    fields = [
        {"name": name, "dtype": values.dtype.name, "text": name == "path"}
        for name, (values, _) in columns.items()
    ]
    manifest = {
        "format": "augfuse-cache",
        "version": 1,
        "fingerprint": fingerprint,
        "samples": 3,
        "fields": fields,
        "failures": {"1": ["b: bad", False]},
    }
    (own / "manifest.json").write_text(json.dumps(manifest))

    loader = af.Loader(
        [None] * 3,
        3,
        af.Resize((1, 2)),
        cache=cache,
        cache_key="k",
        on_error="skip",
        framework="numpy",
    )
    (batch,) = loader
    assert batch["image"][::2].ravel().tolist() == list(range(12)) and loader.skipped == {
        1: "b: bad"
    }
    assert (batch["label"][::2].tolist(), batch["path"][::2]) == ([5, 6], ["a", "bc"])
    (own / "manifest.json").write_text(json.dumps(manifest | {"version": 2}))
    with pytest.raises(RuntimeError, match="newer augfuse"):
        store.Store.open(own, fingerprint)


def test_a_read_that_failed_once_is_tried_again(cache):
    class Flaky(list):
        is_down = True

        def __getitem__(self, index):
            if index == 2 and self.is_down:
                raise TimeoutError("the drive is away")
            return super().__getitem__(index)

    source, options = Flaky(map(numbered, range(4))), {"cache": cache, "cache_key": "a"}
    assert column(af.Loader(source, 2, on_error="skip", **options)) == [0, 1, 3]
    source.is_down = False
    assert column(af.Loader(source, 2, **options)) == [0, 1, 2, 3]


class Part(ImageFolder):
    def __init__(self, root, first):
        super().__init__(root)
        self.first = first

    def __getitem__(self, index):
        return super().__getitem__((self.first + index) % 23)


ITEMS = [(numbered(i), i % 2) for i in range(200)]


@pytest.mark.parametrize("steps", [[], RECIPES[0]])
def test_other_data_under_one_key_is_never_served(folder, cache, steps):
    nearly_all = [*range(100)]
    for key, first, second in (
        ("images", ITEMS[:40], ITEMS[40:80]),
        ("labels", ITEMS[:9], [(image, 5) for image, _ in ITEMS[:9]]),
        ("folds", Subset(ITEMS, nearly_all), Subset(ITEMS, [0, 150, *nearly_all[2:]])),
        ("fields", ITEMS[:9], [(*item, 3) for item in ITEMS[:9]]),
        (None, Part(folder, 0), Part(folder, 9)),
    ):
        expected = list(af.Loader(first, 50, steps, cache=cache, cache_key=key))
        with pytest.raises(ValueError, match=r"is of other data: .* a cache_key of its own"):
            list(af.Loader(second, 50, steps, cache=cache, cache_key=key))
        assert_same_batches(af.Loader(first, 50, steps, cache=cache, cache_key=key), expected)


class Jittered(list):
    def __init__(self, items, jitter):
        super().__init__(items)
        self.jitter = jitter

    def __getitem__(self, index):
        image, label = super().__getitem__(index)
        return self.jitter(image), label


def mirror_at_random(image):
    return image[:, ::-1] if np.random.rand() < 0.5 else image


def add_noise(image):
    return image + np.random.default_rng().integers(0, 9, image.shape, np.uint8)


@pytest.mark.parametrize("jitter", [mirror_at_random, add_noise])
def test_a_datasets_own_randomness_is_no_mismatch_and_hides_none(cache, jitter):
    def load(items):
        return list(af.Loader(Jittered(items, jitter), 50, cache=cache, cache_key="a"))

    assert_same_batches(load(ITEMS[:70]), load(ITEMS[:70]))
    with pytest.raises(ValueError, match="the label of sample 0 is not"):
        load([(image, 7) for image, _ in ITEMS[:70]])
    if jitter is mirror_at_random:
        with pytest.raises(ValueError, match="the image of sample 0 is not"):
            load(ITEMS[100:170])


def test_a_released_cache_keeps_its_files_and_gets_corrections(folder, cache):
    Image.fromarray(numbered(13)).convert("LA").save(folder / "class1" / "013.png", "TIFF")
    expected = list(af.Loader(ImageFolder(folder), 4, cache=cache))
    # As release 0.1.0 wrote it: without notes, and with that file misread.
    (own,) = cache.iterdir()
    manifest = json.loads((own / "manifest.json").read_text())
    del manifest["notes"]
    (own / "manifest.json").write_text(json.dumps(manifest))
    pixels = np.load(own / "0.values.npy").reshape(23, -1)
    pixels[13] = 77
    np.save(own / "0.values.npy", pixels.ravel())
    before = {path: path.read_bytes() for path in own.iterdir()}
    for _ in ("correcting", "reading"):
        assert_same_batches(af.Loader(ImageFolder(folder), 4, cache=cache), expected)
    assert {path: path.read_bytes() for path in before} == before
    assert json.loads((own / "corrections/manifest.json").read_text())["notes"]["ids"] == [13]


def test_a_banner_is_cached_at_its_own_size(cache):
    items = [encode(numbered(1, (10, 2000))), encode(numbered(2))]
    steps = [af.Resize(256), af.CenterCrop(224)]
    assert_same_batches(
        af.Loader(items, 2, steps, cache=cache, cache_key="a"), af.Loader(items, 2, steps)
    )
