"""Takes a detector's boxes from its letterboxed input back to the photos, as COCO's results.

python examples/letterboxed_boxes.py annotations.json images/
"""

import json
import sys
from typing import Any

import augfuse as af


def detector(batch: dict[str, Any]) -> Any:
    """Stands in for yours, with the true answers on the 640x640 images."""
    return zip(batch["boxes"], batch["box_labels"], strict=True)


source = af.sources.Coco(sys.argv[1], sys.argv[2])
recipe = af.presets.detection().for_evaluation()

for batch in af.Loader(source, 8, recipe):
    for row, (boxes, labels) in enumerate(detector(batch)):
        boxes = recipe.invert(batch["image_size"][row], boxes=boxes)["boxes"]
        for (left, top, right, bottom), label in zip(boxes.tolist(), labels, strict=True):
            result = {
                "image_id": batch["image_id"][row].item(),
                "category_id": source.category_ids[label],
                "bbox": [round(x, 2) for x in (left, top, right - left, bottom - top)],
            }
            print(json.dumps(result))
