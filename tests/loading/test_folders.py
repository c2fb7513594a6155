"""What the folder sources list, refuse and leave out."""

import hashlib
import logging
import os

import av
import numpy as np
import pytest
from PIL import Image

import augfuse as af
from augfuse.sources import FrameSequences, ImageFolder, NumpyFiles, VideoClips
from loading.data import column, encode, numbered, write_video

PNG = encode(numbered(0))


def make(root, *names):
    """`a/1.png` makes a file, `a/` a folder, and `a -> b` a link to a path under the root."""
    for entry in names:
        name, _, target = entry.partition(" -> ")
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            (root / name).symlink_to(root / target)
        elif name.endswith("/"):
            (root / name).mkdir()
        else:
            (root / name).write_bytes(PNG)
    return root


def listed(root, **options):
    source = ImageFolder(root, **options)
    return [
        (os.path.relpath(source.name(i), root), source[i].get("label")) for i in range(len(source))
    ]


def test_every_suffix_that_pillow_writes_in_a_supported_format_loads(tmp_path):
    supported = {
        "JPEG",
        "MPO",
        "PNG",
        "TIFF",
        "WEBP",
        "GIF",
        "BMP",
        "DIB",
        "AVIF",
        "JPEG2000",
        "PPM",
    }
    suffixes = [x for x, name in Image.registered_extensions().items() if name in supported]
    for index, suffix in enumerate(suffixes):
        Image.new("RGB", (16, 12), (8 * index,) * 3).save(tmp_path / f"{index}{suffix.upper()}")
    (batch,) = af.Loader(ImageFolder(tmp_path), 99, framework="numpy")
    assert np.rint(batch["image"].mean((1, 2, 3)) / 8).tolist() == list(range(len(suffixes)))


def test_an_ordinary_folder_is_quiet_and_keeps_its_fingerprint(tmp_path, caplog):
    names = ["a/10.png", "a/9.png", "a/z.png", "a/b-c/1.png", "a/b/c/1.png", "b/1.png"]
    make(tmp_path, *names, "a/notes.txt", "README")
    assert listed(tmp_path) == list(zip(names, [0] * 5 + [1], strict=True)) and not caplog.text
    # Caches are found by this digest.
    digest = hashlib.sha256(repr(("ImageFolder", 6, [0] * 5 + [1])).encode())
    for path in (str(tmp_path / name) for name in names):
        status = os.stat(path)
        digest.update(
            repr((path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))).encode()
        )
    assert ImageFolder(tmp_path).fingerprint() == digest.hexdigest()


def test_classes_set_the_labels(tmp_path, caplog):
    make(tmp_path, "fox/1.png", "cat/1.png", "dog/", "elk -> gone", "thumbs/1.png")
    classes = ["fox", "ant", "dog", "elk", "cat"]
    assert listed(tmp_path, classes=classes) == [("fox/1.png", 0), ("cat/1.png", 4)]
    assert "not in classes (1): thumbs" in caplog.text and "dangling" in caplog.text
    assert ImageFolder(tmp_path, classes=tuple(classes)).classes == classes
    assert FrameSequences(tmp_path, 1, classes=classes)[0]["label"] == 4
    for wrong, message in (
        ("fox", "a list of folder names"),
        ({"fox", "cat"}, "a list of folder names"),
        ([0, 1], "a list of folder names"),
        (["fox", "fox"], "more than once: fox"),
        (["ant", "dog"], "no files in any of the classes"),
    ):
        with pytest.raises(ValueError, match=message):
            ImageFolder(tmp_path, classes=wrong)


def test_classes_of_arrays_and_videos(tmp_path):
    video = write_video(tmp_path / "run" / "1.mp4", "libx264", 2)
    np.save(tmp_path / "run" / "1.npy", numbered(0))
    assert NumpyFiles(tmp_path, classes=["jump", "run"])[0]["label"] == 1
    assert VideoClips(tmp_path, 2, classes=["jump", "run"])[0]["label"] == 1
    with pytest.raises(ValueError, match="a list takes labels"):
        VideoClips([video], 2, classes=["run"])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["ant/"], "empty.*: ant.*classes="),
        (["ant/notes.txt", "ant/.1.png"], "empty.*: ant"),
        (["ant -> cat"], "link to other.*: ant"),
        (["ant -> gone"], "lead nowhere.*: ant.*classes="),
        (["ant -> ant"], "lead nowhere.*: ant"),
        (["1.png", "2.png"], "2 files outside any class.*1.png.*only 1 inside.*cat"),
    ],
)
def test_a_folder_that_would_mislabel_is_refused(tmp_path, entries, message):
    with pytest.raises(ValueError, match=message):
        ImageFolder(make(tmp_path, "cat/1.png", *entries))


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("loose.png", "no class folder (1): loose.png"),
        ("cat/2.HEIC", "not supported (1)"),
        ("cat/more -> gone", "dangling links (1)"),
    ],
)
def test_what_is_left_out_gets_a_warning(tmp_path, entry, message, caplog):
    assert listed(make(tmp_path, "cat/1.png", entry)) == [("cat/1.png", 0)]
    assert message in caplog.text


def test_a_flat_folder_may_hold_folders_of_other_things(tmp_path, caplog):
    make(tmp_path, "10.png", "9.png", "labels/9.txt")
    assert listed(tmp_path) == [("9.png", None), ("10.png", None)] and not caplog.text


@pytest.mark.parametrize(
    "links",
    [
        ["a/to_b -> b"],
        ["a/to_b -> b", "b/to_a -> a"],
        ["a/again -> a/deep"],
        ["a/root -> ."],
        ["a/above -> .."],
        ["a/0.png -> b/1.png"],
        ["a/0.png -> a/deep/1.png", "b/0.png -> a/0.png"],
        ["self -> ."],
    ],
)
def test_nothing_is_read_twice_through_links(tmp_path, links, caplog):
    root = make(tmp_path / "root", "a/deep/1.png", "b/1.png", *links)
    make(tmp_path, "beside.png")
    assert listed(root) == [("a/deep/1.png", 0), ("b/1.png", 1)]
    assert "links to what is read anyway" in caplog.text


def test_links_to_elsewhere_are_followed_once(tmp_path):
    make(tmp_path, "store/x/1.png", "store/y/1.png", "store/2.png", "store/x/back -> root")
    make(tmp_path, "root/a/1 -> store/y", "root/a/2 -> store/y", "root/a/x -> store/x")
    make(
        tmp_path, "root/b -> store/x", "root/c/1.png -> store/2.png", "root/c/2.png -> store/2.png"
    )
    assert listed(tmp_path / "root") == [("a/1/1.png", 0), ("b/1.png", 1), ("c/1.png", 2)]


def test_loose_files_that_classes_link_to_are_not_lost(tmp_path, caplog):
    make(tmp_path, "1.png", "2.png", "a/1.png -> 1.png", "b/2.png -> 2.png")
    assert listed(tmp_path) == [("a/1.png", 0), ("b/2.png", 1)] and not caplog.text


def test_a_dangling_image_is_a_bad_sample(tmp_path):
    source = ImageFolder(make(tmp_path, "a/1.png", "a/2.png -> gone", "a/3.png -> gone"))
    loader = af.Loader(source, on_error="skip")
    assert column(loader) == [0] and list(loader.skipped) == [1, 2]


def test_a_frame_held_by_a_link_is_kept(tmp_path):
    assert len(FrameSequences(make(tmp_path, "a/1.png", "a/2.png -> a/1.png"), 2)) == 1


def test_clip_sources_say_what_they_leave_out(tmp_path, caplog):
    caplog.set_level(logging.INFO, "augfuse")
    for name, frames in (("long", 7), ("short", 2)):
        make(tmp_path, *(f"a/{name}/{i}.png" for i in range(frames)))
        write_video(tmp_path / "a" / f"{name}.mkv", "libx264", frames)
    for source, short in ((FrameSequences, "a/short"), (VideoClips, "a/short.mkv")):
        caplog.clear()
        assert len(source(tmp_path, 3)) == 2
        warning, note = caplog.records
        assert warning.levelname == "WARNING" and warning.message.endswith(short)
        assert "under 3 frames" in warning.message and "(1)" in note.message


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mp4", "libx264", {"movflags": "faststart"}),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("mkv", "libx264", {}),
        ("webm", "libvpx-vp9", {}),
        ("avi", "mjpeg", {}),
        ("avi", "mpeg4", {}),
        ("flv", "libx264", {}),
        ("wmv", "wmv2", {}),
    ],
)
def test_a_truncated_video_is_one_bad_sample(tmp_path, suffix, codec, options):
    whole = write_video(tmp_path / f"1.{suffix}", codec, 30, **options).read_bytes()
    (tmp_path / f"2.{suffix}").write_bytes(whole[: len(whole) * 4 // 5])
    loader = af.Loader(VideoClips(tmp_path, 10), 2, on_error="skip")
    assert column(loader) == [0, 1, 2]
    assert list(loader.skipped) == [3] and "truncated" in loader.skipped[3]


@pytest.mark.parametrize(
    ("suffix", "codec", "options"),
    [
        ("mkv", "libx264", {"live": "1"}),
        ("ts", "libx264", {}),
        ("m2ts", "libx264", {}),
        ("mpg", "mpeg2video", {}),
        ("ogv", "libvpx", {}),
        ("mp4", "libx264", {}),
    ],
)
def test_a_whole_video_is_not_called_truncated(tmp_path, suffix, codec, options, caplog):
    path = write_video(tmp_path / f"1.{suffix}", codec, 30, **options)
    if suffix == "mp4":
        path.write_bytes(path.read_bytes() + b"junk after the end")
    (batch,) = af.Loader(VideoClips(tmp_path, 10), 9, framework="numpy")
    assert np.rint(batch["image"].mean((2, 3, 4)) / 8).ravel().tolist() == list(range(30))
    assert not caplog.text


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("ts", "libx264"), ("m2ts", "libx264"), ("mpg", "mpeg2video"), ("ogv", "libvpx")],
)
def test_a_stream_that_was_cut_off_keeps_its_whole_frames(tmp_path, suffix, codec, caplog):
    path = write_video(tmp_path / f"1.{suffix}", codec, 30)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    loader = af.Loader(VideoClips(path, 1), 99, on_error="skip", framework="numpy")
    (batch,) = loader
    shown = np.rint(batch["image"][batch["valid"]].mean((1, 2, 3, 4)) / 8).tolist()
    assert len(shown) > 9 and shown == list(range(len(shown))) and "cut off" in caplog.text
    assert loader.skipped and all("truncated" in cause for cause in loader.skipped.values())


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_clips_that_build_on_a_damaged_frame_are_bad(codec, tmp_path, rng):
    path, picture = tmp_path / "1.ts", rng.integers(256, size=(96, 96, 3), dtype=np.uint8)
    with av.open(str(path), "w") as container:
        options = {"g": "10", "bf": "0", "sc_threshold": "1000000000" if "mpeg" in codec else "0"}
        stream = container.add_stream(codec, 25, options, width=96, height=96)
        for shift in range(30):
            frame = av.VideoFrame.from_ndarray(np.roll(picture, shift, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with av.open(str(path)) as container:
        lost = [packet.pos for packet in container.demux()][10] + 3 * 188
    whole = path.read_bytes()
    path.write_bytes(whole[:lost] + whole[lost + 5 * 188 :])  # as a network drops packets
    loader = af.Loader(VideoClips(path, 5), 2, on_error="skip")
    assert column(loader) == [0, 1, 4, 5] and "damaged" in loader.skipped[3]
