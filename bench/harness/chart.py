"""The chart of speed-ups, docs/performance.svg."""

import matplotlib
from matplotlib.figure import Figure

from . import ROOT
from .results import Record
from .tables import rows_of
from .workload import Group

FILE = ROOT / "docs" / "performance.svg"
WIN, LOSS, INK = "#2a6fb0", "#c4572b", "#444444"
# Text stays text, and the same results give the same file.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "widest", "font.size": 9}


def write(groups: list[Group], records: dict[str, Record]) -> None:
    panels = {}
    for group in groups:
        for table in filter(lambda table: table.chart, group.tables):
            rows = rows_of(group, records).items()
            ratios = {title.split(",")[0]: record.ratio(table.phase) for title, record in rows}
            if bars := {title: ratio for title, ratio in ratios.items() if ratio}:
                panels[table.title] = bars
    if not panels:
        return
    values = [ratio.value for bars in panels.values() for ratio in bars.values()]
    heights = [len(bars) for bars in panels.values()]
    with matplotlib.rc_context(STYLE):
        size = (7.5, 0.2 * sum(heights) + 0.35 * len(panels) + 0.6)
        figure = Figure(figsize=size, layout="constrained")
        grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
        for axes, (title, bars) in zip(grid[:, 0], panels.items(), strict=True):
            _draw(axes, title, bars)
        ticks = [0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500]
        axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
        axes.set_xlim(min(0.95, 0.9 * min(values)), 2.5 * max(1, *values))
        axes.set_xlabel("the peer's time over widest's, on a logarithmic scale")
        figure.savefig(FILE, metadata={"Date": None, "Creator": None})


def _draw(axes, title: str, bars: dict) -> None:
    for row, ratio in enumerate(bars.values()):
        axes.barh(row, ratio.value - 1, left=1, height=0.7, color=WIN if ratio.value >= 1 else LOSS)
        end = (max(ratio.value, 1), row)
        axes.annotate(str(ratio), end, (4, 0), textcoords="offset points", va="center", color=INK)
    axes.set_yticks(range(len(bars)), list(bars))
    axes.set_ylim(len(bars) - 0.5, -0.5)
    axes.set_xscale("log")
    axes.minorticks_off()
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.grid(axis="x", color="#e6e6e6")
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
