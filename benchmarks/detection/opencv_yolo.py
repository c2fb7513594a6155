"""YOLO's published recipe in OpenCV and NumPy, as fast as we can make it there.

The canvas is reused, the zoom, crop and flip are one warp, one table changes all of HSV, the floats
go straight into their batch, and masks are drawn after the geometry for the objects that stay.
"""

from collections import deque
from typing import Any

import cv2
import numpy as np

from benchmarks.detection.scenes import Scene

SIDE, GREY, POOL, GAINS = 640, 114, 128, np.array([0.015, 0.7, 0.4])
LEVELS = np.arange(256, dtype=np.float32)
FRACTION_BITS = 4


def scaled(scene: Scene) -> Scene:
    height, width = scene["image"].shape[:2]
    factor = SIDE / max(height, width)
    if factor == 1:
        return scene
    return scene | {
        "image": cv2.resize(scene["image"], (round(width * factor), round(height * factor))),
        "boxes": scene["boxes"] * factor,
        "polygons": [ring * factor for ring in scene["polygons"]],
    }


class Yolo:
    """For one thread."""

    def __init__(self, has_masks: bool, seed: int = 0) -> None:
        self._has_masks, self.rng = has_masks, np.random.default_rng(seed)
        self._canvas = np.empty((2 * SIDE, 2 * SIDE, 3), np.uint8)
        self._warped, self._hsv = np.empty((2, SIDE, SIDE, 3), np.uint8)
        self._recent: deque[Scene] = deque(maxlen=POOL)
        self._batches: deque[Any] = deque()

    def _lay_out(self, scenes: list[Scene]) -> list[tuple[int, int]]:
        """Returns where each image's corner lies."""
        x, y = self.rng.integers(SIDE // 2, 3 * SIDE // 2, 2).tolist()
        self._canvas.fill(GREY)
        corners = []
        for quarter, scene in enumerate(scenes):
            height, width = scene["image"].shape[:2]
            left, top = x if quarter % 2 else x - width, y if quarter // 2 else y - height
            seen = scene["image"][max(-top, 0) : 2 * SIDE - top, max(-left, 0) : 2 * SIDE - left]
            self._canvas[max(top, 0) :, max(left, 0) :][: len(seen), : seen.shape[1]] = seen
            corners.append((left, top))
        return corners

    def _change_colours(self, out: Any) -> None:
        hue, saturation, value = self.rng.uniform(-1, 1, 3) * GAINS
        table = np.stack(
            [(LEVELS + 180 * hue) % 180, LEVELS * (1 + saturation), LEVELS * (1 + value)], -1
        )
        cv2.cvtColor(self._warped, cv2.COLOR_RGB2HSV, self._hsv)
        cv2.LUT(self._hsv, table.clip(0, 255).astype(np.uint8)[None], self._hsv)
        cv2.cvtColor(self._hsv, cv2.COLOR_HSV2RGB, self._warped)
        np.multiply(self._warped, np.float32(1 / 255), out)

    def __call__(self, scenes: list[Scene], out: Any) -> Scene:
        """Fills `out`, of HWC floats, from four scenes at the mosaic's scale."""
        corners = self._lay_out(scenes)
        zoom, flips = self.rng.uniform(0.5, 1.5), self.rng.random() < 0.5
        scale = np.array([-zoom if flips else zoom, zoom])
        shift = SIDE * (0.5 + self.rng.uniform(-0.1, 0.1, 2)) - scale * SIDE
        matrix = np.c_[np.diag(scale), shift + (scale - 1) / 2]
        cv2.warpAffine(self._canvas, matrix, (SIDE, SIDE), self._warped, borderValue=(GREY,) * 3)
        self._change_colours(out)

        offsets = np.repeat(corners, [len(scene["boxes"]) for scene in scenes], 0) * scale + shift
        boxes = np.concatenate([scene["boxes"] for scene in scenes]).reshape(-1, 2, 2)
        boxes = np.sort(boxes * scale + offsets[:, None], 1)
        seen = boxes.clip(0, SIDE)
        sides, whole = seen[:, 1] - seen[:, 0], boxes[:, 1] - boxes[:, 0]
        kept = np.flatnonzero((sides.min(1) >= 2) & (sides.prod(1) >= 0.1 * whole.prod(1)))
        result = {
            "boxes": seen[kept].reshape(-1, 4).astype(np.float32),
            "box_labels": np.concatenate([scene["box_labels"] for scene in scenes])[kept],
        }
        if self._has_masks:
            rings = [ring for scene in scenes for ring in scene["polygons"]]
            result["masks"] = np.zeros((len(kept), SIDE, SIDE), np.uint8)
            for mask, row in zip(result["masks"], kept, strict=True):
                ring = (rings[row] * scale + (offsets[row] - 0.5)) * 2**FRACTION_BITS
                cv2.fillPoly(mask, [ring.astype(np.int32)], 1, shift=FRACTION_BITS)
        return result

    def new_batch(self, count: int) -> Any:
        """One of three that take turns, which spares it the clearing of fresh pages."""
        if len(self._batches) < 3:
            self._batches.appendleft(np.empty((count, SIDE, SIDE, 3), np.float32))
        self._batches.rotate(-1)
        return self._batches[-1]

    def on_batch(self, batch: list[Scene]) -> tuple[Any, list[Scene]]:
        """Each scene's partners are from the batch."""
        images, batch = self.new_batch(len(batch)), list(map(scaled, batch))
        partners = self.rng.integers(len(batch), size=(len(batch), 3))
        return images, [
            self([batch[row], *(batch[other] for other in others)], images[row])
            for row, others in enumerate(partners)
        ]

    def with_recent(self, scene: Scene, out: Any) -> Scene:
        """Its partners are among the last that it was given. An image may be a file's path."""
        if isinstance(scene["image"], str):
            scene = scene | {"image": cv2.imread(scene["image"], cv2.IMREAD_COLOR_RGB)}
        self._recent.append(scaled(scene))
        partners = self.rng.integers(len(self._recent), size=3)
        return self([self._recent[-1], *(self._recent[index] for index in partners)], out)
