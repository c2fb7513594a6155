"""The DALI pipeline: external sources, a decoder and the recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types

from augfuse.loader.order import Rows
from augfuse.loader.samples import Format, Sample
from augfuse.transforms import Compose, Normalize
from augfuse.transforms.labels import SPATIAL

DALI_TYPES = {"uint8": types.UINT8, "uint16": types.UINT16}


@dataclass(frozen=True)
class Graph:
    format: Format
    recipe: Compose
    channels: int
    fills_cache: bool = False  # labels are then stored as they are, beside the size they belong to

    def _spatial(self) -> list[str]:
        return [name for name in SPATIAL if name in self.format.fields and not self.fills_cache]

    def feeds(self, rows: Rows, samples: list[Sample], epoch: int) -> dict[str, Any]:
        """One batch for each external source. The pipeline reads these arrays in place."""
        feeds: dict[str, Any] = {
            "ids": np.ascontiguousarray(rows.ids),
            "epoch": np.full(len(rows), epoch, np.int64),
            "view": np.ascontiguousarray(rows.views),
        }
        images = [sample.image for sample in samples]
        if self.format.kind in ("pixels", "clip"):
            feeds["pixels"] = images
        elif self.format.kind == "video":
            feeds["video"] = [np.frombuffer(data, np.uint8) for data, _ in images]
            feeds["frames"] = [np.array(frames, np.int32) for _, frames in images]
        else:
            feeds.update(self._file_feeds(samples))
        for name in self._spatial():
            feeds[name] = [sample.fields[name] for sample in samples]
        if self.format.is_resized and self._spatial():
            # Labels need only the shape of the image that they belong to; it is never read.
            feeds["blank"] = [
                np.empty((*s.labelled_size, 1), self.format.dtype)
                for s in samples
                if s.labelled_size
            ]
        return feeds

    def _file_feeds(self, samples: list[Sample]) -> dict[str, Any]:
        """Each row has files for DALI or the pixels that a library decoded, and an empty other."""
        no_file = np.empty(0, np.uint8)
        no_pixels = np.empty((0,) * (3 + self.format.is_video), self.format.dtype)
        feeds: dict[str, Any] = {
            "is_decoded": np.array([sample.is_decoded for sample in samples]),
            "pixels": [sample.image if sample.is_decoded else no_pixels for sample in samples],
        }
        for frame in range(self.format.frames):
            feeds[f"encoded{frame}"] = [
                no_file if sample.is_decoded else np.frombuffer(sample.image[frame], np.uint8)
                for sample in samples
            ]
        return feeds

    def _decode(self, nodes: dict[str, Any], on_gpu: bool) -> Any:
        if self.format.kind in ("pixels", "clip"):
            return nodes["pixels"].gpu() if on_gpu else nodes["pixels"]
        device, dtype = "mixed" if on_gpu else "cpu", self.format.dtype
        if self.format.kind == "video":
            clips = fn.decoders.video(nodes["video"], frames=nodes["frames"], device=device)
            return clips if dtype == "uint8" else Normalize(0, 1, dtype=dtype)(clips)

        # These are the operators behind DALI's `if`. They pass samples on without a copy.
        split = partial(fn._conditional.split, predicate=nodes["is_decoded"])
        merge = partial(fn._conditional.merge, predicate=nodes["is_decoded"])
        frames = [
            fn.decoders.image(
                split(nodes[f"encoded{frame}"])[1],
                device=device,
                output_type=types.GRAY if self.channels == 1 else types.RGB,
                dtype=DALI_TYPES.get(dtype, types.UINT16),
            )
            for frame in range(self.format.frames)
        ]
        images = fn.stack(*frames, axis_name="F") if self.format.is_video else frames[0]
        if dtype not in DALI_TYPES:
            who = {key: split(nodes[key])[1] for key in ("ids", "epoch", "view")}
            images = Normalize(0, 1, dtype=dtype)(images, **who)
        pixels = split(nodes["pixels"])[0]
        return merge(pixels.gpu() if on_gpu else pixels, images)

    def build(
        self,
        names: list[str],
        source: Callable[[], list[Any]],
        batch_size: int,
        threads: int,
        gpu: int | None,
    ) -> tuple[Pipeline, dict[str, Any]]:
        """Also returns, for each key of a batch, the number of its output or a list of them."""
        image_layout = "FHWC" if self.format.is_video else "HWC"
        with Pipeline(batch_size, threads, device_id=gpu, seed=0) as pipeline:
            layouts = [image_layout if name in ("pixels", "blank") else "" for name in names]
            sources = fn.external_source(
                source, num_outputs=len(names), layout=layouts, no_copy=True
            )
            nodes = dict(zip(names, sources, strict=True))
            images = self._decode(nodes, gpu is not None)
            who = {key: nodes[key] for key in ("ids", "epoch", "view")}
            results = {}
            if labels := {name: nodes[name] for name in self._spatial()}:
                if "mask" in labels and gpu is not None:
                    labels["mask"] = labels["mask"].gpu()
                results = self.recipe(nodes.get("blank", images), **labels, **who)
            results["image"] = self.recipe(images, **who)
            if self.fills_cache:
                results["decoded_shape"] = images.shape()

            outputs: list[Any] = []
            slots: dict[str, Any] = {}
            for key, value in results.items():
                is_list = isinstance(value, list)
                slots[key] = (
                    range(len(outputs), len(outputs) + len(value)) if is_list else len(outputs)
                )
                outputs += value if is_list else [value]
            pipeline.set_outputs(*outputs)
        return pipeline, slots
