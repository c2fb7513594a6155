import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from helpers import ROOT, noise, run_python
from loading import data

EXAMPLES = ROOT / "examples"
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
os.execvp(sys.argv[1], sys.argv[1:])
"""


def run(name, *arguments):
    return run_python(EXAMPLES / name, *arguments).splitlines()


def test_dali_pipeline(tmp_path):
    index = data.write_recordio(
        tmp_path / "a.rec", [(i, i, data.encode(data.numbered(i))) for i in range(9)]
    )
    assert run("dali_pipeline.py", tmp_path / "a.rec", index) == ["[8, 3, 112, 112] [8, 1]"]


def test_whole_and_tiles(folder):
    (folder / "list.csv").write_text("name,label\nclass0/001.png,7\n")
    assert run("whole_and_tiles.py", folder / "list.csv") == ["[1, 3, 224, 224] 4 [7]"]


def test_scans_with_masks(tmp_path):
    for kind, pixels in (
        ("scans", np.full((40, 50), 4095, np.uint16)),
        ("masks", np.eye(40, 50, dtype=np.uint8)),
    ):
        (tmp_path / kind).mkdir()
        for i in range(4):
            (tmp_path / kind / f"{i}.png").write_bytes(data.encode(pixels))
    printed = run("scans_with_masks.py", tmp_path / "scans", tmp_path / "masks")
    assert printed == ["[4, 1, 256, 256] 1.00 [4, 256, 256] [0, 1, 255]"]


def test_tiled_inference_leaves_no_seams(tmp_path):
    Image.new("L", (700, 600), 200).save(tmp_path / "scan.png")
    printed = run("tiled_inference.py", tmp_path / "scan.png", tmp_path / "edges.png")
    edges = np.asarray(Image.open(tmp_path / "edges.png"))
    assert printed == ["20 tiles gave [1, 600, 700]"]
    # Near the image's border all tiles have the least weight, and so count alike.
    assert edges[0].min() > 100 and edges[96:-96, 96:-96].max() < 20


def test_averaging_at_test_time_helps():
    lines = run("averaging_at_test_time.py", ROOT / "python/augfuse/photos/astronaut.jpg")
    alone, averaged = (float(line.split()[2].rstrip("%")) for line in lines)
    assert averaged > max(alone + 3, 90)


def test_letterboxed_boxes_come_back(tmp_path):
    (tmp_path / "a.png").write_bytes(data.encode(data.numbered(0, (90, 200))))
    objects = [{"bbox": [10.5, 20, 100, 50], "category_id": 90}]
    path = data.write_coco(tmp_path / "a.json", {"a.png": ((90, 200), objects)})
    (line,) = run("letterboxed_boxes.py", path, tmp_path)
    assert json.loads(line) == {"image_id": 0, **objects[0]}


def test_video_clips(tmp_path):
    data.write_video(tmp_path / "run" / "1.mp4", "libx264", 16)
    assert run("video_clips.py", tmp_path) == ["[2, 4, 3, 112, 112] ['run', 'run']"]


def test_training_lowers_the_loss(tmp_path, rng):
    for index in range(99):
        pixels = noise(rng, (40, 48, 3)) // 2
        pixels[..., index % 3] += 100
        (tmp_path / str(index % 3)).mkdir(exist_ok=True)
        (tmp_path / str(index % 3) / f"{index}.png").write_bytes(data.encode(pixels))
    launch = (
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    )
    printed = run_python(*launch, EXAMPLES / "train.py", tmp_path).splitlines()
    losses = [float(line.split()[-1]) for line in printed if line.startswith("epoch")]
    assert len(losses) == 8 and losses[-1] < losses[0] / 3


def test_our_policy_trains_as_well_as_torchvisions():
    lines = run("compare_training.py", "--seeds=1", "--epochs=12")
    accuracies = {line.split(":")[0]: float(line.split()[1]) for line in lines}
    assert accuracies["augfuse"] > 80 and abs(accuracies["augfuse"] - accuracies["torchvision"]) < 6


def test_a_detector_learns_from_mosaics():
    lines = run("train_detector.py", "--seeds=1", "--epochs=25")
    scores = [float(line.split("AP ")[1].split(",")[0]) for line in lines]
    assert len(scores) == 2 and min(scores) > 8


def test_ray_data(tmp_path):
    """Ray probes other hosts as it starts, so it gets a network that has only loopback."""
    pytest.importorskip("ray")
    alone = ["unshare", "--map-root-user", "--net", sys.executable, "-c", WITH_LOOPBACK]
    if subprocess.run([*alone, "true"], check=False).returncode:
        pytest.skip("this system allows no network namespace")
    data.image_folder(tmp_path, 70)
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    printed = subprocess.check_output(
        [*alone, sys.executable, ROOT / "examples/ray_data.py", tmp_path],
        env=os.environ | quiet,
        text=True,
        timeout=300,
    )
    assert "epoch 1: 70 images" in printed
