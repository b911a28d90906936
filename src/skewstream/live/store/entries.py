"""Requests and changes as the content of a journal's record, and back."""

import json
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from skewstream.base.encoded import Predictions
from skewstream.errors import InvalidStateError
from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, Change, Request
from skewstream.live.state import State
from skewstream.online.recent import require_encoded
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block

# A request's arrays, each with its type and whether it has columns: those of its `Block`, the ids,
# when the rows came, and their answers.
_ARRAYS = (
    ("<f8", True),
    ("<i8", False),
    ("<f8", False),
    ("<f8", False),
    ("<i8", True),
    ("<i8", False),
    ("<f8", False),
    ("<f8", True),
    ("<i8", False),
)
# The kind, whether it overrules, the number of rows, and each array's width, or -1 if it is absent.
# A change has the length of its JSON in place of a number of rows.
_HEAD = struct.Struct(f"<B?I{len(_ARRAYS)}i")
_CHANGE, _ABSENT = 255, -1
_MOST_ROWS_JOINED = 8_192


def _arrays_of(request: Request) -> tuple[np.ndarray | None, ...]:
    return *request.rows, request.id_keys, request.received, *(request.answers or (None, None))


def _request_of(kind: int, overrules: bool, arrays: list) -> Request:
    *rows, id_keys, received, proba, chosen = arrays
    answers = None if proba is None else Predictions(proba, chosen)
    return Request(kind, Block(*rows), id_keys, received, overrules, answers)


def pack(entries: Iterable[Request | Change]) -> bytes:
    parts = []
    for entry in entries:
        if isinstance(entry, dict):
            text = json.dumps(entry, default=lambda number: number.item()).encode()
            parts += [_HEAD.pack(_CHANGE, False, len(text), *[_ABSENT] * len(_ARRAYS)), text]
            continue
        arrays = _arrays_of(entry)
        widths = [_ABSENT if a is None else a.shape[1] if a.ndim > 1 else 1 for a in arrays]
        parts.append(_HEAD.pack(entry.kind, entry.overrules, len(entry.received), *widths))
        parts += [
            array.astype(dtype, copy=False).tobytes()
            for array, (dtype, _) in zip(arrays, _ARRAYS, strict=True)
            if array is not None
        ]
    return b"".join(parts)


def unpack(content: memoryview) -> Iterator[Request | Change]:
    offset = 0
    try:
        while offset < len(content):
            kind, overrules, length, *widths = _HEAD.unpack_from(content, offset)
            offset += _HEAD.size
            if kind == _CHANGE:
                yield dict(json.loads(bytes(content[offset : (offset := offset + length)])))
                continue
            arrays: list[np.ndarray | None] = []
            for width, (dtype, has_columns) in zip(widths, _ARRAYS, strict=True):
                shape = (length, width) if has_columns else length
                arrays.append(None if width < 0 else np.ndarray(shape, dtype, content, offset))
                offset += 8 * length * max(width, 0)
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
    """Their arrays are then writable, as those that come from a record are not."""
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
    (X, y, times, _, entities), setup = request.rows, state.setup
    schema = state.model.encoder_.before_stages().schema
    fits: Any = request.kind <= LABELS_ONLY and not any(a is None for a in (X, y, request.received))
    fits = fits and y.min(initial=0) >= UNLABELLED and y.max(initial=0) < schema.n_classes
    if fits and request.has_rows:
        n_entities = 0 if entities is None else entities.shape[1]
        fits = (X.shape[1], n_entities) == (schema.n_features, len(setup.entities))
        fits = fits and (times is not None) == setup.needs_times
    if fits and request.answers:
        proba, chosen = request.answers
        fits = chosen is not None and proba.shape[1] == schema.n_classes
        fits = fits and ((chosen >= 0) & (chosen < schema.n_classes)).all()
        fits = fits and ((proba >= 0) & (proba <= 1)).all()
    if not fits or not (request.has_rows or request.id_keys is not None):
        raise InvalidStateError("the rows in its journal do not fit the model")
    if request.has_rows:
        require_encoded(X, y, schema)
