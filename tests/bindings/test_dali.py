import numpy as np
import pytest

import augfuse.numpy
from fronts import feed, needs_dali_builtins, run_pipeline
from helpers import assert_close, assert_same_bytes, lattice, noise, run_python

dali = pytest.importorskip("nvidia.dali")
fn = dali.fn

DST = lattice((30, 40), 3).astype(np.float32)


def assert_matches(actual, expected, device):
    if device == "cpu":
        assert_same_bytes(actual, expected)
    else:
        assert_close(actual, expected, 1)


@pytest.mark.parametrize("layout", ["HW", "HWC", "CHW", "FHWC", "FCHW"])
def test_ragged_batches_in_every_layout(dali_device, layout, rng):
    extents = [{"F": 1 + i, "C": 3, "H": 30 + 9 * i, "W": 70 - 13 * i} for i in range(3)]
    images = [noise(rng, [extent[axis] for axis in layout]) for extent in extents]
    dsts = [DST[: 5 + i] for i in range(3)]
    srcs = [dst * 0.9 + 2 for dst in dsts]

    def build():
        x = feed(images, dali_device, layout)
        return [
            fn.augfuse.gamma(x, gamma=feed(np.float32([0.5, 1.5, 2]))),
            fn.augfuse.thin_plate_spline(x, src=feed(srcs), dst=feed(dsts)),
            *fn.augfuse.grid_split(x, rows=1, size=(8, 9)),
        ]

    outputs = run_pipeline(3, dali_device, build)
    for i, image in enumerate(images):
        expected = [
            augfuse.numpy.gamma(image, [0.5, 1.5, 2][i], layout=layout),
            augfuse.numpy.thin_plate_spline(image, srcs[i], dsts[i], layout=layout),
            *augfuse.numpy.grid_split(image, 1, size=(8, 9), layout=layout),
        ]
        for output, wanted in zip(outputs, expected, strict=True):
            assert_matches(output[i], wanted, dali_device)


def test_per_frame_arguments(dali_device, rng):
    clips = [noise(rng, (frames, 30, 40, 3)) for frames in (2, 3)]
    gammas = [rng.uniform(0.5, 2, len(clip)) for clip in clips]
    srcs = [DST + rng.uniform(-2, 2, (len(clip), 9, 2)) for clip in clips]

    def build():
        x = feed(clips, dali_device, "FHWC")
        return (
            fn.augfuse.gamma(x, gamma=feed(gammas, layout="F")),
            fn.augfuse.thin_plate_spline(x, src=feed(srcs, layout="F**"), dst=DST.ravel().tolist()),
        )

    toned, warped = run_pipeline(2, dali_device, build)
    for i, clip in enumerate(clips):
        assert_matches(toned[i], augfuse.numpy.gamma(clip, gammas[i]), dali_device)
        assert_matches(warped[i], augfuse.numpy.thin_plate_spline(clip, srcs[i], DST), dali_device)


@needs_dali_builtins
@pytest.mark.parametrize("form", [np.float32, np.float64, lambda points: points.ravel().tolist()])
def test_constant_landmarks(form, rng):
    image, src = noise(rng, (30, 40, 3)), DST + 1.25
    ((result,),) = run_pipeline(
        1, "cpu", lambda: fn.augfuse.thin_plate_spline(feed([image]), src=form(src), dst=form(DST))
    )
    assert_same_bytes(result, augfuse.numpy.thin_plate_spline(image, src, DST))


@needs_dali_builtins
def test_outputs_carry_layouts_that_dalis_operators_take(rng):
    image = noise(rng, (8, 12, 3))
    ((result,),) = run_pipeline(
        1,
        "cpu",
        lambda: fn.crop_mirror_normalize(
            fn.augfuse.grid_split(feed([image]), stack=True), output_layout="FCHW"
        ),
    )
    assert_close(result, augfuse.numpy.grid_split(image, stack=True).transpose(0, 3, 1, 2), 0)


@pytest.mark.parametrize(
    ("sample", "layout", "arguments", "message"),
    [
        (np.zeros((4, 4, 3), np.float32), "HWC", {}, "needs max_value"),
        (np.zeros((3, 8, 8), np.uint8), None, {}, "no layout"),
        (np.zeros((3, 8, 8, 1), np.uint8), "XHWC", {}, "must be HW, HWC or CHW"),
        (np.zeros((3, 8, 8, 1), np.uint8), "DHWC", {}, "augfuse.volumes"),
        (np.zeros((3, 8, 8, 1), np.uint8), "FHWC", {"gain": "F"}, "the image has 3 frames"),
        (np.zeros((3, 8, 8, 1), np.uint8), "FHWC", {"gain": None}, "must be one number"),
    ],
)
def test_bad_input(sample, layout, arguments, message):
    def build():
        nodes = {name: feed([np.ones(2)], layout=axes) for name, axes in arguments.items()}
        return fn.augfuse.gamma(feed([sample], layout=layout), gamma=2, **nodes)

    with pytest.raises((ValueError, RuntimeError), match=message):
        run_pipeline(1, "cpu", build)


@needs_dali_builtins
def test_checkpoints_resume():
    @dali.pipeline_def(batch_size=2, num_threads=1, device_id=None, enable_checkpointing=True)
    def pipeline():
        images = fn.random.uniform(range=(0, 255), shape=(4, 4, 3), dtype=dali.types.UINT8)
        return fn.augfuse.gamma(images, gamma=fn.random.uniform(range=(0.5, 2)))

    first = pipeline()
    first.run()
    resumed = pipeline(checkpoint=first.checkpoint())
    assert_same_bytes(resumed.run()[0].as_array(), first.run()[0].as_array())


@needs_dali_builtins
def test_loads_by_path_alone_and_in_dynamic_mode():
    script = f"""
import sys, numpy as np
from nvidia.dali import plugin_manager
plugin_manager.load_library({augfuse.dali.library_path()!r})
import nvidia.dali.experimental.dynamic as ndd
result = ndd.augfuse.gamma(np.full((1, 1), 1000, np.uint16), gamma=2.0)
print(np.asarray(result.evaluate()).item(), "augfuse" in sys.modules)
"""
    assert run_python("-c", script).split() == ["15", "False"]


@needs_dali_builtins
def test_recipes_run_in_a_conditional_pipeline(rng):
    images, flip = noise(rng, (2, 8, 9, 3)), augfuse.Compose([augfuse.RandomHorizontalFlip(1)])

    @dali.pipeline_def(batch_size=2, num_threads=1, device_id=None, enable_conditionals=True)
    def pipeline():
        x = fn.external_source(lambda: images, layout="HWC")
        if fn.external_source(lambda: np.array([True, False])):
            x = flip(x, mask=x)["mask"]
        return x, flip(x)

    chosen, flipped = (np.array(batch.as_array()) for batch in pipeline().run())
    assert_same_bytes(chosen, np.stack([images[0, :, ::-1], images[1]]))
    assert_same_bytes(flipped, chosen[:, :, ::-1])


@pytest.mark.parametrize("is_dynamic", [True, False])
def test_outputs_that_are_held_keep_their_memory(is_dynamic, rng):
    images = [noise(rng, (1, side, 50, 3)) for side in [40, 40, 90, 8, 40, 1, 40, 40] * 3]
    with dali.Pipeline(1, 2, None, exec_dynamic=is_dynamic) as pipeline:
        pipeline.set_outputs(fn.augfuse.gamma(fn.external_source(images, layout="HWC"), gamma=2))
    held = {}
    for index, image in enumerate(images):
        output = np.asarray(pipeline.run()[0].as_tensor())
        assert_same_bytes(output, augfuse.numpy.gamma(image, 2))
        if is_dynamic and index % 3 == 0:  # the other executor takes its outputs back
            held[index] = output
    del pipeline
    for index, output in held.items():
        assert_same_bytes(output, augfuse.numpy.gamma(images[index], 2))
