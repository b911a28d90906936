"""Rows that come as dicts or JSON objects, and the columns that their keys make."""

from collections.abc import Mapping, Sequence
from typing import Any

from skewstream.formats.table import find_name, loose_name


def flat_row(row: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """A row in which {"card": {"country": …}} has become {"card.country": …}."""
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update(flat_row(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


class KeyNames:
    """Gathers the columns of rows that have keys.

    A key that differs from an earlier one just in case or spacing is the same column, unless its
    row has both.
    """

    def __init__(self) -> None:
        self.columns: list[str] = []
        self._column_of: dict[str, str] = {}  # for every key that was seen
        self._by_loose_name: dict[str, str] = {}

    def add(self, keys: Mapping[str, Any]) -> None:
        """Take in a row's keys.

        A new key goes before the next known one of its row. So the last column, which may be taken
        for the label, stays the last.
        """
        if keys.keys() <= self._column_of.keys():
            return
        new: list[str] = []
        for key in keys:
            if key not in self._column_of:
                earlier = self._by_loose_name.setdefault(loose_name(key), key)
                self._column_of[key] = key if earlier in keys else earlier
                if self._column_of[key] == key:
                    new.append(key)
                    continue
            if new:
                place = self.columns.index(self._column_of[key])
                self.columns[place:place], new = new, []
        self.columns += new


def columns_of_rows(
    rows: Sequence[Mapping[str, Any]], names: Sequence[str] | None = None
) -> dict[str, list[Any]]:
    """The values under each of `names`, or under every key. An absent key gives None."""
    if names is None:
        keys = KeyNames()
        for row in rows:
            keys.add(row)
        names = keys.columns
    known = dict.fromkeys(names)
    rows = [row if row.keys() <= known.keys() else with_names(row, known) for row in rows]
    return {name: [row.get(name) for row in rows] for name in names}


def with_names(row: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    """The row with each key spelled as in `names`, where it differs just in case or spacing."""
    spelled = dict(row)
    for key in row.keys() - names.keys():
        if (name := find_name(key, names)) is not None and name not in row:
            spelled[name] = spelled.pop(key)
    return spelled
