"""The DALI pipeline: external sources, a decoder and the recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types

from augfuse.dali import _recipe as front
from augfuse.fields import NativeFields
from augfuse.fields.search import ROW_ROLES
from augfuse.loader.images import Picture
from augfuse.loader.labels import Label, Slot
from augfuse.loader.order import Rows
from augfuse.loader.samples import Sample
from augfuse.loader.schema import ImageForm, Schema
from augfuse.transforms import Compose, Normalize

DALI_TYPES = {"uint8": types.UINT8, "uint16": types.UINT16}
WHO = ("ids", "epoch", "view")
Feeds = dict[Any, Any]  # a batch for each external source, by any key


def _image_feeds(form: ImageForm, pictures: list[Picture]) -> Feeds:
    if form.kind in ("pixels", "clip"):
        return {"pixels": [picture.image for picture in pictures]}
    if form.kind == "video":
        return {
            "video": [np.frombuffer(picture.image[0], np.uint8) for picture in pictures],
            "frames": [np.array(picture.image[1], np.int32) for picture in pictures],
        }
    # Each row has files for DALI or the pixels that a library decoded, and an empty other.
    no_file, no_pixels = np.empty(0, np.uint8), np.empty((0,) * (3 + form.is_clip), form.dtype)
    feeds: Feeds = {
        "is_decoded": np.array([picture.is_decoded for picture in pictures]),
        "pixels": [picture.image if picture.is_decoded else no_pixels for picture in pictures],
    }
    for frame in range(form.frames):
        feeds[frame] = [
            no_file if picture.is_decoded else np.frombuffer(picture.image[frame], np.uint8)
            for picture in pictures
        ]
    return feeds


def _decode(form: ImageForm, channels: int, nodes: Feeds, who: Feeds, on_gpu: bool) -> Any:
    if form.kind in ("pixels", "clip"):
        return nodes["pixels"].gpu() if on_gpu else nodes["pixels"]
    device, dtype = "mixed" if on_gpu else "cpu", form.dtype
    if form.kind == "video":
        clips = fn.decoders.video(nodes["video"], frames=nodes["frames"], device=device)
        return clips if dtype == "uint8" else Normalize(0, 1, dtype=dtype)(clips)

    # These are the operators behind DALI's `if`. They pass samples on without a copy.
    split = partial(fn._conditional.split, predicate=nodes["is_decoded"])
    merge = partial(fn._conditional.merge, predicate=nodes["is_decoded"])
    frames = [
        fn.decoders.image(
            split(nodes[frame])[1],
            device=device,
            output_type=types.GRAY if channels == 1 else types.RGB,
            dtype=DALI_TYPES.get(dtype, types.UINT16),
        )
        for frame in range(form.frames)
    ]
    images = fn.stack(*frames, axis_name="F") if form.is_clip else frames[0]
    if dtype not in DALI_TYPES:
        images = Normalize(0, 1, dtype=dtype)(images, **{key: split(who[key])[1] for key in WHO})
    pixels = split(nodes["pixels"])[0]
    return merge(pixels.gpu() if on_gpu else pixels, images)


@dataclass(frozen=True)
class Graph:
    schema: Schema
    recipe: Compose
    channels: int
    moves_labels: bool = True  # a cache stores them as they are
    is_resized: bool = False  # the images come from a cache, and the labels are for another size

    @property
    def _labels(self) -> dict[str, Label]:
        return self.schema.labels if self.moves_labels else {}

    @property
    def _main(self) -> ImageForm:
        return next(iter(self.schema.images.values()))

    def feeds(self, rows: Rows, samples: list[Sample], epoch: int) -> Feeds:
        """The pipeline reads these arrays in place."""
        feeds: Feeds = {
            "ids": np.ascontiguousarray(rows.ids),
            "epoch": np.full(len(rows), epoch, np.int64),
            "view": np.ascontiguousarray(rows.views),
        }
        for name, form in self.schema.images.items():
            own = _image_feeds(form, [sample.images[name] for sample in samples])
            feeds |= {(name, part): batch for part, batch in own.items()}
        for path, like in self._labels.items():
            labels = [sample.labels[path] for sample in samples]
            arrays = [label.array for label in labels]
            if like.was_stacked_first:
                arrays = [np.moveaxis(array, -1, -3) for array in arrays]
            if like.role in ROW_ROLES:  # flat, since all of a batch must have one rank
                arrays = [array.reshape(-1, array.shape[-1]) for array in arrays]
                feeds[Slot(path, True)] = [np.asarray(label.visible).flatten() for label in labels]
            feeds[Slot(path)] = list(map(np.ascontiguousarray, arrays))
        if self.is_resized and self._labels:
            # Labels need only the shape of the image that they belong to; it is never read.
            clips = [next(iter(sample.images.values())).image.shape[:-3] for sample in samples]
            feeds["blank"] = [
                np.empty((*frames, *sample.size, 1), self._main.dtype)
                for frames, sample in zip(clips, samples, strict=True)
            ]
        return feeds

    def _layout(self, key: Any) -> str:
        frames = "F" if self._main.is_clip else ""
        if isinstance(key, Slot):
            return f"{frames}CHW" if self._labels[key.path].was_stacked_first else ""
        return f"{frames}HWC" if key == "blank" or key[1:] == ("pixels",) else ""

    def _augment(self, nodes: Feeds, on_gpu: bool) -> dict[Slot, list[Any]]:
        """Each image's and label's outputs: one, or one for each tile."""
        who = {key: nodes[key] for key in WHO}
        images = {}
        for name, form in self.schema.images.items():
            own = {
                key[1]: node
                for key, node in nodes.items()
                if isinstance(key, tuple) and key[0] == name
            }
            images[name] = _decode(form, self.channels, own, who, on_gpu)
        (main, image), *others = images.items()

        beside, labels = NativeFields(), NativeFields()
        labels = labels if self.is_resized else beside
        image_places = {name: beside.add(node, "image") for name, node in others} | {main: 0}
        label_places = {}
        for path, like in self._labels.items():
            node = nodes[Slot(path)]
            if like.role in ROW_ROLES:
                role = self.schema.box_format(like) if like.role == "boxes" else like.role
                label_places[path] = labels.add(node, role)
                labels.add(nodes[Slot(path, True)], "visible")
            else:
                label_places[path] = labels.add(node.gpu() if on_gpu else node, like.role)

        program, identities = self.recipe.program, tuple(who.values())
        moved = results = front.run(program, image, beside, identities, None)
        if "blank" in nodes:
            moved = front.run(program, nodes["blank"], labels, identities, None, moves_image=False)
        outputs = {Slot(name): results[place] for name, place in image_places.items()}
        for path, place in label_places.items():
            if self._labels[path].role in ROW_ROLES:
                outputs[Slot(path)], outputs[Slot(path, True)] = ([x] for x in moved[place])
            else:
                outputs[Slot(path)] = moved[place]
        return outputs

    def build(
        self,
        keys: list[Any],
        source: Callable[[], list[Any]],
        batch_size: int,
        threads: int,
        gpu: int | None,
    ) -> tuple[Pipeline, dict[Slot, range]]:
        """Also returns the numbers of each slot's outputs."""
        with Pipeline(batch_size, threads, device_id=gpu, seed=0) as pipeline:
            layouts = list(map(self._layout, keys))
            sources = fn.external_source(
                source, num_outputs=len(keys), layout=layouts, no_copy=True
            )
            outputs: list[Any] = []
            numbers = {}
            for slot, nodes in self._augment(
                dict(zip(keys, sources, strict=True)), gpu is not None
            ).items():
                numbers[slot] = range(len(outputs), len(outputs) + len(nodes))
                outputs += nodes
            pipeline.set_outputs(*outputs)
        return pipeline, numbers
