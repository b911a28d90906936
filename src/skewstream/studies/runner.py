"""Running a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from skewstream import registry
from skewstream.adapters.any_model import agreed_positive, as_learner
from skewstream.disk import AnyPath
from skewstream.errors import InputError
from skewstream.evaluation.protocol import window_in_rows
from skewstream.evaluation.result import Result
from skewstream.evaluation.trial import Run
from skewstream.pipeline.schedules import Schedule
from skewstream.progress import progress_bar
from skewstream.reports.evaluation import data_files
from skewstream.reports.folder import EVALUATION_FILES, ReportFolder
from skewstream.reports.page import write_page
from skewstream.streams.base import Stream
from skewstream.studies import workers
from skewstream.studies.cells import Cell, Failure
from skewstream.studies.conventions import with_undefined_as_zero
from skewstream.studies.definition import Study
from skewstream.studies.provenance import fingerprint_and_pickle
from skewstream.studies.report.page import study_page
from skewstream.studies.tuning import scores_of


@dataclass(repr=False)
class StudyResult(Result):
    """An evaluation's `summary` and `windows`, and more.

    Attributes
    ----------
    failures
        The cells that failed.
    left_out
        The pairs of a model for two classes and a stream with more, which are not run.
    tuning
        Each candidate's score, if there were grids.
    """

    failures: pl.DataFrame
    n_reused: int
    left_out: list[tuple[str, str]]
    tuning: pl.DataFrame | None


def run_study(
    study: Study | AnyPath,
    out: AnyPath,
    *,
    only: Sequence[str] = (),
    jobs: int = -1,
    scheduler: str | None = None,
    figures: str | None = None,
    progress: bool = True,
    command: str | None = None,
) -> StudyResult:
    """Compute the cells that `out` does not hold yet, and write the tables and the report there.

    A cell that fails does not stop the others.

    Parameters
    ----------
    study : Study, name or path
        What to run.
    out : str or path
        Where cells are kept and found again.
    only : list of str, default=()
        Patterns for the names of the only streams to compare on.
    jobs : int, default=-1
        The number of local processes; by default one per core.
    scheduler : str, default=None
        The address of a Dask cluster to run on instead.
    figures : {"png", "pdf", "svg"}, default=None
        Also save each figure in this format.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    command : str, default=None
        The command that the page shows as the way to repeat the work.
    """
    study = study if isinstance(study, Study) else Study.load(study)
    if not jobs:
        raise InputError("jobs must not be 0")
    models = registry.named(study.models, registry.model)
    for model in models.values():
        as_learner(model)  # Refuses at once what could not run in any cell.
    only, positive = [only] if isinstance(only, str) else only, agreed_positive(models.values())
    streams = study.open_streams(only, positive)
    for_tuning = streams
    if study.tuning and study.tuning.streams:
        for_tuning = study.open_streams(study.tuning.streams, positive)
        streams = {name: stream for name, stream in streams.items() if name not in for_tuning}
        if not streams:
            raise InputError("the tuning takes all the streams, and leaves none to compare on")
    report_folder = ReportFolder(out)
    inputs = [stream.path for stream in (streams | for_tuning).values()]
    report_folder.prepare([*EVALUATION_FILES, "failures.csv"], inputs)

    runner, scores = _Runner(study, Path(out) / "cells", jobs, scheduler, progress), None
    if study.tuning and (candidates := study.tuning.candidates(models)):
        tried = {name: model for own in candidates.values() for name, model in own.items()}
        runs = runner.runs(for_tuning, tried, study.tuning.seeds or study.seeds)
        scores = scores_of(pl.concat(run.summary() for run in runs), candidates, study.measures[0])
        models |= {
            name: tried[best] for name, best in scores.filter("chosen")["model", "candidate"].rows()
        }
    runs = runner.runs(streams, models, study.seeds)

    columns = {"stream": str, "model": str, "seed": int, "error": str, "details": str}
    failed = pl.DataFrame(sorted(runner.failures), columns, orient="row")
    settings = runner.schedule | {
        "seeds": list(study.seeds),
        "rank_by": study.measures,
        "undefined": study.undefined,
    }
    result = StudyResult(
        runs, streams, settings, None, failed, runner.n_reused, runner.left_out, scores
    )
    page = study_page(study.name, result, failed, result.left_out, scores, command)
    write_page(page, data_files(result) | {"failures.csv": failed}, report_folder, figures)
    return result


class _Runner:
    """Finds or computes cells, and keeps count of those that it could not."""

    def __init__(
        self, study: Study, folder: Path, jobs: int, scheduler: str | None, progress: bool
    ) -> None:
        self._study, self._folder, self._progress = study, folder, progress
        self._compute = (
            partial(workers.on_cluster, address=scheduler)
            if scheduler
            else partial(workers.locally, jobs=jobs)
        )
        window = window_in_rows(study.window, Schedule(study.delay, study.chunk))
        self.schedule = {"window": window, "delay": study.delay, "chunk": study.chunk}
        self.failures: list[tuple[str, str, int, str, str]] = []
        self.left_out: list[tuple[str, str]] = []
        self.n_reused = 0

    def runs(
        self, streams: dict[str, Stream], models: dict[str, Any], seeds: Sequence[int]
    ) -> list[Run]:
        """`n_reused` and `left_out` are then about these runs."""
        cells = self._cells(streams, models, seeds)
        self._folder.mkdir(parents=True, exist_ok=True)
        runs = {_place(cell): cell.stored(self._folder) for cell in cells}
        missing = [cell for cell in cells if runs[_place(cell)] is None]
        self.n_reused = len(cells) - len(missing)
        with progress_bar(self._study.name, len(missing), self._progress) as advance:
            for cell, outcome in self._compute(missing, streams):
                if isinstance(outcome, Failure):
                    self.failures.append((*_place(cell), *outcome))
                else:
                    cell.store(outcome, self._folder)
                    runs[_place(cell)] = outcome._replace(stream=cell.stream)
                advance(1)
        done = [self._scored(run, streams[run.stream]) for run in runs.values() if run]
        if not done:
            *place, message, details = self.failures[0]
            raise InputError(f"every cell failed; the first, {tuple(place)}: {details or message}")
        return done

    def _cells(
        self, streams: dict[str, Stream], models: dict[str, Any], seeds: Sequence[int]
    ) -> list[Cell]:
        packed = {name: fingerprint_and_pickle(model) for name, model in models.items()}
        prints = {name: stream.fingerprint() for name, stream in streams.items()}
        for_two = [name for name, model in models.items() if not as_learner(model).multiclass]
        of_more = [name for name, stream in streams.items() if stream.schema.n_classes > 2]
        self.left_out = list(product(of_more, for_two))
        pairs = [(s, m) for s, m in product(streams, models) if not (m in for_two and s in of_more)]
        if not pairs:
            raise InputError("these models take two classes, and the streams have more")
        return [
            Cell(stream, model, seed, prints[stream], *packed[model], self.schedule)
            for (stream, model), seed in product(pairs, seeds)
        ]

    def _scored(self, run: Run, stream: Stream) -> Run:
        if self._study.undefined == "skip":
            return run
        return run._replace(windows=with_undefined_as_zero(run.windows, stream.schema.n_classes))


def _place(cell: Cell) -> tuple[str, str, int]:
    return cell.stream, cell.model, cell.seed
