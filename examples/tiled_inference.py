"""Runs a network over a scan that is too large for it, tile by tile, and blends the seams.

python examples/tiled_inference.py scan.tif edges.png
"""

import sys

import numpy as np
import torch
from PIL import Image

from augfuse.torch import merge, tile

TILE, OVERLAP, BATCH = 256, 0.5, 16


def network(tiles: torch.Tensor) -> torch.Tensor:
    """Stands in for yours: it finds edges, and is wrong along the border of what it is given."""
    return (tiles - torch.nn.functional.avg_pool2d(tiles, 5, stride=1, padding=2)).abs()


scan = torch.from_numpy(np.array(Image.open(sys.argv[1]).convert("F")))[None]
tiles = tile(scan, TILE, overlap=OVERLAP)
with torch.no_grad():
    answers = torch.cat([network(batch) for batch in tiles.split(BATCH)])
edges = merge(answers, scan.shape[-2:], overlap=OVERLAP, window="gaussian")

Image.fromarray((edges[0] * (255 / edges.max())).byte().numpy()).save(sys.argv[2])
print(f"{len(tiles)} tiles gave {list(edges.shape)}")
