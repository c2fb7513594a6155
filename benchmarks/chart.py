"""Draws the marks of a results file: python -m benchmarks.chart RESULTS.json CHART.png"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

from benchmarks.harness import FLOOR


def main(results: str, output: str) -> None:
    record = json.loads(Path(results).read_text())
    rows = [
        (f"{case['name']}\nbeside {peer}", row)
        for case in record["results"]
        for peer, row in case["contenders"].items()
        if row["mark"] and row["mark"] >= 1 and peer != FLOOR and case["suite"] != "limits"
    ]
    figure, axes = pyplot.subplots(figsize=(9, 0.45 * len(rows) + 1), layout="constrained")
    names, ratios = [name for name, _ in rows], [row["ratio"] for _, row in rows]
    bars = axes.barh(names, [ratio - 1 for ratio in ratios], 0.6, left=1, color="#3572a5")
    axes.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios], padding=3)
    axes.set(xscale="log", xlim=(1, 2 * max(ratios)), xlabel="the peer's time over augfuse's")
    axes.set_title(f"{record['machine']['cpu']}, {record['machine']['instruction_set']}")
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    figure.savefig(output, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
