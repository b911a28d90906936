"""What the first rows settled cannot be changed by a later option, and must not seem to be."""

from skewstream.encoding.classes import find_label
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InputError
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import find_name, loose_name
from skewstream.schema import POSITIVE


def refusal(state: object, option: str, settled: object, given: object) -> InputError:
    return InputError(
        f"{state} was started with --{option} {settled}; for {given}, start a new state"
    )


def require_same_reading(
    state: object, encoder: Encoder, id_column: str | None, options: ReadOptions
) -> None:
    """`state` is what messages call the state."""
    if id_column and options.id and loose_name(options.id) != loose_name(id_column):
        raise refusal(state, "id", id_column, options.id)
    _require_same_classes(state, encoder, options)
    for column in options.ignore:
        if (name := find_name(column, encoder.names)) and name not in encoder.blank:
            raise InputError(f"{state} uses the column {name!r}; to ignore it, start a new state")
    for column in (*options.keep, *options.categorical):
        if find_name(column, encoder.names) is None:
            raise InputError(f"{state} has no feature {column!r}; to use it, start a new state")
    for column in options.categorical:
        name = find_name(column, encoder.names)
        if name not in encoder.vocabularies and name not in encoder.blank:
            raise InputError(
                f"{state} takes {name!r} as numbers; for categories, start a new state"
            )


def _require_same_classes(state: object, encoder: Encoder, options: ReadOptions) -> None:
    classes = encoder.classes
    negative, positive = classes.labels[0], classes.labels[POSITIVE]
    if options.positive is not None:
        found = find_label(options.positive, classes.codes)
        if found is None and positive is None:
            classes.positive = options.positive
        elif found is None or found != positive:
            raise refusal(state, "positive", positive, options.positive)
    if options.negative is not None:
        if not classes.others_are_positive:
            raise InputError(f"{state} was started without --negative; for that, start a new state")
        if find_label(options.negative, classes.codes) != negative:
            raise refusal(state, "negative", negative, options.negative)
