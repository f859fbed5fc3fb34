"""A mask as a grid of queries by keys."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from numpy.typing import ArrayLike

from .files import InputError, Json
from .style import centred, mark_ranks, whole_ticks


def draw_grid(axes: Axes, mask: Json, group: Json, values: ArrayLike, **colours: Any) -> QuadMesh:
    """Shows `values` in the cells that a group of heads sees."""
    queries, keys = centred(mask["queries"]["edges"]), centred(mask["keys"]["edges"])
    hidden = np.ones((len(queries) - 1, len(keys) - 1), dtype=bool)
    if hidden.size == 0:
        raise InputError("the case has no queries or no keys, so it has no mask to draw")
    for row, first, end in group["visible"]:
        hidden[row, first:end] = False
    cells = np.where(hidden, np.nan, values)
    mesh = axes.pcolormesh(keys, queries, cells, rasterized=True, **colours)
    axes.set(xlim=(keys[0], keys[-1]), ylim=(queries[-1], queries[0]))
    axes.set(xlabel="key", ylabel="query")
    whole_ticks(axes.xaxis, 4)
    whole_ticks(axes.yaxis)
    mark_ranks(axes, mask["keys"], across=True)
    mark_ranks(axes, mask["queries"], across=False)
    return mesh


def name_heads(group: Json) -> str:
    first, end = group["heads"]
    return f"head {first}" if end == first + 1 else f"heads {first}..{end - 1}"
