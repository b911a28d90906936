"""A backtest's figures from its predictions alone, by scikit-learn and pandas."""

import numpy as np
import pandas as pd
from sklearn import metrics


def figures_from(predictions, positive, time, amount, entity, top):
    """`predictions` is one model's part of predictions.csv, as pandas reads it."""
    rows = predictions[~predictions["warm_up"]].assign(
        day=lambda own: pd.to_datetime(own[time], format="ISO8601").dt.floor("D"),
        is_positive=lambda own: own["label"] == positive,
        is_flagged=lambda own: own["prediction"] == positive,
        at_stake=lambda own: own[amount].abs() * own["is_positive"],
    )
    y, flagged, scores = rows["is_positive"], rows["is_flagged"], rows["probability"]
    cases = rows.groupby(["day", entity], sort=False).agg(
        score=("probability", "max"), found=("is_positive", "max"), at_stake=("at_stake", "sum")
    )
    tops = cases.sort_values("score", ascending=False, kind="stable").groupby("day").head(top)
    edges = [0.0003, 0.001, 0.003, 0.01, 0.03, *np.arange(1, 10) / 10]
    gaps = (scores - y).groupby(np.digitize(scores, edges)).sum()
    recall, specificity = metrics.recall_score(y, flagged), metrics.recall_score(~y, ~flagged)
    return {
        "scored_rows": len(rows),
        "alerts": flagged.sum(),
        "alerts_per_day": flagged.sum() / rows["day"].nunique(),
        "overall_pr_auc": metrics.average_precision_score(y, scores),
        "overall_auc": metrics.roc_auc_score(y, scores),
        "overall_precision": metrics.precision_score(y, flagged),
        "overall_recall": recall,
        "overall_specificity": specificity,
        "overall_gmean": np.sqrt(recall * specificity),
        "overall_f1": metrics.f1_score(y, flagged),
        "overall_kappa": metrics.cohen_kappa_score(y, flagged),
        "amount_caught": rows["at_stake"][flagged].sum(),
        "amount_share": rows["at_stake"][flagged].sum() / rows["at_stake"].sum(),
        "top_precision": tops["found"].mean(),
        "top_recall": tops["found"].sum() / cases["found"].sum(),
        "top_amount_share": tops["at_stake"].sum() / cases["at_stake"].sum(),
        "brier": metrics.brier_score_loss(y, scores),
        "calibration_error": gaps.abs().sum() / len(rows),
        "mean_probability": scores.mean(),
    }
