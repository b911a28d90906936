"""Requests and changes as the content of a journal's record, and back."""

import json
import struct
from collections.abc import Iterable, Iterator

import numpy as np

from skewstream.base.encoded import Predictions
from skewstream.errors import InvalidStateError
from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, Change, Request
from skewstream.live.setup import Setup
from skewstream.live.state import State
from skewstream.online.recent import require_encoded
from skewstream.schema import UNLABELLED, Schema
from skewstream.streams.base import Block

# A request's arrays in the order in which they are stored: their types, and whether they are 2-D.
_ARRAYS = (
    ("<f8", True),  # X
    ("<i8", False),  # y
    ("<f8", False),  # times
    ("<f8", False),  # label_times
    ("<i8", True),  # entities
    ("<i8", False),  # id_keys
    ("<f8", False),  # received
    ("<f8", True),  # the answers' probabilities
    ("<i8", False),  # the answers' classes
)
# An entry starts with its kind, whether it overrules, its number of rows, and each array's width.
# A change has the length of its JSON in place of a number of rows.
_HEAD = struct.Struct(f"<B?I{len(_ARRAYS)}i")
_CHANGE, _ABSENT = 255, -1
_BYTES_PER_VALUE = 8
_MOST_ROWS_JOINED = 8_192


def _arrays_of(request: Request) -> tuple[np.ndarray | None, ...]:
    return *request.rows, request.id_keys, request.received, *(request.answers or (None, None))


def _request_of(kind: int, overrules: bool, arrays: list) -> Request:
    *rows, id_keys, received, proba, chosen = arrays
    answers = None if proba is None else Predictions(proba, chosen)
    return Request(kind, Block(*rows), id_keys, received, overrules, answers)


def _width_of(array: np.ndarray | None) -> int:
    if array is None:
        return _ABSENT
    return array.shape[1] if array.ndim > 1 else 1


def pack(entries: Iterable[Request | Change]) -> bytes:
    """Write the entries of one turn as the content of one record."""
    parts = []
    for entry in entries:
        if isinstance(entry, dict):
            text = json.dumps(entry, default=lambda number: number.item()).encode()
            parts += [_HEAD.pack(_CHANGE, False, len(text), *[_ABSENT] * len(_ARRAYS)), text]
            continue
        arrays = _arrays_of(entry)
        widths = map(_width_of, arrays)
        parts.append(_HEAD.pack(entry.kind, entry.overrules, len(entry.received), *widths))
        parts += [
            array.astype(dtype, copy=False).tobytes()
            for array, (dtype, _) in zip(arrays, _ARRAYS, strict=True)
            if array is not None
        ]
    return b"".join(parts)


def unpack(content: memoryview) -> Iterator[Request | Change]:
    """Yield the entries of a record. Their arrays are views of it, and cannot be written to."""
    offset = 0
    try:
        while offset < len(content):
            kind, overrules, length, *widths = _HEAD.unpack_from(content, offset)
            offset += _HEAD.size
            if kind == _CHANGE:
                yield dict(json.loads(bytes(content[offset : offset + length])))
                offset += length
                continue
            arrays: list[np.ndarray | None] = []
            for width, (dtype, has_columns) in zip(widths, _ARRAYS, strict=True):
                shape = (length, width) if has_columns else length
                arrays.append(None if width < 0 else np.ndarray(shape, dtype, content, offset))
                offset += _BYTES_PER_VALUE * length * max(width, 0)
            yield _request_of(kind, overrules, arrays)
    except (struct.error, ValueError, TypeError, RecursionError) as error:
        raise InvalidStateError(f"a record of its journal cannot be read ({error})") from None


def may_join(earlier: Request | Change | None, later: Request | Change, state: State) -> bool:
    """Whether two entries in a row do the same as one request that has the rows of both."""
    if not (isinstance(earlier, Request) and isinstance(later, Request)):
        return False
    if earlier.kind != TO_ANSWER or later.kind != TO_ANSWER:
        return False
    first, second = earlier.rows.times, later.rows.times
    if first is None or second is None or not state.setup.schedule.goes_by_time:
        return True
    # Within one request, the clock by which labels fall due never goes back.
    return bool((np.diff(np.concatenate([first, second])) >= 0).all())


def join(requests: list[Request]) -> Request:
    """Make one request of several. Its arrays are writable copies, as the kernels need them."""
    try:
        arrays = [
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*map(_arrays_of, requests), strict=True)
        ]
    except ValueError:
        raise InvalidStateError("the rows in its journal do not fit each other") from None
    return _request_of(requests[0].kind, requests[0].overrules, arrays)


def runs_of(entries: Iterable[Request | Change], state: State) -> Iterator[list[Request] | Change]:
    """The entries, with requests gathered where they can be redone at once, ten times as fast."""
    run: list[Request] = []
    n_rows = 0
    for entry in entries:
        if run and (n_rows > _MOST_ROWS_JOINED or not may_join(run[-1], entry, state)):
            yield run
            run, n_rows = [], 0
        if isinstance(entry, Request):
            run.append(entry)
            n_rows += len(entry.received)
        else:
            yield entry
    if run:
        yield run


def require_fitting(request: Request, state: State) -> None:
    """Refuse a request from a file if it would lead a kernel outside its arrays."""
    schema = state.model.encoder_.before_stages().schema
    if not (_rows_fit(request, state.setup, schema) and _answers_fit(request.answers, schema)):
        raise InvalidStateError("the rows in its journal do not fit the model")
    if request.has_rows:
        require_encoded(request.rows.X, request.rows.y, schema)


def _rows_fit(request: Request, setup: Setup, schema: Schema) -> bool:
    X, y, times, _, entities = request.rows
    if request.kind > LABELS_ONLY or any(array is None for array in (X, y, request.received)):
        return False
    if y.min(initial=0) < UNLABELLED or y.max(initial=0) >= schema.n_classes:
        return False
    if not request.has_rows:
        return request.id_keys is not None
    n_entities = 0 if entities is None else entities.shape[1]
    has_widths = (X.shape[1], n_entities) == (schema.n_features, len(setup.entities))
    return has_widths and (times is not None) == setup.needs_times


def _answers_fit(answers: Predictions | None, schema: Schema) -> bool:
    if answers is None:
        return True
    proba, chosen = answers
    if chosen is None or proba.shape[1] != schema.n_classes:
        return False
    are_classes = ((chosen >= 0) & (chosen < schema.n_classes)).all()
    return bool(are_classes and ((proba >= 0) & (proba <= 1)).all())
