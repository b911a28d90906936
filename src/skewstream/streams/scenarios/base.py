"""What generated streams have in common."""

import hashlib

lazy from matplotlib.figure import Figure

from skewstream.jit import source_digest
from skewstream.streams.base import Stream
lazy from skewstream.streams.scenarios.figure import drift_figure


class Generated(Stream):
    """A stream that is a dataclass of its parameters."""

    is_benchmark = True

    def fingerprint(self) -> str:
        recipe = repr(self) + source_digest(type(self).__module__)
        return hashlib.sha256(recipe.encode()).hexdigest()

    def description(self) -> str:
        return repr(self)

    def plot(self, features: tuple[int, int] = (0, 1), n_rows: int = 2_000) -> Figure:
        """Two features before, during and after the first drift."""
        return drift_figure(self, features, n_rows)
