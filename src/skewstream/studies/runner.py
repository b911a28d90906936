"""Running a study: finding or computing its cells, and writing its report."""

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
from skewstream.reports.page import require_figure_format, write_page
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
    """What `run_study` found: a `Result` with a row of `summary` for each seed too.

    A study keeps only the windows, so the tables over all rows, such as `budgets`, are missing.

    Attributes
    ----------
    failures : DataFrame
        The stream, the model, the seed and the error of each run that failed.
    n_reused : int
        How many runs were found in the folder, and so were not computed again.
    left_out : list of (str, str)
        Each stream with more than two classes, paired with each model that takes only two. These
        are not run.
    tuning : DataFrame or None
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
    """Run a study, and write its tables and its report to a folder.

    The result of each model on each stream with each seed, a cell, is stored as soon as it is done.
    A later call computes only the cells that are missing, or whose data, parameters or code have
    changed. A cell that fails does not stop the others.

    Parameters
    ----------
    study : Study, str or path
        The study, or what `Study.load` takes.
    out : str or path
        The folder for the report, in which cells are kept and found again.
    only : list of str, default=()
        Patterns such as "Split*". If there are any, only the streams that match one are run.
    jobs : int, default=-1
        The number of local processes, or -1 for one on each core. With 1, none is started.
    scheduler : str, default=None
        The address of a Dask cluster to run on instead.
    figures : {"png", "pdf", "svg"}, default=None
        If given, each figure is also saved in this format.
    progress : bool, default=True
        Whether to show a bar on a terminal.
    command : str, default=None
        The command that the page shows as the way to repeat the work.

    Returns
    -------
    StudyResult
        A `Result` with `summary` and `windows`. It also has `failures`, the runs that failed;
        `n_reused`, how many were stored already; `left_out`, the pairs of a stream and a model that
        cannot take its classes; and `tuning`, the candidates' scores.

    Examples
    --------
    >>> import tempfile
    >>> study = Study(["StaticIm5(n_rows=3000)"], ["vfdt", "uob"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     run_study(study, folder, jobs=1).summary["model"].to_list()
    ['uob', 'vfdt']
    """
    study = study if isinstance(study, Study) else Study.load(study)
    if not jobs:
        raise InputError("jobs must not be 0")
    require_figure_format(figures)
    models = registry.named(study.models, registry.model)
    for model in models.values():
        as_learner(model)  # Refuses at once what could not run in any cell.
    positive = agreed_positive(models.values())
    streams = study.open_streams([only] if isinstance(only, str) else only, positive)
    tuning_streams = streams
    if study.tuning and study.tuning.streams:
        tuning_streams = study.open_streams(study.tuning.streams, positive)
        streams = {name: stream for name, stream in streams.items() if name not in tuning_streams}
        if not streams:
            raise InputError("the tuning takes all the streams, and leaves none to compare on")
    report_folder = ReportFolder(out)
    inputs = [stream.path for stream in (streams | tuning_streams).values()]
    report_folder.prepare([*EVALUATION_FILES, "failures.csv"], inputs)

    runner = _Runner(study, Path(out) / "cells", jobs, scheduler, progress)
    scores = None
    if study.tuning and (candidates := study.tuning.candidates(models)):
        tried = {name: model for grid in candidates.values() for name, model in grid.items()}
        runs = runner.runs(tuning_streams, tried, study.tuning.seeds or study.seeds)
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
        runs=runs,
        streams=streams,
        settings=settings,
        predictions=None,
        failures=failed,
        n_reused=runner.n_reused,
        left_out=runner.left_out,
        tuning=scores,
    )
    page = study_page(study.name, result, failed, result.left_out, scores, command)
    write_page(page, data_files(result) | {"failures.csv": failed}, report_folder, figures)
    return result


class _Runner:
    """Loads the cells that are stored, computes the others, and notes those that fail."""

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
        """Return the runs that succeeded. `n_reused` and `left_out` then refer to this call."""
        cells = self._cells(streams, models, seeds)
        self._folder.mkdir(parents=True, exist_ok=True)
        runs = {_names_of(cell): cell.load(self._folder) for cell in cells}
        missing = [cell for cell in cells if runs[_names_of(cell)] is None]
        self.n_reused = len(cells) - len(missing)
        with progress_bar(self._study.name, len(missing), self._progress) as advance:
            for cell, outcome in self._compute(missing, streams):
                if isinstance(outcome, Failure):
                    self.failures.append((*_names_of(cell), *outcome))
                else:
                    cell.store(outcome, self._folder)
                    runs[_names_of(cell)] = outcome._replace(stream=cell.stream)
                advance(1)
        done = [
            self._with_undefined_scored(run, streams[run.stream]) for run in runs.values() if run
        ]
        if not done:
            *names, message, details = self.failures[0]
            raise InputError(f"every cell failed; the first, {tuple(names)}: {details or message}")
        return done

    def _cells(
        self, streams: dict[str, Stream], models: dict[str, Any], seeds: Sequence[int]
    ) -> list[Cell]:
        """Describe a cell for each stream, seed and model that can take the stream's classes."""
        packed = {name: fingerprint_and_pickle(model) for name, model in models.items()}
        stream_fingerprints = {name: stream.fingerprint() for name, stream in streams.items()}
        two_class_models = [
            name for name, model in models.items() if not as_learner(model).multiclass
        ]
        many_class_streams = [
            name for name, stream in streams.items() if stream.schema.n_classes > 2
        ]
        self.left_out = list(product(many_class_streams, two_class_models))
        unfit = set(self.left_out)
        pairs = [pair for pair in product(streams, models) if pair not in unfit]
        if not pairs:
            raise InputError("these models take two classes, and the streams have more")
        return [
            Cell(stream, model, seed, stream_fingerprints[stream], *packed[model], self.schedule)
            for (stream, model), seed in product(pairs, seeds)
        ]

    def _with_undefined_scored(self, run: Run, stream: Stream) -> Run:
        if self._study.undefined == "skip":
            return run
        return run._replace(windows=with_undefined_as_zero(run.windows, stream.schema.n_classes))


def _names_of(cell: Cell) -> tuple[str, str, int]:
    return cell.stream, cell.model, cell.seed
