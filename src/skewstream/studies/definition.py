"""What a study consists of, and the published ones."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skewstream import registry
from skewstream.calls import call_with, suggestion
from skewstream.disk import AnyPath, read_toml
from skewstream.durations import AnyDuration
from skewstream.errors import InputError
from skewstream.evaluation.measures import MEASURES
from skewstream.parameters import require_choice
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
    """Every model on every stream with every seed, on the schedule that `evaluate` would use.

    Parameters
    ----------
    streams : list
        Each is whatever `evaluate` takes, a pattern over the published names such as "Split*", or a
        dict: the keywords of `read` with a `path`, or else a scenario's.
    models : list or dict
        Names or estimators, perhaps by label.
    seeds : list of int, default=(1,)
        The models' seeds.
    window, delay, chunk
        As for `evaluate`, but that the window is a number of rows, and 1,000 by default.
    name : str, default="study"
        The title of the report.
    rank_by : str or list of str, default="gmean"
        The measures by which the models are ranked. The first also decides any tuning.
    undefined : {"skip", "zero"}, default="skip"
        Whether a window whose measure is undefined is left out, or scored as in the survey.
    tuning : Tuning or dict, default=None
        Grids of parameters for some of the models.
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

    @property
    def measures(self) -> list[str]:
        """Those of `rank_by`."""
        return list(self.rank_by) if isinstance(self.rank_by, list | tuple) else [str(self.rank_by)]

    def __post_init__(self) -> None:
        for name in ("streams", "models", "seeds"):
            if not (
                isinstance(given := getattr(self, name), list | tuple | range | dict) and given
            ):
                raise InputError(f"a study needs a list of {name}, not {given!r}")
        if not all(type(seed) is int for seed in self.seeds) or len(set(self.seeds)) < len(
            self.seeds
        ):
            raise InputError(f"a study's seeds must be different whole numbers, not {self.seeds!r}")
        require_choice(self, undefined=("skip", "zero"))
        for measure in self.measures or [""]:
            if measure not in MEASURES:
                hint = suggestion(str(measure), MEASURES) or f" There are {', '.join(MEASURES)}."
                raise InputError(f"there is no measure {measure!r} to rank by.{hint}")
        if isinstance(self.tuning, dict):
            object.__setattr__(self, "tuning", call_with(Tuning, self.tuning, "the tuning"))
        if self.tuning:
            self._check_tuning(self.tuning)

    def _check_tuning(self, tuning: Tuning) -> None:
        names = registry.named(self.models, str)
        for name in tuning.grids.keys() - names.keys():
            raise InputError(f"a grid is for {name!r}, but the models are {', '.join(names)}")
        if set(tuning.seeds) & set(self.seeds):
            raise InputError("the seeds for tuning must differ from the study's own")

    @staticmethod
    def load(source: AnyPath) -> Study:
        """From "difficulty", "chunk", "survey" or a TOML file, whose paths start at its folder."""
        if str(source) in _PUBLISHED:
            return _PUBLISHED[str(source)]
        if not (path := Path(source)).is_file():
            hint = suggestion(str(source), _PUBLISHED)
            raise InputError(
                f"{source} is neither a file nor one of {', '.join(_PUBLISHED)}.{hint}"
            )
        study = call_with(Study, {"name": path.stem} | read_toml(path), str(path))
        return replace(study, streams=[_beside(path.parent, stream) for stream in study.streams])

    def with_models(self, models: Sequence[Any]) -> Study:
        """New models join the study's own. If one of those is named too, only the named run."""
        own, given = (registry.named(specs, str) for specs in (self.models, list(models)))
        if own.keys() & given.keys():
            named = {name: own.get(name, spec) for name, spec in given.items()}
            tuning = self.tuning and replace(
                self.tuning,
                grids={name: own for name, own in self.tuning.grids.items() if name in named},
            )
            return replace(self, models=named, tuning=tuning)
        return replace(self, models=own | given)

    def open_streams(
        self, only: Sequence[str] = (), positive: Label | None = None
    ) -> dict[str, Stream]:
        """By name; with `only`, just those that match one of its patterns.

        `positive` serves for the tables that name no class of their own.
        """
        streams: dict[str, Stream] = {}
        for source in self.streams:
            for stream in _opened(source, positive):
                streams[registry.unique_name(stream.name, streams)] = stream
        wanted = {name for pattern in only for name in matching(pattern, list(streams))}
        return {name: stream for name, stream in streams.items() if name in wanted or not only}


def _beside(folder: Path, source: Any) -> Any:
    if isinstance(source, dict) and "path" in source:
        return source | {"path": folder / str(source["path"])}
    return folder / source if isinstance(source, str) and is_data(folder / source) else source


def matching(pattern: str, names: Sequence[str]) -> list[str]:
    if found := [
        name
        for name in names
        if fnmatch.fnmatchcase(name.lower(), pattern.lower()) or name == pattern
    ]:
        return found
    raise InputError(f"no stream matches {pattern!r}.{suggestion(pattern, names)}")


def _opened(source: Any, positive: Label | None) -> list[Stream]:
    if isinstance(source, str) and set(source) & set("*?"):
        return [as_stream(name) for name in matching(source, PUBLISHED)]
    if not isinstance(source, dict):
        return [as_stream(source, positive=positive)]
    if "path" not in source:
        return [from_table(source)]
    options = {key: value for key, value in source.items() if key not in ("path", "name")}
    stream = read(source["path"], **{"positive": positive} | options)
    stream.name = str(source.get("name", stream.name))
    return [stream]


_IN_SURVEY = (
    *("auto", "rose", "csarf", "hdvfdt", "ghvfdt", "arfr", "srp", "lb", "oba", "kue", "calmid"),
    *("micfoal", "oada", "oadac2", "orub", "osmote", "ouob", "smote-ob", "c-smote", "vfc-smote"),
)

_PUBLISHED = {
    "survey": Study(
        SURVEY_STREAMS,
        {name: name for name in _IN_SURVEY}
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
