"""Takes a detector's boxes from its letterboxed input back to the photos, as COCO's results.

python examples/letterboxed_boxes.py annotations.json images/
"""

import json
import sys
from typing import Any

import augfuse as af


def detector(batch: dict[str, Any]) -> Any:
    """Stands in for yours, with the true boxes and classes on the 640x640 images."""
    return batch["boxes"], batch["box_labels"]


source = af.sources.Coco(sys.argv[1], sys.argv[2])
recipe = af.presets.detection().for_evaluation()

for batch in af.Loader(source, 8, recipe):
    found, classes = detector(batch)
    back = recipe.invert(batch["image_size"], boxes=found)
    for image, boxes, labels in zip(batch["image_id"], back["boxes"], classes, strict=True):
        for (left, top, right, bottom), label in zip(boxes.tolist(), labels, strict=True):
            bbox = [round(x, 2) for x in (left, top, right - left, bottom - top)]
            category = source.category_ids[label]
            print(json.dumps({"image_id": image.item(), "category_id": category, "bbox": bbox}))
