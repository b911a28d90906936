"""The picture of a scenario's rows around its first drift."""

from itertools import cycle

from matplotlib.figure import Figure

from skewstream.colours import COLOURS
from skewstream.plotting import MAJORITY_COLOUR, MINORITY_COLOUR, new_figure, plain
from skewstream.streams.base import Block, Stream


def drift_figure(stream: Stream, features: tuple[int, int], n_rows: int) -> Figure:
    """Draw `n_rows` rows from before, during and after the drift, as `Generated.plot` describes."""
    starts = {"no drift": 0}
    if stream.drift_spans:
        span = stream.drift_spans[0]
        middle = (span.start + span.end - n_rows) // 2
        starts = {"before": span.start - n_rows, "during": middle, "after": span.end}
    last_start = stream.n_rows - n_rows if stream.n_rows else max(starts.values())
    figure, panels = new_figure(columns=len(starts), height=3.4, sharex=True, sharey=True)
    for axes, (title, wanted) in zip(panels, starts.items(), strict=True):
        start = max(min(wanted, last_start), 0)
        X, y, *_ = _rows_between(stream, start, start + n_rows)
        colours = cycle((MAJORITY_COLOUR, MINORITY_COLOUR, COLOURS[0], *COLOURS[2:]))
        for label, colour in zip(range(stream.schema.n_classes), colours, strict=False):
            across, up = X[y == label][:, features].T
            axes.scatter(across, up, s=6, color=colour, label=f"class {label}")
        axes.set_title(f"{title} (from row {start:,})")
        axes.set_xlabel(stream.schema.names[features[0]])
    panels[0].set_ylabel(stream.schema.names[features[1]])
    panels[0].legend()
    figure.suptitle(plain(stream.name))
    return figure


def _rows_between(stream: Stream, start: int, end: int) -> Block:
    parts, first = [], 0
    for block in stream.blocks():
        if first + len(block.y) > start:
            parts.append(block.take(slice(max(start - first, 0), end - first)))
        first += len(block.y)
        if first >= end:
            break
    return Block.join(parts)
