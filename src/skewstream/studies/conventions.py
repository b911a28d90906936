"""How the survey of Aguiar, Krawczyk & Cano (2024) scores a window that lacks a class."""

import polars as pl

from skewstream.evaluation.measures import MEASURES


def with_undefined_as_zero(windows: pl.DataFrame, n_classes: int) -> pl.DataFrame:
    """Score the windows as the survey does.

    An undefined measure is 0, but for the AUC, which is 1. G-mean is 0 unless all classes are
    present, and PMAUC counts each pair with an absent class as 0.
    """
    n_present = pl.col("classes")
    return windows.with_columns(
        pl.col([name for name in MEASURES if name != "auc"]).fill_nan(0)
    ).with_columns(
        pl.col("auc").fill_nan(1),
        pl.col("gmean") * (n_present == n_classes),
        pl.col("pmauc") * n_present * (n_present - 1) / (n_classes * (n_classes - 1)),
    )
