"""Lists of samples through the torch front: tensors as they lie, and files bound for a GPU."""

import ctypes
import functools
import importlib.util
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

import augfuse.torch._recipe as front
from augfuse import _native
from augfuse._arguments import MIXED_DECODER
from augfuse.calls import volumes
from augfuse.calls.lists import Faults, ListCall
from augfuse.calls.stages import Who
from augfuse.calls.transfers import Parcel, tensor_at, upload, wait_for
from augfuse.fields import NativeFields
from augfuse.fields.native import BESIDE_IMAGE
from augfuse.formats import EncodedImage, Pixels, damage_of, png
from augfuse.transforms import Step

MOST_DECODER_THREADS = 16


class InTorch:
    """Takes tensors that all lie on one device."""

    def place(self, images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> Faults:
        for index, array in enumerate(fields.arrays):
            if fields.is_read_on_host(index, recipe.program):
                tensor = front.adopt(array, "a label")
                if fields.gives_masks(index) and self._gives_masks_beside(images[0], tensor):
                    fields.gives[index] = BESIDE_IMAGE
                fields.arrays[index] = tensor.cpu()
        return {}

    def _gives_masks_beside(self, image: Tensor, given: Tensor) -> bool:
        return given.device == image.device

    def run(self, call: ListCall) -> tuple[list[Any], Faults]:
        ids, epoch, view = front.as_tensors((call.ids, call.epoch, call.view))
        *outputs, report = torch.ops.augfuse.recipe_list.default(
            *call._replace(ids=ids, epoch=epoch, view=view)
        )
        causes = report.numpy().tobytes().decode(errors="replace").split("\0")
        return outputs, {row: cause for row, cause in enumerate(causes) if cause}


class DaliDecoder:
    """A pipeline that only decodes JPEGs. It needs no plugin, so any release of DALI serves."""

    def __init__(self, device: torch.device, threads: int) -> None:
        self._device, self._threads = device, min(threads, MOST_DECODER_THREADS)
        self._pipelines: dict[int, Any] = {}  # by channels
        self._lock = threading.Lock()

    @staticmethod
    def is_installed() -> bool:
        is_there = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")
        return bool(is_there) and hasattr(importlib.import_module("nvidia.dali.fn"), "decoders")

    def _build(self, channels: int, batch_size: int) -> Any:
        from nvidia.dali import Pipeline, fn, types

        options = {
            "output_type": types.GRAY if channels == 1 else types.RGB,
            "adjust_orientation": False,
        }
        if self._device.type == "cuda":
            options |= {"device": "mixed", **MIXED_DECODER}
        with Pipeline(
            batch_size, self._threads, self._device.index, prefetch_queue_depth=1
        ) as made:
            made.set_outputs(fn.decoders.image(fn.external_source(name="files"), **options))
        made.build()
        return made

    def decode(self, files: Sequence[EncodedImage]) -> list[Tensor]:
        """Raises RuntimeError for all of them if one is damaged, and also if memory runs out."""
        channels, starts = files[0].shape[2], np.cumsum([0, *(math.prod(x.shape) for x in files)])
        with self._lock:
            pipeline = self._pipelines.pop(channels, None)  # an error ruins it
            if pipeline is None or pipeline.max_batch_size < len(files):
                pipeline = self._build(channels, 2 ** math.ceil(math.log2(len(files))))
            pipeline.feed_input("files", [np.frombuffer(x.content, np.uint8) for x in files])  # type: ignore[arg-type]
            (images,) = pipeline.run()
            if list(map(tuple, images.shape())) != [file.shape for file in files]:
                raise RuntimeError("DALI decoded a file to another size than its header states")
            # A copy, since freeing memory that DALI shared would make it wait for the whole device.
            memory = torch.empty(int(starts[-1]), dtype=torch.uint8, device=self._device)
            stream = torch.cuda.current_stream(self._device).cuda_stream if memory.is_cuda else None
            on_stream = {"cuda_stream": ctypes.c_void_p(stream)} if memory.is_cuda else {}
            wait_for(self._device)  # or DALI would, and hold the GIL meanwhile
            images.copy_to_external(ctypes.c_void_p(memory.data_ptr()), **on_stream)
            self._pipelines[channels] = pipeline
        return [
            tensor_at(memory, start, file.shape, torch.uint8)
            for file, start in zip(files, starts.tolist(), strict=False)
        ]


class OnGpu(InTorch):
    """Takes NumPy arrays and files. DALI decodes the ordinary JPEGs if it is installed, and the CPU
    all else. The work goes onto the current stream. The tests also run it on the CPU."""

    def __init__(self, device: torch.device, threads: int, uses_dali: bool = True) -> None:
        self.device, self._threads = device, threads
        has_dali = uses_dali and DaliDecoder.is_installed()
        self._dali = DaliDecoder(device, threads) if has_dali else None

    def place(self, images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> Faults:
        if recipe.program.takes_volumes:
            return self._place_volumes(images, fields, recipe, who)
        arrays, owners = [*images, *fields.arrays], [*range(len(images)), *fields.owners]
        further = [len(images) + place - 1 for place in fields.places_of("image")]
        pictures = [*range(len(images)), *further]
        regions = dict(enumerate(_regions(images, recipe, who, are_alone=not further)))
        faults = self._decode_in_dali(arrays, pictures, regions)

        pictures = [i for i in pictures if not isinstance(arrays[i], Tensor)]
        labels = [
            i
            for i in range(len(images), len(arrays))
            if not fields.is_read_on_host(i - len(images), recipe.program)
            and not (i in further or isinstance(arrays[i], Tensor))
        ]
        parts = {i: regions[i] for i in pictures if i in regions and i not in faults}
        shapes = {i: _shape_of_region(arrays[i], parts.get(i)) for i in pictures}
        forms = [(shapes.get(i, arrays[i].shape), arrays[i].dtype) for i in (*pictures, *labels)]
        parcel = Parcel(forms, self.device)
        failed = _native.copy_regions(
            [arrays[i] for i in pictures],
            [(parts[i][0], parts[i][1]) if i in parts else (0, 0) for i in pictures],
            parcel.arrays[: len(pictures)],
            self._threads,
        )
        for target, i in zip(parcel.arrays[len(pictures) :], labels, strict=True):
            target[...] = arrays[i]
        for number, cause in failed.items():
            faults[pictures[number]] = cause
            parcel.arrays[number][...] = 0  # so that it passes the range check
        for i, tensor in zip((*pictures, *labels), parcel.upload(), strict=True):
            arrays[i] = tensor

        images[:] = arrays[: len(images)]
        fields.arrays = arrays[len(images) :]
        super().place(images, fields, recipe, who)
        return {owners[i]: cause for i, cause in faults.items()}

    def _place_volumes(
        self, images: list[Any], fields: NativeFields, recipe: Step, who: Who
    ) -> Faults:
        """Only what the recipe reads is uploaded. A mask that the draws read is not even copied."""
        boxes, faults = volumes.boxes_read(images, fields, recipe, who)
        images[:] = upload(list(map(volumes.part_of, images, boxes)), self.device)
        moved = {}
        for index, (array, row) in enumerate(zip(fields.arrays, fields.owners, strict=True)):
            if not fields.is_read_on_host(index, recipe.program):
                moved[index] = np.zeros(0) if row in faults else volumes.part_of(array, boxes[row])
            elif fields.has_pixels(index):
                fields.arrays[index] = from_dlpack(np.ascontiguousarray(array))
        for index, tensor in zip(moved, upload(list(moved.values()), self.device), strict=True):
            fields.arrays[index] = tensor
        return faults | super().place(images, fields, recipe, who)

    def _gives_masks_beside(self, image: Tensor, given: Tensor) -> bool:
        return True

    def _decode_in_dali(
        self, arrays: list[Any], pictures: list[int], regions: dict[int, list[int]]
    ) -> Faults:
        """A GPU's decoder may paint over damage, so it gets only files whose codes are sound."""
        chosen = [i for i in pictures if _is_upright_jpeg(arrays[i])]
        if self._dali is None or not chosen:
            return {}
        try:
            parts = [_smallest_file(arrays[i], regions.get(i)) for i in chosen]
            damaged = _native.damaged_jpegs([file.content for file, _ in parts], self._threads)
            sound = {i: parts[n] for n, i in enumerate(chosen) if n not in damaged}
            tensors = self._dali.decode([file for file, _ in sound.values()]) if sound else []
        except (RuntimeError, ValueError):
            if faults := {i: cause for i in chosen if (cause := damage_of(arrays[i]))}:
                return faults  # and the CPU decodes the others
            raise  # the fault is no file's
        for (i, (_, wanted)), tensor in zip(sound.items(), tensors, strict=True):
            arrays[i] = tensor[wanted]
        return {chosen[n]: cause for n, cause in damaged.items()}


def _smallest_file(
    file: EncodedImage, region: Sequence[int] | None
) -> tuple[EncodedImage, tuple[slice, ...]]:
    """That holds the region, and which part of its pixels the recipe is then to be given."""
    assert isinstance(file.content, bytes)
    if region is None or (part := _native.jpeg_cutout(file.content, *region)) is None:
        return file, ()
    content, height, width, top, left = part
    wanted = slice(top, top + region[2]), slice(left, left + region[3])
    return EncodedImage(content, (height, width, file.shape[2])), wanted


def shared_engine(device: str | torch.device) -> OnGpu:
    """For direct calls, which would otherwise each build a decoder."""
    index = torch.device(device).index
    return _engine_on(torch.cuda.current_device() if index is None else index)


@functools.cache
def _engine_on(index: int) -> OnGpu:
    return OnGpu(torch.device("cuda", index), _native.get_num_threads())


def _is_upright_jpeg(pixels: Pixels) -> bool:
    return (
        isinstance(pixels, EncodedImage)
        and isinstance(pixels.content, bytes)
        and not pixels.content.startswith(png.SIGNATURE)
        and not any(pixels.turn)
    )


def _regions(images: Sequence[Pixels], recipe: Step, who: Who, are_alone: bool) -> list[list[int]]:
    """The top, left, height and width of what is needed of each image."""
    wholes = [[0, 0, *image.shape[-3:-1]] for image in images]
    if recipe.views or recipe.calls or recipe.program.needs_lists or not are_alone:
        return wholes
    ids = None if who[0] is None else np.asarray(who[0])
    sizes = [whole[2:] for whole in wholes]
    read = _native.regions_of(recipe.program.text, sizes, ids, *map(np.asarray, who[1:])).tolist()
    # An array may have been resized since its labels were made, and so since the size it draws for.
    return [
        region if isinstance(image, EncodedImage) else whole
        for image, region, whole in zip(images, read, wholes, strict=True)
    ]


def _shape_of_region(pixels: Pixels, region: Sequence[int] | None) -> tuple[int, ...]:
    shape = pixels.shape
    return shape if region is None else (*shape[:-3], *region[2:], shape[-1])
