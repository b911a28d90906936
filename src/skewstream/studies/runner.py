"""Running a study."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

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
from skewstream.studies import workers
from skewstream.studies.cells import Cell, Failure
from skewstream.studies.definition import Study
from skewstream.studies.provenance import fingerprint_and_pickle
from skewstream.studies.report.page import study_page


@dataclass(repr=False)
class StudyResult(Result):
    """An evaluation's result, and a frame of the cells that failed."""

    failures: pl.DataFrame
    n_reused: int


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

    `only` has patterns for the streams' names. Cells run in `jobs` processes, one per core by
    default, or on the Dask cluster of a `scheduler`. A cell that fails does not stop the others.
    """
    study = study if isinstance(study, Study) else Study.load(study)
    window = window_in_rows(study.window, Schedule(study.delay, study.chunk))
    schedule = {"window": window, "delay": study.delay, "chunk": study.chunk}
    if not jobs:
        raise InputError("jobs must not be 0")
    models = registry.named(study.models, registry.model)
    for model in models.values():
        as_learner(model)  # Refuses at once what could not run in any cell.
    packed = {name: fingerprint_and_pickle(model) for name, model in models.items()}
    streams = study.open_streams(
        [only] if isinstance(only, str) else only, agreed_positive(models.values())
    )
    prints = {name: stream.fingerprint() for name, stream in streams.items()}
    cells = [
        Cell(stream, model, seed, prints[stream], *packed[model], schedule)
        for stream, model, seed in product(streams, models, study.seeds)
    ]

    report_folder = ReportFolder(out)
    inputs = [stream.path for stream in streams.values()]
    report_folder.prepare([*EVALUATION_FILES, "failures.csv"], inputs)
    folder = Path(out) / "cells"
    folder.mkdir(parents=True, exist_ok=True)
    runs = {_place(cell): cell.stored(folder) for cell in cells}
    missing = [cell for cell in cells if runs[_place(cell)] is None]
    failures = []
    with progress_bar(study.name, len(missing), progress) as advance:
        compute = (
            workers.on_cluster(missing, streams, scheduler)
            if scheduler
            else workers.locally(missing, streams, jobs)
        )
        for cell, outcome in compute:
            if isinstance(outcome, Failure):
                failures.append((*_place(cell), *outcome))
            else:
                cell.store(outcome, folder)
                runs[_place(cell)] = outcome._replace(stream=cell.stream)
            advance(1)

    columns = {"stream": str, "model": str, "seed": int, "error": str, "details": str}
    failed = pl.DataFrame(sorted(failures), columns, orient="row")
    done: list[Run] = [run for run in runs.values() if run]
    if not done:
        raise InputError(
            f"every cell failed; the first, {failures[0][:3]}: {failures[0][4] or failures[0][3]}"
        )
    settings = schedule | {"seeds": list(study.seeds)}
    result = StudyResult(done, streams, settings, None, failed, len(cells) - len(missing))
    files = data_files(result) | {"failures.csv": failed}
    write_page(study_page(study.name, result, failed, command), files, report_folder, figures)
    return result


def _place(cell: Cell) -> tuple[str, str, int]:
    return cell.stream, cell.model, cell.seed
