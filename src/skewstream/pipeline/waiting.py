"""The rows that wait for their labels, or for a correction of those."""

from collections.abc import Sequence

import numpy as np

from skewstream.arrays import Bools, Floats, Floats32, Ints
from skewstream.base.turns import NOWHERE
from skewstream.errors import InvalidStateError
from skewstream.jit import row_kernel
from skewstream.online.recent import require_encoded
from skewstream.pipeline.history.evidence import N_PROBES
from skewstream.pipeline.places import N_FREE, Places, change_holders, take_places
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.storage.states import Stored

# By default so many rows may wait, or fewer if their features would exceed so many values.
_MOST_ROWS, _MOST_VALUES = 1_000_000, 2**25
# The attributes of `WaitingRows` that have an entry for each place, under their names in files.
_COLUMNS = (
    "rows",
    "labels",
    "chosen",
    "scores",
    "opinions",
    "numbers",
    "entities",
    "times",
    "label_times",
    "probes",
)


def most_waiting(n_features: int) -> int:
    """How many rows may wait, unless the user says otherwise."""
    return min(_MOST_ROWS, _MOST_VALUES // n_features)


class WaitingRows:
    """Keeps what each row was served: its features, and each model's opinions, class and score.

    It also keeps the row's entities, times and probes, which the history needs when a label comes.
    A row has a place from `reserve` until all who `hold` it have let it go with `release`. Whoever
    reserved it knows which row it is: a schedule by when its label is due, a live model by its id.
    """

    def __init__(self, n_features: int, n_opinions: Sequence[int], n_entities: int) -> None:
        n_models = len(n_opinions)
        self.rows = np.empty((0, n_features))
        self.labels = np.empty(0, np.int64)  # the latest that has come, if any
        self.chosen = np.empty((0, n_models), np.int64)
        self.scores = np.empty((0, n_models))
        self.numbers = np.empty((0, n_models), np.int64)  # in each model's order of arrival
        self.entities = np.empty((0, n_entities), np.int64)
        self.times, self.label_times = np.empty(0), np.empty(0)
        self.probes = np.empty((0, n_entities, N_PROBES))
        self.extras: dict[str, np.ndarray] = {}  # further columns that a live model keeps
        self.forget_opinions(n_opinions)
        self.places = Places(np.empty(0, np.int64), np.empty(0, np.int64), np.zeros(2, np.int64))

    def __len__(self) -> int:
        n_free, n_ever_used = self.places.counts.tolist()
        return n_ever_used - n_free

    def forget_opinions(self, n_opinions: Sequence[int]) -> None:
        """Drop all opinions, and keep so many for each model from now on."""
        self.first_opinions = np.cumsum([0, *n_opinions]).tolist()
        self.opinions = np.full((len(self.rows), sum(n_opinions)), np.nan, np.float32)

    def opinions_of(self, model: int) -> Floats32:
        """One model's opinions, as a view of shape (n_places, n_opinions)."""
        if len(self.first_opinions) == 2:  # There is one model, so a slice would only cost time.
            return self.opinions
        return self.opinions[:, self.first_opinions[model] : self.first_opinions[model + 1]]

    def reserve(self, n_rows: int) -> Ints:
        """Take so many free places, each of which then has one holder."""
        self.make_room(n_rows)
        taken = np.empty(n_rows, np.int64)
        take_places(self.places, taken)
        return taken

    def hold(self, places: Ints) -> None:
        change_holders(self.places, places, 1)

    def release(self, places: Ints) -> None:
        change_holders(self.places, places, -1)

    def make_room(self, n_more_rows: int) -> None:
        """Lengthen the arrays if so many more rows would not fit. Unused room takes no memory."""
        n_free, n_used = self.places.counts.tolist()
        if (needed := n_used - n_free + n_more_rows) <= len(self.rows):
            return
        size = max(needed, len(self.rows) * 3 // 2)

        def lengthened(array: np.ndarray) -> np.ndarray:
            longer = np.zeros((size, *array.shape[1:]), array.dtype)
            longer[:n_used] = array[:n_used]
            return longer

        for name in _COLUMNS:
            setattr(self, name, lengthened(getattr(self, name)))
        self.extras = {name: lengthened(column) for name, column in self.extras.items()}
        n_holders, free, counts = self.places
        self.places = Places(lengthened(n_holders), lengthened(free), counts)

    def replace_labels(self, is_arrival: Bools, y: Ints, places: Ints) -> tuple[Ints, int]:
        """Note the events' labels. Returns the label that each corrects, and how many there are."""
        replaced = np.empty(len(y), np.int64)
        return replaced, _replace_labels(self.labels, is_arrival, y, places, replaced)

    def exchange_answers(
        self, model: int, is_arrival: Bools, places: Ints, proba: Floats, chosen: Ints
    ) -> Floats:
        """Keep a model's answers to rows that are to wait, and fetch those of late labels' rows.

        Returns each event's probability of the positive class.
        """
        scores = np.empty(len(places))
        _exchange_answers(
            self.chosen, self.scores, model, is_arrival, places, proba, chosen, scores
        )
        return scores

    def stored_parts(self) -> dict[str, np.ndarray]:
        """The columns up to the last place in use.

        Rows keep their places, which saves gathering them.
        """
        n_used = np.flatnonzero(self.places.n_holders).max(initial=-1) + 1
        columns = {name: getattr(self, name) for name in _COLUMNS} | self.extras
        return {name: column[:n_used] for name, column in columns.items()}

    def restore(self, stored: Stored) -> None:
        """Read the columns, with no place held yet.

        Each holder must then `claim` its places, and `free_unclaimed` must come last.
        """
        n_used = len(stored.array("labels", np.int64, None))

        def stored_like(name: str, column: np.ndarray) -> np.ndarray:
            # Rows that waited in an older format have no opinions.
            if name == "opinions" and not stored.array(name, column.dtype, n_used, None).size:
                return np.full((n_used, column.shape[1]), np.nan, column.dtype)
            array = stored.array(name, column.dtype, n_used, *column.shape[1:])
            return np.require(array, requirements=["C", "W"])

        for name in _COLUMNS:
            setattr(self, name, stored_like(name, getattr(self, name)))
        self.extras = {name: stored_like(name, column) for name, column in self.extras.items()}
        n_holders, free = np.zeros((2, n_used), np.int64)
        self.places = Places(n_holders, free, np.array([0, n_used]))
        require_encoded(self.rows, np.abs(np.r_[self.chosen.ravel(), self.labels]), stored.schema)

    def claim(self, places: Ints) -> None:
        """Hold places whose numbers come from a file."""
        if ((places < 0) | (places >= len(self.rows))).any():
            raise InvalidStateError("it refers to a waiting row that is not there")
        self.hold(np.array(places))

    def free_unclaimed(self) -> None:
        """After `restore`, free the places that nobody has claimed."""
        unclaimed = np.flatnonzero(self.places.n_holders == 0)
        self.places.free[: len(unclaimed)] = unclaimed[::-1]
        self.places.counts[N_FREE] = len(unclaimed)


@row_kernel
def _replace_labels(labels: Ints, is_arrival: Bools, y: Ints, places: Ints, replaced: Ints) -> int:
    """See `replace_labels`. `labels` has shape (n_places,), and the others (n_events,)."""
    n_labels = 0
    for i in range(len(y)):
        replaced[i] = UNLABELLED if is_arrival[i] else labels[places[i]]
        n_labels += y[i] != UNLABELLED
        if places[i] != NOWHERE:
            labels[places[i]] = y[i]
    return n_labels


@row_kernel
def _exchange_answers(
    kept_chosen: Ints,
    kept_scores: Floats,
    model: int,
    is_arrival: Bools,
    places: Ints,
    proba: Floats,
    chosen: Ints,
    scores: Floats,
) -> None:
    """See `exchange_answers`.

    Parameters
    ----------
    kept_chosen, kept_scores : shape (n_places, n_models)
    is_arrival, places, chosen, scores : shape (n_events,)
    proba : shape (n_events, n_classes)
    """
    for i, place in enumerate(places):
        scores[i] = proba[i, POSITIVE]
        if not is_arrival[i]:
            chosen[i], scores[i] = kept_chosen[place, model], kept_scores[place, model]
        elif place != NOWHERE:
            kept_chosen[place, model], kept_scores[place, model] = chosen[i], scores[i]
