"""Time and speed of each case, with a bar for each file and backend."""

from collections import Counter

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .files import InputError, Json
from .style import COLOURS, counted, new_figure, plain, rounded

MOST_BARS = 300
PANELS = {"Time of a forward and a backward (shorter is better)": "s", "Speed": "FLOP/s"}


def name_cases(results: list[Json]) -> list[str]:
    """Cases of one name, as those from flags are, are told apart by the keys that differ."""
    names = []
    for result in results:
        alike = [other["case"] for other in results if other["name"] == result["name"]]
        keys = [
            f"{key} {plain(str(value), 20)}"
            for key, value in result["case"].items()
            if key != "seed" and any(case.get(key) != value for case in alike)
        ]
        names.append(", ".join([result["name"], *keys]))
    return names


def name_series(results: list[Json], cases: list[str]) -> list[str]:
    """Files are named only if the backend alone would put two bars in one place."""
    places = Counter(zip(cases, (result["backend"] for result in results), strict=True))
    if max(places.values()) == 1:
        return [result["backend"] for result in results]
    return [f"{result['backend']} ({result['file']})" for result in results]


def draw(every: list[Json]) -> Figure:
    results = [result for result in every if "flops" in result]
    if not results:
        raise InputError(
            "no case was timed, or an older release did it; use ringcheck bench --json"
        )
    if len(results) > MOST_BARS:
        raise InputError(f"{len(results)} bars are over {MOST_BARS}; choose some with --case")
    cases = name_cases(results)
    series = name_series(results, cases)
    rows, colours = list(dict.fromkeys(cases)), list(dict.fromkeys(series))
    if len(colours) > len(COLOURS):
        raise InputError(f"{len(colours)} series are over {len(COLOURS)}; give fewer files")
    untimed = len(every) - len(results)
    figure = new_figure(
        1.6 + len(rows) * (0.12 + 0.2 * len(colours)),
        "ringcheck bench" + (f", without {counted(untimed, 'untimed case')}" if untimed else ""),
    )
    slots = [colours.index(one) for one in series]
    height = 0.8 / len(colours)
    places = [rows.index(c) - 0.4 + (s + 0.5) * height for c, s in zip(cases, slots, strict=True)]
    times = [result["seconds"] for result in results]
    speeds = [result["flops"] / result["seconds"] for result in results]
    panels = figure.subplots(1, 2, sharey=True, squeeze=False)[0]
    for axes, (title, unit), values in zip(panels, PANELS.items(), (times, speeds), strict=True):
        bars = axes.barh(places, values, height, color=[COLOURS[slot] for slot in slots])
        axes.bar_label(bars, [rounded(value, unit) for value in values], padding=3)
        axes.set(title=title, xlim=(0, 1.4 * max(values) or 1), xticks=[])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [plain(row, 50) for row in rows])
    panels[0].set_ylim(len(rows) - 0.5, -0.5)
    panels[0].legend(
        [Patch(color=colour) for colour in COLOURS[: len(colours)]],
        [plain(name, 50) for name in colours],
        loc="upper left",
        bbox_to_anchor=(0, 0),
        frameon=False,
    )
    return figure
