"""What a study consists of, and the published ones."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from skewstream import registry
from skewstream.calls import call_with, suggestion
from skewstream.disk import AnyPath, read_toml
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.evaluation.measures import MEASURES
from skewstream.parameters import Choice, Constraints, check_parameters
from skewstream.schema import Label
from skewstream.streams.base import Stream
from skewstream.streams.scenarios.classic.survey import SURVEY_STREAMS
from skewstream.streams.scenarios.difficulty.names import CATALOGUE
from skewstream.streams.scenarios.lookup import PUBLISHED, from_table
from skewstream.streams.scenarios.madelon import STUDY_STREAMS
from skewstream.streams.sources import as_stream, is_data, read
from skewstream.studies.tuning import Tuning


@dataclass(frozen=True)
class Study:
    """A comparison of every model on every stream with every seed, for `run_study` to run.

    Each run predicts a row before it learns it, as in `evaluate`. Its figures are means over
    windows of rows, as in the papers, and no rows are set aside as a warm-up.

    Parameters
    ----------
    streams : list
        Each is whatever `evaluate` takes, a pattern over the published names such as "Split*", or a
        dict. A dict with a `path` holds the keywords of `read`, and any other a scenario's.
    models : list or dict
        Names or estimators. The keys of a dict are their labels in the tables.
    seeds : list of int, default=(1,)
        The models' seeds. Each model runs once with each on each stream.
    window : int, default=None
        The number of rows in a window. By default it is the chunk, or else 1,000.
    delay : int, str or timedelta, default=0
        How late labels come: a number of rows or, if the rows have times, a time such as "7d".
    chunk : int, default=None
        If given, labels come at the end of each chunk of this many rows. The first is not scored.
    name : str, default="study"
        The title of the report.
    rank_by : str or list of str, default="gmean"
        The measures by which the models are ranked. The first also decides any tuning.
    undefined : {"skip", "zero"}, default="skip"
        Whether a window whose measure is undefined is left out, or counts as 0 as in the survey of
        Aguiar, Krawczyk & Cano (2024).
    tuning : Tuning or dict, default=None
        Grids of parameters for some of the models. A dict holds the keywords of `Tuning`.

    Examples
    --------
    >>> study = Study(["Split?", "Rare40"], ["oob", "uob"], seeds=[1, 2, 3])
    >>> list(study.open_streams())
    ['Split3', 'Split5', 'Split7', 'Rare40']
    """

    streams: Sequence[Any]
    models: Sequence[Any] | dict[str, Any]
    seeds: Sequence[int] = (1,)
    window: int | None = None
    delay: AnyDuration = 0
    chunk: int | None = None
    name: str = "study"
    rank_by: str | Sequence[str] = "gmean"
    undefined: str = "skip"
    tuning: Tuning | None = None

    _constraints: ClassVar[Constraints] = {"undefined": Choice(("skip", "zero"))}

    @property
    def measures(self) -> list[str]:
        """The measures of `rank_by`, always as a list."""
        return list(self.rank_by) if isinstance(self.rank_by, list | tuple) else [str(self.rank_by)]

    def __post_init__(self) -> None:
        for name in ("streams", "models", "seeds"):
            given = getattr(self, name)
            if not isinstance(given, list | tuple | range | dict) or not given:
                raise InputError(f"a study needs a list of {name}, not {given!r}")
        are_whole = all(type(seed) is int for seed in self.seeds)
        if not are_whole or len(set(self.seeds)) < len(self.seeds):
            raise InputError(f"a study's seeds must be different whole numbers, not {self.seeds!r}")
        check_parameters(self)
        for measure in self.measures or [""]:  # An empty list is refused too.
            if measure not in MEASURES:
                hint = suggestion(str(measure), MEASURES) or f" There are {', '.join(MEASURES)}."
                raise InputError(f"there is no measure {measure!r} to rank by.{hint}")
        if isinstance(self.tuning, dict):
            object.__setattr__(self, "tuning", call_with(Tuning, self.tuning, "the tuning"))
        if self.tuning:
            self._check_tuning(self.tuning)

    def _check_tuning(self, tuning: Tuning) -> None:
        names = registry.named(self.models, str)
        for name in tuning.grids:
            if name not in names:
                raise InputError(f"a grid is for {name!r}, but the models are {', '.join(names)}")
        if set(tuning.seeds) & set(self.seeds):
            raise InputError("the seeds for tuning must differ from the study's own")

    @staticmethod
    def load(source: AnyPath) -> Study:
        """Load a published study, or one from a TOML file.

        Parameters
        ----------
        source : str or path
            "difficulty", "chunk", "survey", or the path of a file whose keys are the parameters of
            `Study`. Paths within the file start at its folder.

        Returns
        -------
        Study

        Examples
        --------
        >>> Study.load("difficulty").models
        ('vfdt', 'ob', 'oob', 'uob', 'esos-elm')
        """
        if str(source) in _PUBLISHED_STUDIES:
            return _PUBLISHED_STUDIES[str(source)]
        if not (path := Path(source)).is_file():
            hint = suggestion(str(source), _PUBLISHED_STUDIES)
            raise InputError(
                f"{source} is neither a file nor one of {', '.join(_PUBLISHED_STUDIES)}.{hint}"
            )
        study = call_with(Study, {"name": path.stem} | read_toml(path), str(path))
        return replace(
            study, streams=[_resolve_path(path.parent, stream) for stream in study.streams]
        )

    def with_models(self, models: Sequence[Any]) -> Study:
        """Return a copy of the study with more models, or with only some of its own.

        Parameters
        ----------
        models : list
            Names or estimators, which join the study's own. If one of the study's own is among
            them, only those in this list run, and the study's own keep their parameters.

        Returns
        -------
        Study

        Examples
        --------
        >>> list(Study.load("difficulty").with_models(["oob", "auto"]).models)
        ['oob', 'auto']
        """
        existing, given = registry.named(self.models, str), registry.named(list(models), str)
        if not existing.keys() & given.keys():
            return replace(self, models=existing | given)
        chosen = {name: existing.get(name, spec) for name, spec in given.items()}
        tuning = self.tuning
        if tuning:
            grids = {name: grid for name, grid in tuning.grids.items() if name in chosen}
            tuning = replace(tuning, grids=grids)
        return replace(self, models=chosen, tuning=tuning)

    def open_streams(
        self, only: Sequence[str] = (), positive: Label | None = None
    ) -> dict[str, Stream]:
        """Open the study's streams, with its patterns expanded.

        Parameters
        ----------
        only : list of str, default=()
            Patterns such as "Split*". If there are any, only the streams that match one are kept.
        positive : label, default=None
            The positive class of the tables that do not name their own.

        Returns
        -------
        dict of Stream
            The streams by name.
        """
        streams: dict[str, Stream] = {}
        for source in self.streams:
            for stream in _open_source(source, positive):
                streams[registry.unique_name(stream.name, streams)] = stream
        wanted = {name for pattern in only for name in _matching(pattern, list(streams))}
        return {name: stream for name, stream in streams.items() if name in wanted or not only}


def _resolve_path(folder: Path, source: Any) -> Any:
    """Make a stream's path start at the folder of the study's file. A name stays as it is."""
    if isinstance(source, dict) and "path" in source:
        return source | {"path": folder / str(source["path"])}
    return folder / source if isinstance(source, str) and is_data(folder / source) else source


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Return the names that equal a pattern or match it in any case. There must be some."""
    found = [
        name
        for name in names
        if name == pattern or fnmatch.fnmatchcase(name.lower(), pattern.lower())
    ]
    if not found:
        raise InputError(f"no stream matches {pattern!r}.{suggestion(pattern, names)}")
    return found


def _open_source(source: Any, positive: Label | None) -> list[Stream]:
    """Open one entry of `Study.streams`, which as a pattern may stand for many streams."""
    if isinstance(source, str) and set(source) & set("*?"):
        return [as_stream(name) for name in _matching(source, PUBLISHED)]
    if not isinstance(source, dict):
        return [as_stream(source, positive=positive)]
    if "path" not in source:
        return [from_table(source)]
    options = {key: value for key, value in source.items() if key not in ("path", "name")}
    stream = read(source["path"], **{"positive": positive} | options)
    stream.name = str(source.get("name", stream.name))
    return [stream]


_SURVEY_MODELS = (
    *("auto", "rose", "csarf", "hdvfdt", "ghvfdt", "arfr", "srp", "lb", "oba", "kue", "calmid"),
    *("micfoal", "oada", "oadac2", "orub", "osmote", "ouob", "smote-ob", "c-smote", "vfc-smote"),
)

_PUBLISHED_STUDIES = {
    "survey": Study(
        SURVEY_STREAMS,
        {name: name for name in _SURVEY_MODELS}
        | {name: f"{name}(n_estimators=10)" for name in ("arf", "oob", "uob")},
        window=500,
        name="survey",
        rank_by=("gmean", "kappa", "pmauc"),
        undefined="zero",
    ),
    "difficulty": Study(CATALOGUE, ("vfdt", "ob", "oob", "uob", "esos-elm"), name="difficulty"),
    "chunk": Study(
        STUDY_STREAMS,
        {name: name for name in (*registry.CHUNK_STUDY_MODELS, "wae")}
        | {name: f"{name}(n_estimators=10)" for name in ("oob", "uob")},
        chunk=500,
        name="chunk",
    ),
}
