"""The DALI pipeline: external sources, a decoder and the recipe."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.tensors import TensorCPU, TensorListCPU

from augfuse.calls.stages import run_parts
from augfuse.dali import _recipe as front
from augfuse.fields import NativeFields
from augfuse.fields.roles import ROW_ROLES
from augfuse.loader.columns import files_of, sizes_of
from augfuse.loader.labels import Label, Slot
from augfuse.loader.order import Rows
from augfuse.loader.samples import Sample
from augfuse.loader.schema import ImageForm, Schema
from augfuse.transforms import Compose, Normalize, Resize

DALI_TYPES = {"uint8": types.UINT8, "uint16": types.UINT16}
WHO = ("ids", "epoch", "view")
Feeds = dict[Any, Any]  # a batch for each external source, by any key
Outputs = dict[Slot, list[Any]]  # of each image and label: one, or one for each tile
Route = tuple[bool, ...]  # for each of a sample's images, whether it comes already decoded
# Each frame of a clip has a decoder, and on a GPU each decoder has threads of its own.
MOST_GPU_DECODER_THREADS = 16


def _image_feeds(name: str, form: ImageForm, is_decoded: bool, samples: Sequence[Sample]) -> Feeds:
    if is_decoded:
        return {"pixels": [sample.images[name].image for sample in samples]}
    # A contiguous list would be a copy, made under the GIL.
    return {
        frame: TensorListCPU(list(map(TensorCPU, files_of(samples, name, frame))), contiguous=False)
        for frame in range(form.frames)
    }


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

    def decodes_regions(self, route: Route) -> bool:
        reads_all = self.recipe.program.keeps_size or isinstance(self.recipe.opening_step, Resize)
        return not (reads_all or self.recipe.views or self.recipe.calls or all(route))

    def feeds(self, route: Route, rows: Rows, samples: Sequence[Sample], epoch: int) -> Feeds:
        """The pipeline reads these arrays in place."""
        feeds: Feeds = {
            "ids": np.ascontiguousarray(rows.ids),
            "epoch": np.full(len(rows), epoch, np.int64),
            "view": np.ascontiguousarray(rows.views),
        }
        for (name, form), is_decoded in zip(self.schema.images.items(), route, strict=True):
            own = _image_feeds(name, form, is_decoded, samples)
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
        if self.decodes_regions(route) or self.is_resized:
            feeds["sizes"] = sizes_of(samples)
        return feeds

    def _layout(self, key: Any) -> str:
        frames = "F" if self._main.is_clip else ""
        if isinstance(key, Slot):
            return f"{frames}CHW" if self._labels[key.path].was_stacked_first else ""
        return f"{frames}HWC" if key[1:] == ("pixels",) else ""

    def _decode(
        self, form: ImageForm, nodes: Feeds, region: list[Any], who: Feeds, on_gpu: bool
    ) -> Any:
        if "pixels" in nodes:
            return nodes["pixels"].gpu() if on_gpu else nodes["pixels"]
        options = {
            "output_type": types.GRAY if self.channels == 1 else types.RGB,
            "dtype": DALI_TYPES.get(form.dtype, types.UINT16),
        }
        device = "mixed" if on_gpu else "cpu"
        frames = [front.decode(files, region, device, **options) for files in nodes.values()]
        images = fn.stack(*frames, axis_name="F") if form.is_clip else frames[0]
        return (
            images if form.dtype in DALI_TYPES else Normalize(0, 1, dtype=form.dtype)(images, **who)
        )

    def _augment(self, route: Route, nodes: Feeds, on_gpu: bool) -> Outputs:
        who = {key: nodes[key] for key in WHO}
        program, identities, sizes = self.recipe.program, tuple(who.values()), nodes.get("sizes")
        region = front.region_of(program, sizes, identities) if self.decodes_regions(route) else []
        images = {}
        for name, form in self.schema.images.items():
            own = {
                key[1]: node
                for key, node in nodes.items()
                if isinstance(key, tuple) and key[0] == name
            }
            images[name] = self._decode(form, own, region, who, on_gpu)
        (main, image), *others = images.items()

        labels = NativeFields()
        image_places = {name: labels.add(node, "image") for name, node in others} | {main: 0}
        label_places = {}
        for path, like in self._labels.items():
            node = nodes[Slot(path)]
            if like.role in ROW_ROLES:
                role = self.schema.box_format(like) if like.role == "boxes" else like.role
                label_places[path] = labels.add(node, role)
                labels.add(nodes[Slot(path, True)], "visible")
            else:
                label_places[path] = labels.add(node.gpu() if on_gpu else node, like.role)

        # A Lambda loses the layout, which is otherwise the decoder's.
        layout = "FHWC" if self._main.is_clip else "HWC"
        outputs: Outputs = defaultdict(list)
        for recipe in self.recipe.views or [self.recipe]:
            moved = run_parts(front, recipe, image, labels, identities, layout, sizes)
            for name, place in image_places.items():
                outputs[Slot(name)] += moved[place]
            for path, place in label_places.items():
                if self._labels[path].role in ROW_ROLES:
                    outputs[Slot(path)].append(moved[place][0])
                    outputs[Slot(path, True)].append(moved[place][1])
                else:
                    outputs[Slot(path)] += moved[place]
        return outputs

    def build(
        self, route: Route, keys: list[Any], batch_size: int, threads: int, gpu: int | None
    ) -> tuple[Pipeline, dict[Slot, range]]:
        """Its inputs are named by their places in `keys`. Also returns each slot's outputs."""
        if gpu is not None:
            decoders = sum(form.frames for form in self.schema.images.values())
            threads = min(threads, max(MOST_GPU_DECODER_THREADS // decoders, 1))
        with Pipeline(batch_size, threads, gpu, seed=0, prefetch_queue_depth=1) as pipeline:
            sources = {
                key: fn.external_source(name=str(number), layout=self._layout(key), no_copy=True)
                for number, key in enumerate(keys)
            }
            outputs: list[Any] = []
            numbers = {}
            for slot, nodes in self._augment(route, sources, gpu is not None).items():
                numbers[slot] = range(len(outputs), len(outputs) + len(nodes))
                outputs += nodes
            pipeline.set_outputs(*outputs)
        pipeline.build()
        return pipeline, numbers
