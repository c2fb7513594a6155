"""The presets for detection and segmentation, from 640x480 images with about seven objects each."""

from benchmarks.detection.rows import cases

__all__ = ["cases"]
