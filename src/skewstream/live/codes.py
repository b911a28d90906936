"""The codes that a live model's encoder gives out as it reads, which its journal must have."""

from typing import Any

from skewstream.base.learner import Learner
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InvalidStateError
from skewstream.formats.table import Kind
from skewstream.storage.encoders import LABEL_TYPES, listed


class CodeTracker:
    """Tells which categories, labels and blank features an encoder has taken up lately."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.mark_as_known()

    def _summary(self) -> tuple:
        """A few numbers that change with any new code, and are cheap to compare in each turn."""
        encoder, classes = self._encoder, self._encoder.classes
        sizes = map(len, encoder.vocabularies.values())
        return len(encoder.blank), len(classes.codes), classes.positive, *sizes

    def mark_as_known(self) -> None:
        self._known, self._blank = self._summary(), set(self._encoder.blank)
        self._sizes = {name: len(codes) for name, codes in self._encoder.vocabularies.items()}

    def new_codes(self) -> dict[str, Any] | None:
        """What is new since the last call, in terms of JSON for `take_up_codes`, or None."""
        if self._summary() == self._known:
            return None
        encoder, vocabularies = self._encoder, self._encoder.vocabularies
        changes = {
            "filled": sorted(self._blank - encoder.blank),
            "categories": {
                name: list(codes)[self._sizes.get(name, 0) :]
                for name, codes in vocabularies.items()
                if len(codes) != self._sizes.get(name)
            },
            "labels": list(encoder.classes.labels),
            "positive": encoder.classes.positive,
        }
        self.mark_as_known()
        return changes


def take_up_codes(model: Learner, changes: Any) -> None:
    """Have the model's encoder give the codes that another copy of it has given."""
    encoder = model.encoder_
    match changes:
        case {
            "filled": list(filled),
            "categories": dict(categories),
            "labels": list(labels),
            "positive": str() | int() | float() | None as positive,
        } if len(labels) == model.schema_.n_classes or (
            len(labels) > model.schema_.n_classes and model.takes_new_classes
        ):
            filled = [name for name in listed(filled, str) if name in encoder.blank]
        case _:
            raise InvalidStateError("its journal has codes that are incomplete")
    model.settle_blank_features(
        {name: Kind.CATEGORY if name in categories else Kind.NUMBER for name in filled}
    )
    for name, added in categories.items():
        codes = encoder.vocabularies.get(name)
        if codes is None or len(codes) + len(listed(added, str)) > encoder.room[name]:
            raise InvalidStateError(f"its journal has categories that {name!r} has no room for")
        for category in added:
            codes.setdefault(category, len(codes))
    encoder.classes.positive = positive
    encoder.classes.set_labels(list(listed(labels, *LABEL_TYPES)))
