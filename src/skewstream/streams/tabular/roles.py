"""Which column is the label, which carry ids and times, and which may be features."""

from dataclasses import dataclass

from skewstream.streams.formats.header import UNNAMED
from skewstream.streams.formats.table import Kind, Table
from skewstream.streams.options import ReadOptions
from skewstream.streams.tabular.cells import as_text
from skewstream.streams.tabular.screening import reason_by_name

_LABEL_NAMES = ("class", "label", "target", "y")


@dataclass
class Roles:
    target: str
    time: str | None
    label_time: str | None
    candidates: dict[str, Kind | None]  # with their kind, if the user gave it
    demanded: set[str]  # features, whatever they look like
    left_out: dict[str, str]  # with the reason


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    row_id, time, label_time = (
        table.require(name) if name else None
        for name in (options.id, options.time, options.label_time)
    )
    left_out = dict.fromkeys(map(table.require, options.ignore), "ignored")
    for name, role in {row_id: "the id", time: "the time", label_time: "the label's time"}.items():
        if name:
            left_out[name] = role
    named = options.target or table.target
    target = table.require(named) if named else _guess_target(table, left_out)
    if target in left_out:
        raise table.error(f"it cannot be both the label and {left_out[target]}", column=target)

    categorical = set(map(table.require, options.categorical))
    demanded = categorical | set(map(table.require, options.keep))
    candidates: dict[str, Kind | None] = {}
    for name in table.columns:
        if name == target or name in left_out:
            continue
        is_input = table.inputs is None or name in table.inputs
        reason = reason_by_name(name) if is_input else "not among the file's @inputs"
        if reason and name not in demanded:
            left_out[name] = reason
        else:
            candidates[name] = Kind.CATEGORY if name in categorical else None
    return Roles(target, time, label_time, candidates, demanded, left_out)


def _guess_target(table: Table, taken: dict[str, str]) -> str:
    """The last column with a label's usual name, or else the last one that holds anything."""
    names = [name for name in reversed(table.columns) if name not in taken]
    for usual in _LABEL_NAMES:
        for name in names:
            if name.casefold() == usual and (usual != "y" or not table.find("x")):
                return name
    first = next(table.parts(), None)
    for name in names:
        is_filler = name.startswith((UNNAMED, "column_")) and first
        if not (is_filler and first and not as_text(first.frame[name]).count()):
            return name
    raise table.error("no column is left to be the label")
