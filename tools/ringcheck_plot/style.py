"""What the pictures share: colours, titles, ticks and the marks of ranks."""

import textwrap
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, StrMethodFormatter

from .files import Json

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555"]
MOST_LABELLED_PIECES = 32

# Names come from users, so a $ is text.
mpl.rcParams.update({"text.parse_math": False, "text.usetex": False, "svg.hashsalt": "ringcheck"})
mpl.rcParams.update({"axes.formatter.use_mathtext": False, "font.size": 9, "axes.titlesize": 10})


def plain(text: str, width: int) -> str:
    text = "".join(c if c.isprintable() else "?" for c in text)
    return text if len(text) <= width else text[: width - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def rounded(amount: float, unit: str = "") -> str:
    return EngFormatter(unit)(float(f"{amount:.3g}"))


def new_figure(height: float, *title: str) -> Figure:
    figure = Figure(figsize=(10, height), layout="constrained")
    lines = [textwrap.fill(plain(line, 250), 125) for line in title if line]
    figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=10)
    return figure


def describe(item: Json) -> str:
    case = item["case"]
    return (
        f"{plain(item['name'], 50)}: {counted(sum(case['lengths']), 'token')} in "
        f"{counted(len(case['lengths']), 'sequence')}, on {counted(case['ranks'], 'rank')}, "
        f"layout {case['layout']}"
    )


def diagnosis(result: Json, *labels: str) -> str:
    """The first line of the message that has one of these labels, in their order."""
    lines = [" ".join(line.split()) for line in result["message"].splitlines()[1:]]
    found = (line for label in labels for line in lines if line.startswith(label + " "))
    return next(found, "").replace(" ", ": ", 1)


def numbered(count: int) -> dict[str, Any]:
    """Arguments that colour 0 to count - 1: each by itself while that can be read."""
    colours: Colormap = mpl.colormaps["viridis"]
    if count <= len(COLOURS):
        colours = ListedColormap(COLOURS[:count])
    return {"cmap": colours, "norm": Normalize(-0.5, count - 0.5)}


def whole_ticks(axis: Axis, most: int = 6) -> None:
    axis.set_major_locator(MaxNLocator(most, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def centred(edges: Sequence[int]) -> list[float]:
    """Puts each index in the middle of its cell."""
    return [edge - 0.5 for edge in edges]


def mark_ranks(axes: Axes, tokens: Json, *, across: bool, labelled: bool = True) -> None:
    """Draws the borders between ranks, and numbers the pieces, unless there are too many."""
    pieces = tokens["pieces"]
    if not pieces:
        return
    borders = centred([start for start, _ in pieces] + tokens["edges"][-1:])
    for border in borders[1:-1]:
        line = axes.axvline if across else axes.axhline
        line(border, color="white", lw=1.3, alpha=0.7, zorder=1.9)  # to show on dark cells
        line(border, color="#444444", lw=0.5)
    if not labelled:
        return
    narrowest = (borders[-1] - borders[0]) / (MOST_LABELLED_PIECES + 1)
    labels = {
        (start + end) / 2: str(rank)
        for (start, end), (_, rank) in zip(pairwise(borders), pieces, strict=True)
        if end - start >= narrowest
    }
    if labels:
        side = axes.secondary_xaxis("top") if across else axes.secondary_yaxis("right")
        side.set_ticks(list(labels), list(labels.values()))
        side.tick_params(length=0, labelsize=8)
        (side.set_xlabel if across else side.set_ylabel)("rank", fontsize=8)
