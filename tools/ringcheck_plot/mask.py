"""The mask, coloured by the rank that computes each pair, and by the ring step when it does."""

import numpy as np
from matplotlib.figure import Figure

from .files import InputError, Json
from .grid import draw_grid, name_heads
from .style import describe, new_figure, numbered, whole_ticks

MOST_GROUPS = 8


def draw(plan: Json) -> Figure:
    if "mask" not in plan:
        raise InputError(f"{plan['name']} has no mask, as an older release planned it; plan again")
    mask, ranks = plan["mask"], plan["case"]["ranks"]
    widest = max(np.diff(mask[side]["edges"]).max(initial=1) for side in ("queries", "keys"))
    binned = f"A cell is up to {widest:,} tokens wide, and has the colours of one of its pairs."
    groups = mask["groups"][:MOST_GROUPS]
    notes = [binned] if widest > 1 else []
    if len(mask["groups"]) > MOST_GROUPS:
        notes.append(f"These are the first {MOST_GROUPS} of {len(mask['groups'])} masks.")
    figure = new_figure(0.6 + 4 * len(groups), describe(plan), " ".join(notes))
    rank = np.array(mask["queries"]["ranks"])[:, np.newaxis]
    step = (rank - np.array(mask["keys"]["ranks"])) % ranks
    panels = [("rank that computes it", rank, ranks), ("ring step", step, plan["steps"])]
    for group, row in zip(groups, figure.subplots(len(groups), 2, squeeze=False), strict=True):
        for axes, (label, values, count) in zip(row, panels, strict=True):
            mesh = draw_grid(axes, mask, group, values, **numbered(count))
            axes.set_title(f"Each pair by {label}, {name_heads(group)}")
            whole_ticks(figure.colorbar(mesh, label=label, shrink=0.8).ax.yaxis, 8)
    return figure
