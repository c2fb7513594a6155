"""Random-access sources for `augfuse.Loader`.

Each is a map-style dataset whose items are dicts with an "image" and usually a "label". None writes
anything, so a read-only data folder works.
"""

from augfuse.sources.base import Source, SourceChanged
from augfuse.sources.coco import Coco
from augfuse.sources.file_list import FileList
from augfuse.sources.folders import FrameSequences, ImageFolder, NumpyFiles
from augfuse.sources.lmdb import Lmdb
from augfuse.sources.mask_folder import MaskFolder
from augfuse.sources.packing import pack
from augfuse.sources.parquet import Parquet
from augfuse.sources.recordio import RecordIO
from augfuse.sources.remote import StoreError
from augfuse.sources.tfrecord import TFRecord
from augfuse.sources.video import VideoClips
from augfuse.sources.voc import Voc
from augfuse.sources.volumes import Volumes
from augfuse.sources.web_dataset import WebDataset
from augfuse.sources.yolo import Yolo

__all__ = [
    "Coco",
    "FileList",
    "FrameSequences",
    "ImageFolder",
    "Lmdb",
    "MaskFolder",
    "NumpyFiles",
    "Parquet",
    "RecordIO",
    "Source",
    "SourceChanged",
    "StoreError",
    "TFRecord",
    "VideoClips",
    "Voc",
    "Volumes",
    "WebDataset",
    "Yolo",
    "pack",
]
