"""The report of a diagnosis."""

from skewstream.diagnosis.example_types import TYPES
from skewstream.diagnosis.result import Diagnosis
from skewstream.reports.page import Picture
from skewstream.reports.parts import Section, Verdict
from skewstream.reports.sections import how_to_repeat, marks_section, reading_section
from skewstream.reports.tables import ReportTable

_CAPTIONS = {
    "share": "The minority's share of each block. Drifts of the ratio are shaded.",
    "types": "Of a minority example's 5 nearest neighbours, 4 or 5 are minority if it is safe, 2 "
    "or 3 if borderline, 1 if rare and none if it is an outlier. A scarcer minority looks less "
    "safe, even where it has not changed. Blocks with too few examples are blank.",
    "clusters": "Sub-clusters by affinity propagation. It also cuts up one large region, so its "
    "count alone shows no split or merge. Drifts of composition are shaded.",
    "map": "The sub-clusters' exemplars, coloured by time and sized by membership.",
    "features": "The features in which the minority moved most.",
}


def events_table(diagnosis: Diagnosis) -> ReportTable:
    """Return the table of drifts, for the page and for the terminal."""
    caption = (
        "Severity is a total variation distance, from 0 to 1. Before and after are the minority's "
        "share (ratio), how clear of the majority it stands at a fixed class ratio, from 0 to 1 "
        "(types), or its number of separate regions (composition)."
    )
    return ReportTable(diagnosis.events, caption)


def diagnosis_page(diagnosis: Diagnosis, command: str | None) -> Section:
    """Lay out a diagnosis's page: the summary, the tables, and then the figures."""
    stream = diagnosis.stream
    parts: list = [Verdict(diagnosis.summary)]
    if diagnosis.found_events:
        parts.append(Section("Drifts", [events_table(diagnosis)]))
    if diagnosis.classes is not None:
        caption = (
            "The types of each class's rows against all other classes, and the share of their 5 "
            "nearest rows within a block that each other class makes up."
        )
        table = ReportTable(diagnosis.classes, caption, "classes", percentages=["share", *TYPES])
        parts.append(Section("Each class", [table]))
    parts += marks_section(diagnosis.found_marks, "marks")
    pictures = [Picture(name, caption, diagnosis.plot(name)) for name, caption in _CAPTIONS.items()]
    parts.append(Section("The minority over time", pictures))
    parts += reading_section(stream)
    parts.append(how_to_repeat(command, diagnosis.settings, {stream.name: stream}))
    return Section(f"Diagnosis of {stream.name}", parts)
