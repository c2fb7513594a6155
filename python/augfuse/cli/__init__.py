"""The `augfuse` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from augfuse import __version__, presets
from augfuse.sources import StoreError


def _add_source(command: argparse.ArgumentParser, kinds: str) -> None:
    command.add_argument(
        "source", type=lambda text: text if "://" in text else Path(text), help=kinds
    )
    options = command.add_argument_group("for some kinds of source")
    options.add_argument("--root", type=Path, help="where the names in a list or COCO file start")
    options.add_argument("--masks", type=Path, help="the folder of a folder's masks")
    options.add_argument("--suffix", help="how the masks' names end, such as _mask")
    options.add_argument("--image-suffix", help="how the images' names end, such as _leftImg8bit")
    options.add_argument(
        "--binary",
        action=argparse.BooleanOptionalAction,
        help="give masks of 0 and 1, or their stored numbers",
    )
    options.add_argument("--labels", type=Path, help="the folder of a folder's YOLO or VOC labels")
    options.add_argument("--split", help="of a data.yaml (default: train) or of Pascal VOC")
    options.add_argument("--rows", choices=("polygons", "poses"), help="what long YOLO rows are")
    options.add_argument("--classes", nargs="+", metavar="NAME", help="in the order of the labels")
    options.add_argument("--encoding", help="of a list file (default: UTF-8)")
    options.add_argument(
        "--image-key", help="of a TFRecord (default: image/encoded), .tar or .parquet"
    )
    options.add_argument(
        "--keys", nargs="*", metavar="ENDING", help="the other files of a .tar to read"
    )
    options.add_argument(
        "--label-key", help="of a TFRecord (default: image/class/label) or .parquet"
    )
    options.add_argument(
        "--with",
        nargs="+",
        choices=("masks", "polygons", "keypoints", "rotated_boxes"),
        dest="details",
        help="of COCO's or YOLO's objects",
    )
    options.add_argument("--exif", choices=("apply", "ignore"), help="as for the loader")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="augfuse", description="Fast, correct image augmentation."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    demo = commands.add_parser("demo", help="time a DALI pipeline against PythonFunction")
    demo.add_argument("folder", nargs="?", type=Path, help="your images (default: bundled photos)")
    demo.add_argument("--output", type=Path, default=Path("augfuse-demo.png"), metavar="FILE")

    preview = commands.add_parser("preview", help="write a contact sheet of a recipe's draws")
    _add_source(preview, "an image, or a source as for check")
    recipe = preview.add_mutually_exclusive_group()
    recipe.add_argument("--recipe", metavar="MODULE:NAME", help="default: the standard recipe")
    recipe.add_argument("--preset", choices=presets.__all__)
    preview.add_argument("--output", type=Path, default=Path("augfuse-preview.png"), metavar="FILE")
    preview.add_argument("--count", type=int, default=14, help="how many draws (default: 14)")
    preview.add_argument("--epoch", type=int, default=0, help="another number gives other draws")

    check = commands.add_parser(
        "check", help="decode every sample of a source and list the bad ones"
    )
    _add_source(
        check, "a folder, list, COCO .json, data.yaml, .tar, .parquet, .rec, TFRecord, LMDB or URL"
    )
    check.add_argument(
        "--roles", nargs="+", default=[], metavar="FIELD=ROLE", help="such as seg=mask json=none"
    )
    check.add_argument("--channels", type=int, default=3, help="as for the loader (default: 3)")

    pack = commands.add_parser("pack", help="write a source as shards that load faster")
    _add_source(pack, "a source of image files, as for check")
    pack.add_argument("folder", type=Path, help="a new or empty one, or one that pack has begun")
    pack.add_argument("--shard-size", type=float, default=512, metavar="MB", help="default: 512")

    commands.add_parser("info", help="show versions, hardware and which bindings load")
    commands.add_parser("selftest", help="check and time each kernel on each front and device")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        # Each command imports its own frameworks, so that `--help` and `info` need none.
        command = importlib.import_module(f"augfuse.cli.{options.pop('command')}")
        return command.run(**options) or 0
    except (ImportError, OSError, ValueError, StoreError) as error:
        print(f"augfuse: {error}", file=sys.stderr)
        return 1
