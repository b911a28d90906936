"""Refusing options that contradict what a state has settled, since they would have no effect."""

from skewstream.disk import AnyPath
from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.classes import find_label
from skewstream.encoding.encoder import Encoder
from skewstream.errors import InputError
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import find_name, loose_name
from skewstream.live.setup import Setup
from skewstream.schema import NEGATIVE, POSITIVE


def require_agreement(
    path: AnyPath, setup: Setup, encoder: Encoder, options: ReadOptions, delay: AnyDuration | None
) -> None:
    """Raise an `InputError` if an option contradicts the state that was read from `path`."""
    options.require_time(setup.time)
    _require_same_classes(path, encoder, options)
    _require_same_features(path, encoder, options, setup.entities)
    _require_same_columns(path, setup, options)
    durations = {
        "delay": (setup.delay, delay),
        "negative-after": (setup.negative_after, options.negative_after),
    }
    for option, (settled, given) in durations.items():
        if given is not None and format_duration(given) != settled:
            raise contradiction(path, option, settled, given)
    if setup.history and not options.history:
        raise InputError(f"{path} keeps a history; for --no-history, start a new state")


def contradiction(path: AnyPath, option: str, settled: object, given: object) -> InputError:
    """The error for an option whose `given` value is not the one that the state has settled."""
    how = f"without --{option}" if settled is None else f"with --{option} {settled}"
    return InputError(f"{path} was started {how}; for {given}, start a new state")


def _require_same_columns(path: AnyPath, setup: Setup, options: ReadOptions) -> None:
    # A state without ids may still take some up, and one without times ignores any.
    columns: dict[str, tuple[str | None, str | None]] = {}
    if setup.id:
        columns["id"] = setup.id, options.id
    if setup.time:
        columns["time"] = setup.time, options.time
        columns["label-time"] = setup.label_time, options.label_time
    for option, (settled, given) in columns.items():
        if given and loose_name(given) != loose_name(settled or ""):
            raise contradiction(path, option, settled, given)


def _require_same_features(
    path: AnyPath, encoder: Encoder, options: ReadOptions, entities: list[str]
) -> None:
    used = [*(name for name in encoder.names if name not in encoder.blank), *entities]
    for column in options.ignore:
        if name := find_name(column, set(used)):
            raise InputError(f"{path} uses the column {name!r}; to ignore it, start a new state")
    for column in (*options.keep, *options.categorical):
        if find_name(column, encoder.names) is None:
            raise InputError(f"{path} has no feature {column!r}; to use it, start a new state")
    for column in options.categorical:
        name = find_name(column, encoder.names)
        if name not in encoder.vocabularies and name not in encoder.blank:
            raise InputError(f"{path} takes {name!r} as numbers; for categories, start a new state")
    for column in options.entity:
        if find_name(column, entities) is None:
            raise InputError(f"{path} has no entity {column!r}; to use it, start a new state")


def _require_same_classes(path: AnyPath, encoder: Encoder, options: ReadOptions) -> None:
    classes = encoder.classes
    negative, positive = classes.labels[NEGATIVE], classes.labels[POSITIVE]
    if options.positive is not None:
        found = find_label(options.positive, classes.codes)
        if found != positive:
            raise contradiction(path, "positive", positive, options.positive)
    if options.negative is not None:
        is_same = find_label(options.negative, classes.codes) == negative
        if not (is_same and classes.others_are_positive):
            settled = negative if classes.others_are_positive else None
            raise contradiction(path, "negative", settled, options.negative)
