"""Each tensor's error over its bound, by token and head."""

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure

from .files import Json, pictures_of
from .style import centred, describe, diagnosis, mark_ranks, new_figure, whole_ticks

DECADES = 2  # of the scale, on each side of the bound
SHADES = 64


def colours() -> Colormap:
    """Pale up to the bound and strong above it, with a jump, so that a wrong row stands out."""
    right = mpl.colormaps["Blues"](np.linspace(0.03, 0.35, SHADES))
    wrong = mpl.colormaps["inferno"](np.linspace(0.62, 0.1, SHADES))
    return ListedColormap(np.vstack([right, wrong])).with_extremes(bad="#999999")


def draw(result: Json) -> Figure:
    pictures = pictures_of(result)
    maps, passed = pictures["errors"], result.get("verdict") == "pass"
    figure = new_figure(
        1.6 + sum(0.8 + 0.04 * len(errors["percent"]) for errors in maps.values()),
        describe(result),
        "passed" if passed else result["message"].partition("\n")[0],
        diagnosis(result, "cause", "pattern", "likely"),
    )
    panels = figure.subplots(len(maps), squeeze=False)[:, 0]
    above = None
    for axes, (tensor, errors) in zip(panels, maps.items(), strict=True):
        percent = np.array(errors["percent"], dtype=float)
        # Percents are rounded up, so 100 is still within the bound.
        decades = np.log10(np.where(percent > 0, percent, np.nan) / 100.5)
        mesh = axes.pcolormesh(
            centred(errors["tokens"]),
            centred(errors["heads"]),
            decades,
            cmap=colours(),
            norm=Normalize(-DECADES, DECADES),
            rasterized=True,
        )
        axes.invert_yaxis()
        axes.set_ylabel(f"{tensor}\n{'KV head' if errors['axis'] == 'keys' else 'head'}")
        whole_ticks(axes.xaxis, 10)
        whole_ticks(axes.yaxis, 4)
        tokens = pictures["mask"][errors["axis"]]
        mark_ranks(axes, tokens, across=True, labelled=tokens != above)
        above = tokens
    panels[-1].set_xlabel("token")
    bar = figure.colorbar(mesh, ax=list(panels), extend="max", pad=0.02, aspect=30)
    bar.set_label("worst error over its bound: wrong above 1")
    powers = range(-DECADES, DECADES + 1)
    bar.set_ticks(powers, labels=[f"{10.0**power:g}" for power in powers])
    return figure
