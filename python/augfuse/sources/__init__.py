"""Random-access sources for `augfuse.Loader`.

Each is a map-style dataset whose items are dicts with an "image" and usually a "label". None writes
anything, so a read-only data folder works.
"""

from augfuse.sources.base import Source
from augfuse.sources.file_list import FileList
from augfuse.sources.folders import FrameSequences, ImageFolder, NumpyFiles
from augfuse.sources.lmdb import Lmdb
from augfuse.sources.recordio import RecordIO
from augfuse.sources.tfrecord import TFRecord
from augfuse.sources.video import VideoClips

__all__ = [
    "FileList",
    "FrameSequences",
    "ImageFolder",
    "Lmdb",
    "NumpyFiles",
    "RecordIO",
    "Source",
    "TFRecord",
    "VideoClips",
]
