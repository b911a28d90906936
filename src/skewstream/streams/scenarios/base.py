"""What generated streams have in common."""

import hashlib
import math

lazy from matplotlib.figure import Figure

from skewstream.jit import source_digest
from skewstream.streams.base import Stream
lazy from skewstream.streams.scenarios.figure import drift_figure

# A drift that follows a sigmoid counts as lasting from 5 % to 95 % of its way.
LOGIT_OF_95_PERCENT = math.log(19)


class Generated(Stream):
    """A generated stream. It is a frozen dataclass, whose parameters settle every row."""

    is_benchmark = True

    def fingerprint(self) -> str:
        """Return a hash of the parameters and of the code that generates the rows."""
        recipe = repr(self) + source_digest(type(self).__module__)
        return hashlib.sha256(recipe.encode()).hexdigest()

    def description(self) -> str:
        """Return the call that makes this stream again."""
        return repr(self)

    def plot(self, features: tuple[int, int] = (0, 1), n_rows: int = 2_000) -> Figure:
        """Draw the rows before, during and after the first drift, as scatter plots.

        Parameters
        ----------
        features : tuple of two int, default=(0, 1)
            The numbers of the features on the horizontal and the vertical axis.
        n_rows : int, default=2_000
            The number of rows in each panel.

        Returns
        -------
        matplotlib.figure.Figure
            Three panels, or one for a stream without drift.
        """
        return drift_figure(self, features, n_rows)
