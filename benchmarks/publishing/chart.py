"""Draws each recipe beside its strongest peer."""

from pathlib import Path

from matplotlib import pyplot

from benchmarks.publishing.tables import Record, cases_in, peers_of, rounded, title_of

PANELS = {
    "From files, on all cores": ("loading",),
    "From arrays, on one thread": ("ordinary", "presets"),
}
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16)


def draw(record: Record, output: Path) -> None:
    panels = {
        title: {title_of(x): peers_of(x)[0][1] for x in cases_in(record, *suites) if peers_of(x)}
        for title, suites in PANELS.items()
    }
    heights = [len(ratios) for ratios in panels.values()]
    figure, all_axes = pyplot.subplots(
        len(panels),
        sharex=True,
        height_ratios=heights,
        figsize=(9, 0.25 * sum(heights) + 1.2),
        layout="constrained",
    )
    for axes, (title, ratios) in zip(all_axes, panels.items(), strict=True):
        lengths = [ratio - 1 for ratio in ratios.values()]
        bars = axes.barh(list(ratios), lengths, 0.6, left=1, color="#3572a5")
        axes.bar_label(bars, [f"{rounded(ratio)}x" for ratio in ratios.values()], padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xscale="log", xlim=(0.12, 20), ylim=(len(ratios) - 0.4, -0.6))
        axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        axes.minorticks_off()
    all_axes[-1].set_xlabel("the strongest peer's time over augfuse's")
    figure.savefig(output, dpi=100)
