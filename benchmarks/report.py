"""The table and the description of the machine."""

import datetime
import importlib.metadata
import os
import platform
import re
from pathlib import Path
from typing import Any

import torch

from augfuse import _native
from benchmarks.harness import OURS, Figure

PACKAGES = (
    "augfuse",
    "torch",
    "torchvision",
    "kornia",
    "albumentations",
    "opencv-python-headless",
    "timm",
    "transformers",
    "variopinta",
    "monai",
    "batchgeneratorsv2",
    "webdataset",
    "datasets",
    "obstore",
    "numpy",
    "pillow",
    "nvidia-dali-cuda120",
    "nvidia-dali-cuda130",
)
HEADER = "| Work | Contender | ms/image | Its time / ours | Mark |\n|---|---|--:|--:|---|"


def machine() -> dict[str, Any]:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    name = cpu.get("model name", platform.machine())
    return {
        "date": datetime.date.today().isoformat(),
        "cpu": f"{name} (family {cpu['cpu family']})" if "cpu family" in cpu else name,
        "cores": len(os.sched_getaffinity(0)),
        "instruction_set": _native.active_isa(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "python": platform.python_version(),
        "packages": {name: installed[name] for name in PACKAGES if name in installed},
    }


def figure_row(figure: Figure) -> str:
    mark = figure.mark and f"{figure.mark:g}: {'met' if figure.value <= figure.mark else 'MISSED'}"
    return f"| {figure.name} | | {figure.value:.4g} {figure.unit} | | {mark or ''} |"


def table_rows(result: dict[str, Any]) -> str:
    lines = []
    for name, row in result["contenders"].items():
        work, ratio = (result["name"], "") if name == OURS else ("", f"{row['ratio']:g}")
        mark = f"{row['mark']:g}: {'met' if row['met'] else 'MISSED'}" if row["mark"] else ""
        lines.append(f"| {work} | {name} | {row['ms_per_image']:g} | {ratio} | {mark} |")
    return "\n".join(lines)
