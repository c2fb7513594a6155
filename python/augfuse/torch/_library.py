"""Declares `torch.ops.augfuse` and loads its native kernels."""

import torch

from augfuse import _install, _native

SCHEMAS = (
    "gamma(Tensor image, Tensor gamma, Tensor gain, float? min_value, float? max_value,"
    " str? layout) -> Tensor",
    "grid_split(Tensor image, int rows, int cols, int[]? size, bool include_whole, bool stack,"
    " str? layout) -> Tensor[]",
    "tile(Tensor image, int[] size, float overlap, float fill, str? layout) -> Tensor",
    "merge(Tensor tiles, int[] image_size, float overlap, str window, str? layout) -> Tensor",
    "thin_plate_spline(Tensor image, Tensor src, Tensor dst, Tensor smoothing, Tensor fill,"
    " int[]? size, bool normalized, str interpolation, str border, str? layout) -> Tensor",
    "warp_points(Tensor points, Tensor src, Tensor dst, Tensor smoothing) -> Tensor",
    "recipe_alone(Tensor image, str program, int? id, int epoch, int view, str? layout)"
    " -> Tensor[]",
    "mix(Tensor image, Tensor label, Tensor? valid, str program, Tensor? ids, Tensor epoch,"
    " Tensor view, str layout) -> Tensor[]",
    "recipe_list(Tensor[] arrays, int[] roles, int[] owners, int[] channels_first, int[] flips,"
    " int[] gives, str programs, Tensor? ids, Tensor epoch, Tensor view, int[] sizes, str layout,"
    " bool moves_images, bool stacks_images, int pad_to, int partners_only, int[] valid)"
    " -> Tensor[]",
    "recipe(Tensor image, Tensor[] fields, int[] roles, int[] owners, int[] channels_first,"
    " int[] flips, str program, Tensor? ids, Tensor epoch, Tensor view, str? layout) -> Tensor[]",
)

if torch.__version__ < "2.11":
    raise ImportError(
        f"augfuse needs torch 2.11 or newer, but {torch.__version__} is installed. "
        'Run: pip install "torch>=2.11"'
    )


def _refuse_gpu(*arguments: object) -> None:
    raise RuntimeError(_install.ONLY_CPU_TENSORS)


library = torch.library.Library("augfuse", "FRAGMENT")
for schema in SCHEMAS:
    # Parameters are read on the host, which a CUDA graph's replay would skip.
    library.define(schema, tags=(torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag))
if path := _install.binding_path("torch"):
    torch.ops.load_library(path)
else:
    for name in (schema.partition("(")[0] for schema in SCHEMAS):
        library.impl(name, getattr(_native.for_tensors, name), "CPU")
        library.impl(name, _refuse_gpu, "CUDA")
