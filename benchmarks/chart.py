"""A bar chart of the headline rows' speed-ups."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.libraries import LABELS
from benchmarks.report import format_speed_up
from benchmarks.results import Results
from benchmarks.rows import HEADLINE

_MET, _MISSED, _INK, _FAINT = "#4a90c9", "#e8a04c", "#222222", "#dddddd"


def draw(results: Results, path: Path) -> None:
    bars = [
        (row, ratio, peer[1])
        for row in HEADLINE
        if row.name in results.rows
        and (ratio := results.speed_up(row.name))
        and (peer := results.fastest_peer(row.name))
    ]
    if not bars:
        raise ValueError("a chart needs a headline row that was timed in both sdops and a peer")
    ratios = [ratio for _, ratio, _ in bars]
    targets = [row.target or 0 for row, _, _ in bars]
    places = range(len(bars))

    figure = Figure(figsize=(10, 1.4 + 0.32 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for met, colour, label in ((True, _MET, "Target met"), (False, _MISSED, "Target missed")):
        if chosen := [place for place in places if (ratios[place] >= targets[place]) == met]:
            axes.barh(chosen, [ratios[place] for place in chosen], 0.62, color=colour, label=label)
    axes.scatter(targets, places, 230, _INK, marker="|", linewidths=2, label="Target", zorder=3)
    for place, (_, ratio, library) in enumerate(bars):
        axes.annotate(
            f"{format_speed_up(ratio)} vs {LABELS[library]}",
            (max(ratio, targets[place]), place),
            xytext=(6, 0),
            textcoords="offset points",
            verticalalignment="center",
            fontsize=9,
        )
    axes.set_yticks(places, [row.title for row, _, _ in bars])
    axes.set(xlim=(0, 1.33 * max(*ratios, *targets)), ylim=(len(bars) - 0.4, -0.6))
    axes.set_xlabel(results.hardware, fontsize=9, color="#666666", parse_math=False)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="x", color=_FAINT)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Speed-up of sdops over the fastest peer", loc="left", fontweight="bold")
    figure.legend(loc="outside lower right", ncols=3, frameon=False)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "sdops"}):
        figure.savefig(path, dpi=130, metadata={"Date": None})
