"""The sections that the reports of evaluations, diagnoses and studies have in common."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import polars as pl

from skewstream.explaining.marks import Marks
from skewstream.reports.interactive import Curves
from skewstream.reports.parts import Bullets, Code, Section
from skewstream.reports.tables import ReportTable
from skewstream.streams.base import Stream


def marks_section(marks: Marks, file_name: str) -> list[Section]:
    """Return the section on what marks the minority, or none if there are too few rows to tell."""
    text = " ".join(marks.sentences())
    if not text:
        return []
    parts: list[Any] = [text]
    if len(marks.table):
        shares = {"of_the_minority": "of_minority", "of_the_rest": "of_others"}
        frame = marks.table.select(about="topic", mark="sign", **shares, strength="strength")
        caption = (
            "Strength is 0 for a feature that says nothing by itself, and 1 for one that parts the "
            "minority from the rest. No model has a part in it."
        )
        parts.append(ReportTable(frame, caption, percentages=[*shares]))
        if len(marks.middles) > 1:
            parts.append(Curves(file_name, "Each mark's strength over time.", marks.chart()))
    return [Section("What marks the minority", parts)]


def reading_section(stream: Stream) -> list[Section]:
    """Return the section on how a table was read, or none if there is nothing to say."""
    return [Section("How the data was read", [Bullets(stream.notes)])] if stream.notes else []


def how_to_repeat(
    command: str | None, settings: Mapping[str, Any], streams: Mapping[str, Stream]
) -> Section:
    """Return the section with the command, the settings, the libraries' versions and the data."""
    rows = {key: str(value) for key, value in settings.items() if value is not None}
    rows["libraries"] = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn")
    )
    rows |= {f"stream {name}": stream.description() for name, stream in streams.items()}
    table = ReportTable(pl.DataFrame({"setting": list(rows), "value": list(rows.values())}))
    return Section("How to repeat this", [Code(command), table] if command else [table])
