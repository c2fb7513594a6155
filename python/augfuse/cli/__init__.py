"""The `augfuse` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from augfuse import __version__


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
    preview.add_argument("image", type=Path)
    preview.add_argument("--recipe", metavar="MODULE:NAME", help="default: the standard recipe")
    preview.add_argument("--output", type=Path, default=Path("augfuse-preview.png"), metavar="FILE")
    preview.add_argument("--count", type=int, default=14, help="how many draws (default: 14)")
    preview.add_argument("--epoch", type=int, default=0, help="another number gives other draws")

    check = commands.add_parser(
        "check", help="decode every sample of a source and list the bad ones"
    )
    check.add_argument("source", type=Path, help="a folder, list file, .rec, TFRecord or LMDB")
    check.add_argument("--root", type=Path, help="where a list file's names start")
    check.add_argument("--encoding", help="of a list file (default: UTF-8)")
    check.add_argument("--image-key", help="of a TFRecord (default: image/encoded)")
    check.add_argument("--label-key", help="of a TFRecord (default: image/class/label)")
    check.add_argument("--channels", type=int, default=3, help="as for the loader (default: 3)")

    commands.add_parser("info", help="show versions, hardware and which bindings load")
    commands.add_parser("selftest", help="check and time each kernel on each front and device")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    try:
        # Each command imports its own frameworks, so that `--help` and `info` need none.
        command = importlib.import_module(f"augfuse.cli.{options.pop('command')}")
        return command.run(**options) or 0
    except (ImportError, OSError, ValueError) as error:
        print(f"augfuse: {error}", file=sys.stderr)
        return 1
