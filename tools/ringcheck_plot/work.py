"""Work per rank, and work and bytes per rank and step."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .files import Json
from .style import COLOURS, centred, describe, new_figure, rounded, whole_ticks

MOST_SEPARATE_BARS = 64
MOST_WRITTEN_STEPS = 5
TABLES = {
    "pairs": "Pairs by step",
    "forward_bytes": "Bytes sent, forward",
    "backward_bytes": "Bytes sent, backward",
}


def draw_totals(axes: Axes, plan: Json) -> None:
    totals = [float(sum(rank["pairs"])) for rank in plan["ranks"]]
    if len(totals) <= MOST_SEPARATE_BARS:
        axes.bar(range(len(totals)), totals, color=COLOURS[0])
    else:
        axes.stairs(totals, centred(range(len(totals) + 1)), fill=True, color=COLOURS[0])
    axes.axhline(plan["pairs"] / len(totals), color="black", ls="--", lw=1, label="mean")
    axes.set(xlabel="rank", ylabel="query-key pairs in all heads", title="Work per rank")
    axes.set(xlim=(-0.5, len(totals) - 0.5), ylim=(0, 1.2 * max(*totals, 1)))
    axes.yaxis.set_major_formatter(EngFormatter())
    whole_ticks(axes.xaxis, 16)
    axes.legend(loc="upper left", frameon=False)


def draw(plan: Json) -> Figure:
    figure = new_figure(
        6.5,
        describe(plan),
        f"The busiest rank has {plan['imbalance']:.3f} times the mean work; "
        f"{plan['step_imbalance']:.3f} if each step waits for its busiest.",
    )
    grid = figure.add_gridspec(2, len(TABLES))
    draw_totals(figure.add_subplot(grid[0, :]), plan)
    for column, (key, title) in enumerate(TABLES.items()):
        axes = figure.add_subplot(grid[1, column])
        table = np.array([rank[key] for rank in plan["ranks"]], dtype=float)
        image = axes.imshow(table, aspect="auto", interpolation="nearest", cmap="Blues")
        image.set_clim(0, max(table.max(), 1))
        axes.set(xlabel="ring step", ylabel="rank", title=title)
        whole_ticks(axes.xaxis, 4)
        whole_ticks(axes.yaxis)
        if max(table.shape) > MOST_WRITTEN_STEPS:
            figure.colorbar(image, format=EngFormatter())
            continue
        for (rank, step), amount in np.ndenumerate(table):
            colour = "white" if amount > 0.6 * table.max() else "black"
            axes.text(step, rank, rounded(amount), ha="center", va="center", color=colour, size=8)
    return figure
