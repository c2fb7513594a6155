"""A hand-written DALI pipeline: stock reader and normalisation around augfuse's operators.

python examples/dali_pipeline.py train.rec train.idx
"""

import sys
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types

import augfuse.dali  # noqa: F401 (adds fn.augfuse)

LANDMARKS = np.float32([[-1, -1], [1, -1], [-1, 1], [1, 1], [0, 0]])


# With a GPU, set device_id=0 and decode with device="mixed". The rest stays as it is.
@pipeline_def(batch_size=8, num_threads=2, device_id=None)
def pipeline(records: str, index: str) -> tuple[Any, Any]:
    encoded, labels = fn.readers.mxnet(path=[records], index_path=[index], random_shuffle=True)
    images = fn.decoders.image(encoded)
    dst = types.Constant(LANDMARKS, device="cpu")
    src = dst + fn.random.uniform(range=(-0.2, 0.2), shape=LANDMARKS.shape)
    images = fn.augfuse.thin_plate_spline(
        images, src=src, dst=dst, normalized=True, size=(112, 112)
    )
    images = fn.augfuse.gamma(images, gamma=fn.random.uniform(range=(0.5, 1.5)))
    return fn.crop_mirror_normalize(
        images, mean=127.5, std=128, mirror=fn.random.coin_flip()
    ), labels


if __name__ == "__main__":
    images, labels = pipeline(*sys.argv[1:]).run()
    print(images.as_tensor().shape(), labels.as_tensor().shape())
