"""The wrong pairs that a probe showed, on the mask that was expected."""

from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .files import InputError, Json, pictures_of
from .grid import draw_grid, name_heads
from .style import describe, diagnosis, new_figure

EXPECTED = "#d3dce6"
FAULTS = {
    "missed": ("missed", "#0050a0", "X"),
    "extra": ("wrongly seen", "#d55e00", "o"),
    "doubled": ("counted twice", "#000000", "D"),
    "padding": ("sees padding", "#cc79a7", ">"),
}


def marks(fault: str) -> Json:
    label, colour, marker = FAULTS[fault]
    return {"label": label, "color": colour, "marker": marker, "mec": "white", "mew": 0.4}


def draw_whole(axes: Axes, mask: Json, pairs: list[Json]) -> None:
    """A run of tokens is a line. Padding has no place among the keys, so it is at their end."""
    last_key = mask["keys"]["edges"][-1] - 0.5
    for pair in pairs:
        queries, keys = pair["queries"], pair["keys"] or {"first": last_key, "last": last_key}
        ends = [keys["first"], keys["last"]], [queries["first"], queries["last"]]
        axes.plot(*ends, lw=1, ms=6, clip_on=False, zorder=3, **marks(pair["fault"]))


def tokens_within(side: Json, axis: Json) -> list[int]:
    """A run that has gaps is of one rank's tokens. Where those are unknown, only its ends are."""
    tokens = [t for t in axis["edges"][:-1] if side["first"] <= t <= side["last"]]
    if side["count"] > side["last"] - side["first"]:
        return tokens
    if axis["ranks"] is None:
        return [t for t in tokens if t in (side["first"], side["last"])]
    return [t for t in tokens if axis["ranks"][t - axis["edges"][0]] == side["rank"]]


def draw_close_up(axes: Axes, mask: Json, pairs: list[Json]) -> None:
    for pair in (pair for pair in pairs if pair["keys"]):
        keys = tokens_within(pair["keys"], mask["keys"])
        for query in tokens_within(pair["queries"], mask["queries"]):
            axes.plot(keys, [query] * len(keys), ls="", ms=9, **marks(pair["fault"]))


def of_heads(group: Json, pairs: list[Json]) -> list[Json]:
    return [pair for pair in pairs if pair["head"] in range(*group["heads"])]


def draw(result: Json) -> Figure:
    pictures = pictures_of(result)
    pairs, mask, close_up = pictures["pairs"], pictures["mask"], pictures["close_up"]
    if not pairs:
        raise InputError(f"{result['name']} has no wrong pairs that a probe could name; try errors")
    figure = new_figure(
        5.6, describe(result), diagnosis(result, "pairs"), diagnosis(result, "cause", "pattern")
    )
    groups = [group for group in mask["groups"] if of_heads(group, pairs)]
    panels = figure.subplots(1, len(groups) + bool(close_up), squeeze=False)[0]
    expected = ListedColormap([EXPECTED])
    for axes, group in zip(panels, groups, strict=False):
        draw_grid(axes, mask, group, 0, cmap=expected)
        draw_whole(axes, mask, of_heads(group, pairs))
        axes.set_title(f"Whole mask, {name_heads(group)}")
    if close_up:
        group = next(group for group in close_up["groups"] if of_heads(group, pairs[:1]))
        draw_grid(panels[-1], close_up, group, 0, cmap=expected, edgecolors="#eeeeee", lw=0.5)
        draw_close_up(panels[-1], close_up, of_heads(group, pairs))
        panels[-1].set_title("Close-up: a cell is one pair")
    faults = [fault for fault in FAULTS if any(pair["fault"] == fault for pair in pairs)]
    panels[0].legend(
        handles=[Patch(color=EXPECTED, label="should be seen")]
        + [Line2D([], [], ls="", ms=8, **marks(fault)) for fault in faults],
        title="Only a sample of the wrong rows is marked.",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.12),
        ncols=3,
        frameon=False,
    )
    return figure
