"""nnU-Net's recipe on volumes, beside batchgeneratorsv2 and MONAI."""

from benchmarks.volumes.rows import cases

__all__ = ["cases"]
