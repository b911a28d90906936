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
    """Grids of parameters, and where they are tried.

    Parameters
    ----------
    grids : dict
        For some of the study's models, by name, a list of values for each parameter.
    streams : list of str, default=()
        Patterns for the study's streams that serve for tuning, and are then left out of it.
    seeds : list of int, default=()
        Seeds for tuning, none of which is the study's own. Without `streams`, all are used.
    """

    grids: Mapping[str, Mapping[str, Sequence[Any]]]
    streams: Sequence[str] = ()
    seeds: Sequence[int] = ()

    def __post_init__(self) -> None:
        grids = self.grids.values() if isinstance(self.grids, Mapping) else [None]
        if not all(map(_is_grid, grids)):
            raise InputError("each grid needs a list of values for each parameter")
        if not all(isinstance(own, list | tuple) for own in (self.streams, self.seeds)):
            raise InputError("the streams and the seeds for tuning must be lists")
        if not (self.streams or self.seeds):
            raise InputError("tuning needs `streams` or `seeds` that the comparison leaves out")

    def candidates(self, models: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """For each of the models that has a grid, a copy for each point of it, by name."""
        found: dict[str, dict[str, Any]] = {}
        for name in self.grids.keys() & models.keys():
            grid, found[name] = self.grids[name], {}
            for values in product(*grid.values()):
                parameters = dict(zip(grid, values, strict=True))
                found[name][format_call(name, parameters)] = _changed(models[name], parameters)
        return dict(sorted(found.items()))


def _is_grid(grid: Any) -> bool:
    values = grid.values() if isinstance(grid, Mapping) and grid else [None]
    return all(isinstance(own, list | tuple | range) and own for own in values)


def _changed(model: Any, parameters: dict[str, Any]) -> Any:
    try:
        if hasattr(model, "set_params"):
            return clone(model).set_params(**parameters)
        return model.clone(parameters) if hasattr(model, "clone") else remade(model, parameters)
    except (TypeError, ValueError) as error:
        raise InputError(f"the grid does not fit {registry.name_of(model)}: {error}") from None


def scores_of(
    summary: pl.DataFrame, candidates: Mapping[str, Mapping[str, Any]], measure: str
) -> pl.DataFrame:
    """Each candidate's mean, the best of each model first. One that failed anywhere comes last."""
    owners = {candidate: model for model, own in candidates.items() for candidate in own}
    means = summary.group_by("model").agg(pl.col(measure).drop_nans().mean(), runs=pl.len())
    table = pl.DataFrame({"model": list(owners.values()), "candidate": list(owners)}).join(
        means.rename({"model": "candidate"}), on="candidate", how="left", maintain_order="left"
    )
    table = table.sort(
        "model", -pl.col("runs").cast(int), -pl.col(measure), nulls_last=True, maintain_order=True
    )
    return table.with_columns(chosen=pl.col("model").is_first_distinct())
