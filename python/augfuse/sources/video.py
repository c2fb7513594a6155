import bisect
import struct
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _install
from augfuse.formats import MAX_PIXELS, EncodedImage
from augfuse.formats.containers import ends_within_a_packet, missing_bytes
from augfuse.formats.orientation import UPRIGHT, from_display_matrix, is_transposed, orient
from augfuse.sources.base import Paths, Source
from augfuse.sources.folders import Windows
from augfuse.sources.indexed import IndexedFile
from augfuse.sources.listing import Listing, warn_of

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".ogv", ".wmv", ".asf"),
)
BT601, FULL_RANGE = (2, 5, 6), 2  # FFmpeg's codes; colour space 2 is "unspecified"
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf"  # not playlists, which open other files


def _open(path: str) -> Any:
    """FFmpeg decodes some frames as it opens a file, so the limit is given for those too."""
    av, limit = _install.require("av", "VideoClips", "av"), {"max_pixels": str(MAX_PIXELS)}
    container = av.open(path, options=limit, container_options={"format_whitelist": CONTAINERS})
    for stream in container.streams.video:
        if stream.codec_context:
            stream.codec_context.options = dict(limit)
    return container


def _orientation(frame: Any) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return UPRIGHT if matrix is None else from_display_matrix(struct.unpack("9i", bytes(matrix)))


def _shows_plainly(frame: Any) -> bool:
    """Upright 8-bit BT.601 in the usual range, which is all that release 0.1.0 surely got right."""
    has_usual_range = frame.color_range != FULL_RANGE or frame.format.name.startswith("yuvj")
    is_8_bit = frame.format.name in ("yuv420p", "yuvj420p")
    is_upright = _orientation(frame) == UPRIGHT
    return is_upright and frame.colorspace in BT601 and has_usual_range and is_8_bit


@dataclass(frozen=True)
class Video:
    """What one pass over a file's packets shows."""

    path: str
    plain_codec: str  # "" unless it shows plainly
    times: NDArray[np.int64]  # of each frame, in the order shown
    keyframes: Sequence[int]  # their times
    orientation: int = UPRIGHT
    size: tuple[int, int] = (0, 0)  # of its first frame, as stored
    error: str = ""
    cut_at: int | None = None  # if it was cut off, the first frame that may be incomplete

    @classmethod
    def scan(cls, path: str) -> "Video":
        av = _install.require("av", "VideoClips", "av")
        try:
            if missing := missing_bytes(path):
                raise ValueError(f"it is truncated: {missing:,} bytes are missing")
            with _open(path) as container:
                stream = container.streams.video[0]
                stored = [
                    (p.pts, p.is_keyframe, p.is_discard) for p in container.demux(stream) if p.size
                ]
                # AVI counts dropped frames too, and if frames are reordered its times are guesses.
                is_avi = container.format.name == "avi"
                if len(stored) < stream.frames and not is_avi and not any(p[2] for p in stored):
                    raise ValueError(
                        f"it is truncated: {len(stored)} of {stream.frames} frames remain"
                    )
                packets = [(time, is_key) for time, is_key, is_hidden in stored if not is_hidden]
                container.seek(0)
                first = next(container.decode(stream))
                # Without its index, it may also call every frame a keyframe.
                decoder = stream.codec_context
                has_false_keys = all(p[1] for p in packets) and not decoder.codec.intra_only
                is_guessed = is_avi and (decoder.has_b_frames or has_false_keys)
                is_timed = all(time is not None for time, _ in packets) and not is_guessed
                orientation, size = _orientation(first), (first.height, first.width)
                codec = decoder.codec.canonical_name if _shows_plainly(first) else ""
            is_cut = ends_within_a_packet(path)
        except (av.FFmpegError, OSError, ValueError, IndexError, StopIteration) as error:
            cause = f"it is not a readable video: {error}"
            return cls(path, "", np.zeros(0, np.int64), [], error=cause)
        if not is_timed:
            packets = [(number, False) for number in range(len(packets))]
        times = np.sort([time for time, _ in packets])
        keyframes = sorted(time for time, is_key in packets if is_key)
        cut_at = int(np.searchsorted(times, packets[-1][0])) if is_cut else None
        return cls(path, codec, times, keyframes, orientation, size, cut_at=cut_at)


@dataclass(frozen=True)
class Clip:
    """Frames of a video that are not yet decoded."""

    video: Video
    frames: range

    @property
    def orientation(self) -> int:
        return self.video.orientation

    def encoded(self, channels: int, orientation: int, max_pixels: int) -> EncodedImage:
        """For `augfuse.calls.pictures.Film`."""
        size = self.video.size[::-1] if is_transposed(orientation) else self.video.size
        decode = partial(self.decode, channels, orientation, max_pixels)
        return EncodedImage(decode, (len(self.frames), *size, channels))

    def decode(
        self, channels: int = 3, orientation: int | None = None, max_pixels: int = MAX_PIXELS
    ) -> NDArray[np.uint8]:
        """As THWC, with PyAV, and turned by the file's own orientation unless one is given."""
        av = _install.require("av", "VideoClips", "av")
        try:
            return self._frames(channels, orientation or self.orientation, max_pixels)
        except MemoryError:
            raise
        except (av.FFmpegError, OSError) as error:
            raise ValueError(f"it cannot be decoded: {error}") from None

    def _frames(self, channels: int, orientation: int, max_pixels: int) -> NDArray[np.uint8]:
        video = self.video
        pictures: list[NDArray[np.uint8]] = []
        wanted = video.times[self.frames].tolist()
        with _open(video.path) as container:
            stream = container.streams.video[0]
            # Some containers seek by decoding time and land one keyframe late, so start one early.
            start = bisect.bisect_right(video.keyframes, wanted[0]) - 2
            if start > 0:
                container.seek(video.keyframes[start], stream=stream)
            is_damaged = False  # FFmpeg paints over damage, and later frames build on that
            for count, frame in enumerate(container.decode(stream)):
                is_damaged = frame.is_corrupt or (is_damaged and not frame.key_frame)
                if (frame.pts if video.keyframes else count) != wanted[len(pictures)]:
                    continue
                if is_damaged:
                    raise ValueError(f"frame {self.frames[len(pictures)]} is damaged")
                if frame.width * frame.height > max_pixels:
                    raise ValueError(
                        f"it is {frame.width}x{frame.height}, past the limit of {max_pixels:,} "
                        "pixels (max_pixels)"
                    )
                picture = frame.to_ndarray(format="gray" if channels == 1 else "rgb24")
                pictures.append(orient(np.atleast_3d(picture), orientation))
                if len(pictures) == len(wanted):
                    return np.stack(pictures)
        raise ValueError(f"frame {self.frames[len(pictures)]} could not be decoded")


class VideoClips(Source):
    """Clips from videos: a file, a list of files, or a folder as for `ImageFolder`.

    A clip has `length` frames, `stride` apart, and one starts every `step` frames (by default where
    the last ended). PyAV decodes them. An unreadable or truncated file counts as one bad sample,
    and one too short for a clip is left out with a warning.
    """

    def __init__(
        self,
        videos: Paths,
        length: int,
        stride: int = 1,
        step: int | None = None,
        *,
        labels: Sequence[int] | None = None,
        classes: Sequence[str] | None = None,
    ) -> None:
        self._windows = Windows(length, stride, step)
        self._listing = Listing(videos, VIDEO_SUFFIXES, labels, classes)
        self.classes: list[str] = self._listing.classes
        self._indexed = list(map(IndexedFile, self._listing.files))
        with ThreadPoolExecutor() as pool:
            self._videos = list(pool.map(Video.scan, self._listing.files))
        span = self._windows.span
        counts = [span if video.error else len(video.times) for video in self._videos]
        self._parts = self._windows.count(self._listing.files, counts)
        cut = [video.path for video in self._videos if video.cut_at is not None]
        warn_of(cut, "the lost ends of videos that were cut off")

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        file, clip = self._parts[index]
        self._indexed[file].require_unchanged()
        video, frames = self._videos[file], self._windows.frames(clip)
        if video.error:
            raise ValueError(video.error)
        if video.cut_at is not None and frames[-1] >= video.cut_at:
            raise ValueError(f"it is truncated within frame {video.cut_at}")
        return self._listing.sample(file, Clip(video, frames))

    def name(self, index: int) -> str:
        file, clip = self._parts[index]
        frames = self._windows.frames(clip)
        return f"{self._videos[file].path}, frames {frames[0]} to {frames[-1]}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return self._listing.files, (self._listing.labels, vars(self._windows))
