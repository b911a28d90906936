"""The pass over a table that finds any bad row before a live model learns the first."""

import hashlib
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.encoding.classes import is_clearly_fewer
from skewstream.encoding.entities import hashed
from skewstream.errors import InputError
from skewstream.evaluation.measures import ACTUAL
from skewstream.live.intake import Intake
from skewstream.live.ledger import Ledger
from skewstream.live.state import State
from skewstream.schema import UNLABELLED


class Checked(NamedTuple):
    n_rows: int
    key: int  # a hash of the rows, by which a state without ids knows a file again


def check_table(intake: Intake, state: State, target: str, has_rows: bool) -> Checked:
    digests, n_rows, latest = (hashlib.sha256(), hashlib.sha256()), 0, -np.inf
    class_counts = state.monitor.overall.counts[ACTUAL, :2].copy()
    for cells, y in intake.labelled_parts(target):
        digests[0].update(y.tobytes())
        id_keys = intake.id_keys(cells)
        if has_rows:
            if (times := intake.timing(cells, y)[0]) is not None:
                new_times = _of_new_rows(times, id_keys, state.timeline.ledger)
                latest = intake.require_time_order(cells, new_times, latest)
            intake.take_up_blank_features(cells, is_learning=True)
            digests[1].update(intake.checked_content(cells, is_wanted=id_keys is None))
        class_counts += np.bincount(y[y != UNLABELLED], minlength=2)[:2]
        n_rows += len(cells)
    if not state.positive_is_confirmed:
        is_named = intake.options.positive is not None
        state.positive_is_confirmed = is_named or _confirms_positive(state, class_counts)
    return Checked(n_rows, int(hashed(["".join(digest.hexdigest() for digest in digests)])[0]))


def _of_new_rows(times: Floats, id_keys: list[int] | None, ledger: Ledger) -> Floats:
    """NaN for the rows that may have been here before, whose labels can come in any order."""
    if id_keys is None:
        return np.full(len(times), np.nan) if ledger.places else times
    return np.where(
        [key in ledger.places or key in ledger.learned for key in id_keys], np.nan, times
    )


def _confirms_positive(state: State, class_counts: Ints) -> bool:
    """A few first rows can make the usual class look like the rarest."""
    n_usual, n_positives = class_counts.tolist()
    if is_clearly_fewer(n_usual, n_positives):
        usual, positive = state.model.encoder_.classes.labels[:2]
        raise InputError(
            f"the first rows made {positive!r} the positive class, as their rarest, but "
            f"{usual!r} now proves rarer. Start a new state with --positive {usual}, or pass "
            f"--positive {positive} to go on"
        )
    return is_clearly_fewer(n_positives, n_usual)
