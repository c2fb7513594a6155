from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

CUDA_ARCHITECTURES: str
DALI_VERSION: str
ROLES: tuple[str, ...]

def gamma(
    image: NDArray[Any],
    gamma: NDArray[Any],
    gain: NDArray[Any],
    min_value: float | None,
    max_value: float | None,
    layout: str | None,
    /,
) -> NDArray[Any]: ...
def grid_split(
    image: NDArray[Any],
    rows: int,
    cols: int,
    size: list[int] | None,
    include_whole: bool,
    stack: bool,
    layout: str | None,
    /,
) -> list[NDArray[Any]]: ...
def tile(
    image: NDArray[Any], size: list[int], overlap: float, fill: float, layout: str | None, /
) -> NDArray[Any]: ...
def merge(
    tiles: NDArray[Any], image_size: list[int], overlap: float, window: str, layout: str | None, /
) -> NDArray[Any]: ...
def tile_origins(image_size: list[int], size: list[int], overlap: float, /) -> NDArray[Any]: ...
def tile_weights(size: list[int], window: str, /) -> NDArray[Any]: ...
def thin_plate_spline(
    image: NDArray[Any],
    src: NDArray[Any],
    dst: NDArray[Any],
    smoothing: NDArray[Any],
    fill: NDArray[Any],
    size: list[int] | None,
    normalized: bool,
    interpolation: str,
    border: str,
    layout: str | None,
    /,
) -> NDArray[Any]: ...
def warp_points(*points_src_dst_smoothing: NDArray[Any]) -> NDArray[Any]: ...
def recipe(
    image: NDArray[Any],
    fields: list[NDArray[Any]],
    roles: list[int],
    owners: list[int],
    channels_first: list[int],
    flips: list[int],
    program: str,
    ids: NDArray[Any] | None,
    epoch: NDArray[Any],
    view: NDArray[Any],
    layout: str | None,
    /,
) -> list[NDArray[Any]]: ...
def recipe_alone(
    image: NDArray[Any], program: str, id: int | None, epoch: int, view: int, layout: str | None, /
) -> list[NDArray[Any]]: ...
def recipe_facts(program: str, /) -> dict[str, Any]: ...
def recipe_size(program: str, size: Sequence[int], /) -> tuple[int, int]: ...

# The arguments after the size are ids, epoch and view as arrays, and whether to draw every step.
def recipe_draws(
    program: str, size: Sequence[int], /, *arguments: Any
) -> list[tuple[list[tuple[int, int, dict[str, Any]]], int]]: ...
def grid_edges(
    height: int, width: int, rows: int, cols: int, include_whole: bool, /
) -> list[tuple[int, int, int, int]]: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def available_isas() -> list[str]: ...
def active_isa() -> str: ...
def set_isa(name: str, /) -> None: ...
def cuda_versions() -> tuple[int, int]: ...
def gpu_count() -> int: ...
def driver_problem(runtime: int, driver: int, /) -> str: ...
def read_spans(spans: list[tuple[bytes, int, int]]) -> list[bytes | None]: ...
def jpeg_segments(data: bytes, /) -> tuple[Any, ...]: ...
def bare_jpeg_sizes(files: list[bytes], /) -> NDArray[Any]: ...
def recipe_channels(program: str, channels: int, /) -> int: ...
def lambda_seeds(
    program: str, position: int, /, *ids_epoch_view: NDArray[Any]
) -> list[int | None]: ...

# The arguments are the image, label, valid, program, ids, epoch, view and layout.
def mix(*arguments: Any) -> list[NDArray[Any]]: ...
