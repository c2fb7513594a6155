import numpy as np
import pytest
from PIL import Image

from augfuse.cli import main
from loading.data import encode, write_coco, write_tar
from loading.labelled import (
    LINES,
    members,
    palette_png,
    png,
    write,
    write_coco_set,
    write_pairs,
)


@pytest.mark.parametrize("kind", ["MaskFolder", "Coco", "Yolo", "WebDataset"])
def test_check_names_the_bad_sample_of_each_source(kind, tmp_path, capsys):
    pairs, coco = write_pairs(tmp_path), write_coco_set(tmp_path)
    write(pairs, {"masks/a.png": b"", "1.png": b""})
    write(pairs, {"y/images/a.png": png(), "y/images/b.png": png(), "y/labels/a.txt": "0 0"})
    write_tar(pairs / "a.tar", members(range(3)) | {"9.png": b"", "9.cls": b"1"})
    arguments, named = {
        "MaskFolder": ([pairs / "images", "--masks", pairs / "masks"], "masks/a.png"),
        "Coco": ([coco, "--with", "masks"], "1.png"),
        "Yolo": ([pairs / "y/images"], "a.txt, line 1"),
        "WebDataset": ([pairs / "a.tar"], "sample 9"),
    }[kind]
    assert main(["check", *map(str, arguments)]) == 1
    cause, summary = capsys.readouterr().out.splitlines()
    assert named in cause and summary.startswith(kind) and summary.endswith(" 1 bad")


def test_preview_draws_a_sources_labels_where_the_recipe_puts_them(tmp_path):
    write(tmp_path, {"0.png": encode(np.zeros((224, 224, 3), np.uint8))})
    write(tmp_path, {"flipping.py": "import augfuse\nflips = augfuse.RandomHorizontalFlip(1)"})
    square = [[10, 100, 50, 100, 50, 140, 10, 140]]
    objects = [{"bbox": [10, 20, 40, 40], "segmentation": square, "keypoints": [30, 200, 2]}]
    path = write_coco(tmp_path / "a.json", {"0.png": ((224, 224), objects)}, keypoints=["nose"])
    options = ["--recipe", f"{tmp_path}/flipping.py:flips", "--with", "masks", "keypoints"]
    assert main(["preview", str(path), *options, "--output", str(tmp_path / "a.png")]) == 0
    is_drawn = np.asarray(Image.open(tmp_path / "a.png"))[26:250].any(-1)
    for cell in (is_drawn[:, 6:230], is_drawn[:, 236:460][:, ::-1]):
        assert cell[20:60, 10].all() and cell[100:140, 10:50].all() and cell[200, 30]
        assert not cell[:, 51:].any() and not cell[25:55, 15:45].any()
    assert main(["preview", str(path), "--output", str(tmp_path / "0.png")]) == 1


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [
        ("data.yaml --split val", "Yolo"),
        ("val.txt", "Yolo"),
        ("labelled.txt", "FileList"),
        ("captioned/all", "ImageFolder"),
        ("images --masks masks --image-suffix _in --suffix _out --binary", "MaskFolder"),
    ],
)
def test_a_path_picks_its_source(arguments, kind, tmp_path, monkeypatch, capsys):
    files = {
        "images/a_in.png": png(),
        "labels/a_in.txt": LINES,
        "masks/a_out.png": palette_png(0),
        "data.yaml": "val: val.txt",
        "val.txt": "images/a_in.png",
        "labelled.txt": "3,images/a_in.png",
        "captioned/all/a.png": png(),
        "captioned/all/a.txt": "a ramp",
    }
    monkeypatch.chdir(write(tmp_path, files))
    assert main(["check", *arguments.split()]) == 0
    assert capsys.readouterr().out == f"{kind}: 1 samples, 0 bad\n"
