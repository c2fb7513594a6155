from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

CUDA_ARCHITECTURES: str
DALI_VERSION: str

def gamma(
    image: NDArray[Any],
    gamma: NDArray[Any],
    gain: NDArray[Any],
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

# A context is (program, ids or None, epoch, view, layout).
def recipe_image(image: NDArray[Any], /, *context: Any) -> list[NDArray[Any]]: ...
def recipe_mask(
    mask: NDArray[Any], image: NDArray[Any], /, *context: Any
) -> list[NDArray[Any]]: ...
def recipe_rows(
    tables: list[NDArray[Any]], ragged: bool, columns: int, image: NDArray[Any], /, *context: Any
) -> list[NDArray[Any]]: ...
def recipe_size(program: str, size: Sequence[int], /) -> tuple[int, int]: ...
def recipe_draws(
    program: str,
    size: Sequence[int],
    ids: NDArray[Any],
    epoch: NDArray[Any],
    view: NDArray[Any],
    every_step: bool,
    /,
) -> list[tuple[list[tuple[int, int, dict[str, list[float]]]], int]]: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int, /) -> None: ...
def available_isas() -> list[str]: ...
def active_isa() -> str: ...
def set_isa(name: str, /) -> None: ...
def cuda_versions() -> tuple[int, int]: ...
def gpu_count() -> int: ...
def driver_problem(runtime: int, driver: int, /) -> str: ...
