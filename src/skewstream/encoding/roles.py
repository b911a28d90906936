"""Which column is the label, which carry ids and times, and which may be features."""

from dataclasses import dataclass

from skewstream.encoding.kinds import stripped
from skewstream.formats.header import NUMBERED, UNNAMED
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Kind, Table

_LABEL_NAMES = ("class", "label", "target", "y")


@dataclass
class Roles:
    """The part that each column plays, as far as the options and the header settle it."""

    target: str
    time: str | None
    label_time: str | None
    candidates: dict[str, Kind | None]  # possible features, with their kind if the user gave it
    demanded: set[str]  # what the user wants as features, whatever they look like
    left_out: dict[str, str]  # with the reason; the survey adds to these
    row_id: str | None
    entities: list[str]  # those that the user named
    kept: set[str]  # those of the demanded that `keep` names, which are not searched for entities


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    """Match the options to the table's columns, and refuse a column that has two roles."""
    options.require_time()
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
    kept = set(map(table.require, options.keep))
    demanded = categorical | kept
    entities = list(dict.fromkeys(map(table.require, options.entity)))
    for entity in entities:
        other_role = "the label" if entity == target else left_out.get(entity)
        if other_role:
            raise table.error(f"it cannot be both an entity and {other_role}", column=entity)
    candidates: dict[str, Kind | None] = {}
    for name, column in table.columns.items():
        if name == target or name in left_out:
            continue
        if column.repeats == target and name not in demanded:
            left_out[name] = "named like the label"
        elif column.is_index and name not in demanded:
            left_out[name] = "the saved frame's index"
        elif table.inputs is not None and name not in (*table.inputs, *demanded):
            left_out[name] = "not among the file's @inputs"
        else:
            candidates[name] = Kind.CATEGORY if name in categorical else None
    return Roles(target, time, label_time, candidates, demanded, left_out, row_id, entities, kept)


def _guess_target(table: Table, taken: dict[str, str]) -> str:
    """The last column with a label's usual name, or else the last one that could be a label."""
    names = [name for name in reversed(table.columns) if name not in taken]
    for usual in _LABEL_NAMES:
        for name in names:
            # Beside an x, a y is more likely a coordinate.
            if name.casefold() == usual and (usual != "y" or not table.find("x")):
                return name
    first = next(table.parts(), None)
    for name in names:
        column = table.columns[name]
        if column.is_index or (first and first[name].dtype.is_nested()):
            continue
        # A separator at the end of each line makes a column without a name or values.
        is_nameless = name.startswith((UNNAMED, NUMBERED))
        if not (is_nameless and first and not stripped(first[name]).count()):
            return column.repeats or name
    raise table.error("no column is left to be the label")


def left_out_note(table: Table, roles: Roles) -> str:
    """A sentence that lists the columns left out and why, or "" if there are none."""
    left_out = roles.left_out
    listed = ", ".join(f"{name} ({left_out[name]})" for name in table.columns if name in left_out)
    return f"Left out: {listed}." if listed else ""
