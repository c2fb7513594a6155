"""Clips of 4 frames from `root/class/video.mp4`. All frames of a clip share one draw.

python examples/video_clips.py videos/
"""

import sys

import augfuse as af

clips = af.sources.VideoClips(sys.argv[1], length=4, stride=2)
recipe = [
    af.RandomResizedCrop(112, scale=(0.5, 1)),
    af.RandomHorizontalFlip(),
    af.Normalize(0.45, 0.225),
]

for batch in af.Loader(clips, batch_size=2, recipe=recipe, shuffle=True):
    print(list(batch["image"].shape), [clips.classes[label] for label in batch["label"]])
