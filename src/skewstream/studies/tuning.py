"""Choosing a model's parameters from a grid, on streams or seeds that the comparison leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import polars as pl
from sklearn.base import clone

from skewstream import registry
from skewstream.adapters.seeding import remade
from skewstream.calls import format_call
from skewstream.errors import InputError


@dataclass(frozen=True)
class Tuning:
    """Grids of parameters for a study's models, and the streams or seeds to try them on.

    Each point of a grid is run, and the one with the best mean in the study's first measure takes
    the model's place. `streams` or `seeds` must be given, so that no model is compared on the runs
    that chose its parameters.

    Parameters
    ----------
    grids : dict
        For some of the study's models, by name, a dict with a list of values for each parameter.
    streams : list of str, default=()
        Patterns for those of the study's streams that serve for tuning, and are then left out of
        the comparison. By default tuning uses all streams, and none is left out.
    seeds : list of int, default=()
        The seeds for tuning, none of which may be the study's own. By default they are the study's.

    Examples
    --------
    >>> import skewstream as ss
    >>> tuning = Tuning({"oob": {"decay": [0.9, 0.99]}}, seeds=[7])
    >>> list(tuning.candidates({"oob": ss.OOB()})["oob"])
    ['oob(decay=0.9)', 'oob(decay=0.99)']
    """

    grids: Mapping[str, Mapping[str, Sequence[Any]]]
    streams: Sequence[str] = ()
    seeds: Sequence[int] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.grids, Mapping) or not all(map(_is_grid, self.grids.values())):
            raise InputError("each grid needs a list of values for each parameter")
        if not all(isinstance(given, list | tuple) for given in (self.streams, self.seeds)):
            raise InputError("the streams and the seeds for tuning must be lists")
        if not (self.streams or self.seeds):
            raise InputError("tuning needs `streams` or `seeds` that the comparison leaves out")

    def candidates(self, models: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Make a copy of each model for each point of its grid.

        Parameters
        ----------
        models : dict
            The study's estimators, by name.

        Returns
        -------
        dict of dict
            For each model that has a grid, its copies by names such as "oob(decay=0.9)".
        """
        found: dict[str, dict[str, Any]] = {}
        for name in self.grids.keys() & models.keys():
            grid, found[name] = self.grids[name], {}
            for values in product(*grid.values()):
                parameters = dict(zip(grid, values, strict=True))
                found[name][format_call(name, parameters)] = _with_parameters(
                    models[name], parameters
                )
        return dict(sorted(found.items()))


def _is_grid(grid: Any) -> bool:
    if not isinstance(grid, Mapping) or not grid:
        return False
    return all(isinstance(values, list | tuple | range) and values for values in grid.values())


def _with_parameters(model: Any, parameters: dict[str, Any]) -> Any:
    """Copy a model with other parameters: as scikit-learn does, as River does, or anew."""
    try:
        if hasattr(model, "set_params"):
            return clone(model).set_params(**parameters)
        return model.clone(parameters) if hasattr(model, "clone") else remade(model, parameters)
    except (TypeError, ValueError) as error:
        raise InputError(f"the grid does not fit {registry.name_of(model)}: {error}") from None


def scores_of(
    summary: pl.DataFrame, candidates: Mapping[str, Mapping[str, Any]], measure: str
) -> pl.DataFrame:
    """Tabulate each candidate's mean, and mark the best of each model as chosen.

    A candidate that failed on any stream comes after those that did not.
    """
    owners = {candidate: model for model, grid in candidates.items() for candidate in grid}
    means = summary.group_by("model").agg(pl.col(measure).drop_nans().mean(), runs=pl.len())
    table = pl.DataFrame({"model": list(owners.values()), "candidate": list(owners)}).join(
        means.rename({"model": "candidate"}), on="candidate", how="left", maintain_order="left"
    )
    table = table.sort(
        "model", -pl.col("runs").cast(int), -pl.col(measure), nulls_last=True, maintain_order=True
    )
    return table.with_columns(chosen=pl.col("model").is_first_distinct())
