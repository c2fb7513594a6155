"""`augfuse selftest`: each kernel through each front and device, against the portable CPU code."""

import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import augfuse as af
from augfuse import _native
from augfuse.cli import info
from augfuse.cli.runners import Runner, installed_runners
from augfuse.transforms.base import Role

SIZE = (251, 333)  # odd, so that rows are not aligned
DISTINCT_IMAGES, GPU_BATCH = 4, 128
# The images' steepest edge is where a warp lets in the fill. Each device may be 1/32 px off there.
WARP_ERROR, LEVEL = 4 / 32, 1.01 / 255
AFFINE = af.RandomAffine(20, translate=0.1, scale=(0.8, 1.2), p=1)
FLIP, GAMMA = af.RandomHorizontalFlip(1), af.RandomGamma((0.6, 1.6), p=1)
VOLUME_WARP = af.volumes.RandomRotation(), af.volumes.RandomElastic(), af.volumes.RandomPatch(25)


@dataclass(frozen=True)
class Trial:
    name: str
    steps: tuple[af.Step, ...]
    dtype: Any = np.uint8
    tolerance: float = LEVEL  # at the worst element, as a share of white
    role: Role | None = None  # if it is this field that is checked

    def inputs(self) -> dict[str, Any]:
        sample, y, x, channel = np.ogrid[:DISTINCT_IMAGES, : SIZE[0], : SIZE[1], :3]
        waves = 0.5 + 0.5 * np.sin(x / 9 + y / 13 + sample + 2 * channel)
        pixels = (waves * self.white()).astype(self.dtype)
        if self.role is None:
            return {"image": pixels}
        return {"image": (waves * 255).astype(np.uint8), "field": pixels[..., :1].copy()}

    def white(self) -> float:
        return {np.uint8: 255, np.uint16: 65535}.get(self.dtype, 1)

    def recipe(self) -> af.Compose:
        if self.role is None:
            return af.Compose(self.steps, max_value=self.white())
        return af.Compose(self.steps, roles={"field": self.role})

    def error(self, actual: Any, expected: Any) -> float:
        """As a share of white. It is NaN if they cannot be compared."""
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            return np.nan
        white = 1 if expected.dtype.kind == "f" else self.white()
        errors = np.abs(actual.astype(np.float32) - expected) / white
        # On average a warp is far closer than it is at its worst, which a shifted one would not be.
        return float(errors.max()) if errors.mean() <= LEVEL / 4 else np.inf


class MergeTrial(Trial):
    def recipe(self) -> Any:
        return _tile_and_merge


class VolumeTrial(Trial):
    def inputs(self) -> dict[str, Any]:
        sample, _, z, y, x = np.ogrid[:DISTINCT_IMAGES, :1, :21, :45, :51]
        image = (0.5 + 0.5 * np.sin(x / 5 + y / 7 + z / 3 + sample)).astype(self.dtype)
        return {"image": image} | ({"field": np.uint8(image * 4)} if self.role else {})

    def error(self, actual: Any, expected: Any) -> float:
        """For a mask, the share of its voxels that differ, since classes may nearly tie."""
        if self.role and actual.shape == expected.shape:
            return float(np.mean(actual != expected))
        return super().error(actual, expected)


def _tile_and_merge(fields: dict[str, Any], **_: Any) -> dict[str, Any]:
    image = fields["image"]
    front = af.numpy if isinstance(image, np.ndarray) else af.torch
    tiles = front.tile(image, 96, overlap=0.25, layout="NHWC")
    return {"image": front.merge(tiles, SIZE, overlap=0.25, window="gaussian", layout="NHWC")}


TRIALS = (
    Trial("copy", (af.CenterCrop(224),), tolerance=0),
    Trial("mirror", (FLIP,), tolerance=0),
    Trial("gamma", (GAMMA,)),
    Trial("gamma", (GAMMA,), np.uint16, 2 / 65535),
    Trial("gamma", (GAMMA,), np.float16, 1e-3),
    Trial("gamma", (GAMMA,), np.float32, 2e-5),
    Trial("normalise", (FLIP, af.Normalize(0.5, 0.5, layout="CHW")), tolerance=1e-6),
    Trial("resize", (af.Resize((112, 112)),)),
    Trial("resize", (af.Resize((112, 112)),), np.float32, 2e-5),
    Trial("affine", (AFFINE,), tolerance=WARP_ERROR),
    Trial("affine", (AFFINE,), np.float32, WARP_ERROR),
    Trial("spline", (af.RandomThinPlateSpline(0.2, p=1),), tolerance=WARP_ERROR),
    Trial("spline, 6x6", (af.RandomThinPlateSpline(0.05, grid=(6, 6), p=1),), tolerance=WARP_ERROR),
    Trial("affine and roll", (AFFINE, af.RandomRoll(p=1)), tolerance=WARP_ERROR),
    Trial("perspective", (af.RandomPerspective(0.3, 1),), tolerance=WARP_ERROR),
    Trial("elastic", (af.RandomElastic(32, 8, p=1),), tolerance=WARP_ERROR),
    Trial("bicubic", (af.Resize((112, 112), "bicubic"),)),
    Trial("jitter", (af.ColorJitter(0.4, 0.4, 0.4, 0.1),), np.float32, 2e-5),
    Trial("equalize", (af.RandomEqualize(1),), tolerance=0),
    Trial("blur", (af.GaussianBlur(9),)),
    Trial("blur", (af.GaussianBlur(9),), np.float32, 2e-5),
    Trial("noise", (af.GaussianNoise(),), np.float32, 2e-5),
    Trial("mask", (FLIP, af.RandomRoll(p=1)), tolerance=0, role="mask"),
    Trial("map", (af.Resize((112, 112)),), np.float64, 2e-5, role="map"),
    MergeTrial("tile and merge", (), np.float32, 2e-5),
    VolumeTrial("volume warp", VOLUME_WARP, np.float32, 1e-4),
    VolumeTrial("volume mask", VOLUME_WARP, np.float32, 1e-3, role="mask"),
    VolumeTrial(
        "volume filter", (af.volumes.GaussianBlur(), af.volumes.ZScore()), np.float32, 1e-4
    ),
)


def _reference(trial: Trial, inputs: dict[str, Any]) -> Any:
    active = _native.active_isa()
    _native.set_isa("portable")
    try:
        result = trial.recipe()(inputs, ids=np.arange(DISTINCT_IMAGES), epoch=0)
    finally:
        _native.set_isa(active)
    return result[list(inputs)[-1]]


def _row(trial: Trial, runner: Runner, inputs: dict[str, Any], expected: Any) -> tuple[str, bool]:
    ids = np.arange(GPU_BATCH if runner.on_gpu else DISTINCT_IMAGES) % DISTINCT_IMAGES
    job = runner.prepare(trial.recipe(), {name: x[ids] for name, x in inputs.items()}, ids)
    error = trial.error(job.result(), expected[ids])
    ours, copy = (min(timeit.repeat(run, number=1, repeat=5)) for run in (job.run, job.copy))
    passed = error <= trial.tolerance
    verdict = "ok" if passed else "WRONG"
    return f"{verdict:6} {error:9.1e} {ours / len(ids) * 1e6:9.1f} {ours / copy:7.1f}", passed


def _rows() -> Iterator[tuple[str, bool]]:
    runners = installed_runners()
    for trial in TRIALS:
        inputs = trial.inputs()
        expected = _reference(trial, inputs)
        for runner in runners:
            if isinstance(trial, MergeTrial) and runner.name.startswith("DALI"):
                continue  # which has no merge
            try:
                cells, passed = _row(trial, runner, inputs, expected)
            except Exception as error:  # whatever it is, it belongs in the report
                cells, passed = f"FAILED {type(error).__name__}: {error}", False
            yield f"{trial.name:16} {np.dtype(trial.dtype).name:8} {runner.name:10} {cells}", passed


def run() -> int:
    info.run()
    print(f"\n{'kernel':16} {'type':8} {'front':10} result     error  us/image  copies")
    verdicts = []
    for row, passed in _rows():
        print(row, flush=True)
        verdicts.append(passed)
    print(f"\n{sum(verdicts)} of {len(verdicts)} passed, on images of {SIZE[0]}x{SIZE[1]}.")
    return 0 if all(verdicts) else 1
