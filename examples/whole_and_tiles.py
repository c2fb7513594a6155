"""From a list of `name,label` lines to the whole image and four tiles, each 224x224.

python examples/whole_and_tiles.py list.csv
"""

import sys

import augfuse as af

recipe = af.Compose(
    [
        af.RandomHorizontalFlip(),
        af.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        af.GridSplit(2, 2, size=(224, 224), include_whole=True),
    ]
)

for batch in af.Loader(af.sources.FileList(sys.argv[1]), batch_size=4, recipe=recipe, shuffle=True):
    whole, *tiles = batch["image"]
    print(list(whole.shape), len(tiles), batch["label"].tolist())
