"""A stream as models are served it, for diagnosis and for those who keep their own model."""

import hashlib
from collections.abc import Iterator

from skewstream.pipeline.history.stage import History
from skewstream.pipeline.pipeline import Member, Pipeline
from skewstream.pipeline.schedules import Schedule
from skewstream.schema import Schema
from skewstream.streams.base import Block, Stream


def served_schema(stream: Stream) -> Schema:
    """The stream's schema, with any features that its history makes."""
    return stream.history.widened(stream.schema) if stream.history else stream.schema


def pipeline_for(stream: Stream, members: list[Member]) -> Pipeline:
    """A pipeline with the stream's history as its stage.

    The members must have been started on `served_schema`.
    """
    stages = [History(stream.history, stream.schema)] if stream.history else []
    n_features = served_schema(stream).n_features
    return Pipeline(n_features, members, stages, len(stream.entities), stream.seconds_per_unit)


class ServedStream(Stream):
    """The rows of `source`, each with the history features that it has when it arrives."""

    def __init__(self, source: Stream, schedule: Schedule) -> None:
        self.source, self.schedule = source, schedule.for_replay(source)
        self.name, self.schema, self.n_rows = source.name, served_schema(source), source.n_rows
        self.notes, self.path, self.drift_spans = source.notes, source.path, source.drift_spans
        self.has_times, self.has_dates = source.has_times, source.has_dates
        self.seconds_per_unit = source.seconds_per_unit

    def blocks(self) -> Iterator[Block]:
        pipeline = pipeline_for(self.source, [])
        for step in self.schedule.steps(self.source.blocks(), pipeline.waiting):
            yield Block(pipeline.advance(step.events).rows, step.truth, step.events.times)

    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.source.fingerprint()} {self.schedule}".encode()).hexdigest()

    def description(self) -> str:
        return self.source.description()


def as_served(stream: Stream, schedule: Schedule) -> Stream:
    """The stream as models are served it, which is the stream itself if nothing would change."""
    served = ServedStream(stream, schedule)
    return served if stream.history or stream.negative_after is not None else stream
