"""What a diagnosis has measured, from which its sentences and figures are made."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from skewstream.diagnosis.blocks import BlockMeasures
from skewstream.diagnosis.events import Event
from skewstream.diagnosis.sample import Sample
from skewstream.explaining.marks import Marks
from skewstream.streams.base import Stream


@dataclass(repr=False)
class Findings:
    """The fields of a `Diagnosis`, for the modules that it imports itself."""

    stream: Stream
    settings: dict[str, Any]
    blocks: pl.DataFrame
    found_events: list[Event]
    map_blocks: list[BlockMeasures]  # the evenly spaced blocks whose exemplars the map shows
    sample: Sample
    found_marks: Marks
    classes: pl.DataFrame | None  # if there are more than two
