"""A whole state as a model's archive with further parts, and back."""

from dataclasses import replace
from typing import IO, Any

from skewstream.disk import AnyPath, atomic_write
from skewstream.errors import InvalidStateError
from skewstream.live.setup import Setup
from skewstream.live.state import LIMIT_OF_WAITING_ROWS, State
from skewstream.live.store.journal import Position
from skewstream.storage import models
from skewstream.storage.archive import dump_archive
from skewstream.storage.states import Stored, arrays_of


def save_state(state: State, path: AnyPath) -> None:
    """Put this state in place of whatever is at `path`. A new file is private to its owner."""
    with atomic_write(path, is_private=True) as file:
        write_snapshot(state, Position.first(), file)


def write_snapshot(state: State, position: Position, file: IO[bytes]) -> None:
    """Write the state, and the start of a journal that goes on from `position`."""
    manifest, arrays = models.pack(state.model)
    manifest["live"] = {
        "setup": state.setup.described(),
        "max_waiting": state.max_waiting,
        "totals": state.totals,
        "positive_is_confirmed": state.positive_is_confirmed,
    }
    for name, part in state.stored_parts().items():
        arrays.update(arrays_of(part, name))
    dump_archive(file, manifest, arrays)
    file.write(position.packed())


def state_from(manifest: dict[str, Any], stored: Stored) -> State:
    """Rebuild the state of a snapshot, or make a new one round the model of a plain model file."""
    model = models.unpack(manifest, stored)
    encoder = model.encoder_
    match manifest.get("live"):
        case None:  # The model has not been live. From now on its classes keep their codes.
            state = State(model, Setup(), None)
            state.positive_is_confirmed = encoder.schema.positive_is_known
            encoder.schema = replace(encoder.schema, positive_is_known=True)
        case {
            "setup": setup,
            "max_waiting": int(max_waiting),
            "totals": dict(totals),
            "positive_is_confirmed": bool(is_confirmed),
        } if 1 <= max_waiting <= LIMIT_OF_WAITING_ROWS:
            state = State(model, Setup.from_description(setup, encoder), max_waiting)
            state.totals.update({k: n for k, n in totals.items() if isinstance(n, int)})
            state.positive_is_confirmed = is_confirmed
            replace(stored, schema=model.schema_).fill_each(state.stored_parts())
            state.waiting.free_unclaimed()
        case _:
            raise InvalidStateError("its live part is incomplete")
    return state
