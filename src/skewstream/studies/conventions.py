"""How the survey of Aguiar, Krawczyk & Cano (2024) scores a window that lacks a class."""

import polars as pl

from skewstream.evaluation.measures import MEASURES


def with_undefined_as_zero(windows: pl.DataFrame, n_classes: int) -> pl.DataFrame:
    """G-mean needs all classes, PMAUC counts a missing pair as 0, and an undefined AUC is 1."""
    present = pl.col("classes")
    return windows.with_columns(
        pl.col([name for name in MEASURES if name != "auc"]).fill_nan(0)
    ).with_columns(
        pl.col("auc").fill_nan(1),
        pl.col("gmean") * (present == n_classes),
        pl.col("pmauc") * present * (present - 1) / (n_classes * (n_classes - 1)),
    )
