"""The survey's measures, and what any study can be asked for."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import recall_score, roc_auc_score

import skewstream as ss

TWO, FIVE = (
    ss.scenario(name, n_rows=3_000) for name in ("SEA-static-1", "RandomRBF-5classes-static")
)


def test_an_absent_class_counts_as_the_survey_counts_it(tmp_path):
    study = ss.Study([FIVE], ["oob"], window=60, undefined="zero")
    summary = ss.run_study(study, tmp_path, jobs=1).summary
    rows, gmeans, pmaucs = ss.evaluate(FIVE, "oob", predictions=True).predictions, [], []
    for own in rows.iter_slices(60):
        y, chosen = own["label"].cast(int).to_numpy(), own["prediction"].cast(int).to_numpy()
        recalls = recall_score(y, chosen, labels=range(5), average=None, zero_division=0)
        gmeans.append(recalls.prod() ** 0.2)
        aucs = [
            roc_auc_score(y[pair] == a, own[f"probability_{a}"].to_numpy()[pair])
            for a in set(y)
            for b in set(y) - {a}
            for pair in [np.isin(y, [a, b])]
        ]
        pmaucs.append(sum(aucs) / 20)
    assert 0 in gmeans and max(gmeans) > 0
    assert summary["gmean", "pmauc"].row(0) == pytest.approx((np.mean(gmeans), np.mean(pmaucs)))


def test_ranks_by_any_measure_with_deviations_and_without_unfit_pairs(tmp_path):
    study = ss.Study([TWO, FIVE], ["uob", "oob", "ouob"], [1, 2], rank_by=["kappa", "pmauc"])
    result = ss.run_study(study, tmp_path, jobs=1, figures="pdf")
    assert result.left_out == [(FIVE.name, "ouob")] and not len(result.failures)
    own = result.summary.filter(stream=TWO.name)
    ranks = pl.read_csv(tmp_path / "tables/ranks-two-classes.csv")
    means = own.group_by("model").agg(pl.mean("kappa")).sort("kappa", descending=True)
    assert ranks["model"].equals(means["model"]) and (ranks["megabytes"] > 0.005).all()
    kappas = own.filter(model="uob")["kappa"]
    table = pl.read_csv(tmp_path / "tables/seeds-two-classes.csv").filter(model="uob")
    assert table["kappa"].item() == f"{kappas.mean():.3f} ± {kappas.std():.3f}"
    assert "±" in (tmp_path / "tables/seeds-two-classes.tex").read_text()


def test_a_grid_is_tuned_on_streams_that_are_then_left_out(tmp_path):
    streams, grid = ["Split5(n_rows=4000)", "Move3(n_rows=4000)"], [10**6, 50]
    tuning = {"grids": {"vfdt": {"grace_period": grid}}, "streams": ["Split*"]}
    result = ss.run_study(ss.Study(streams, ["vfdt", "ob"], tuning=tuning), tmp_path, jobs=1)
    by_hand = ss.evaluate(streams[0], [f"vfdt(grace_period={own})" for own in grid]).summary
    assert result.tuning["candidate", "gmean"].rows() == by_hand["model", "gmean"].rows()
    assert result.tuning["chosen"].to_list() == [True, False]
    assert set(result.summary["stream"]) == {streams[1]}
    best = ss.evaluate(streams[1], by_hand["model"][0]).summary["gmean"].item()
    assert result.summary.filter(model="vfdt")["gmean"].item() == best


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"undefined": "drop"}, "undefined must be one of skip, zero, not 'drop'"),
        ({"rank_by": "kapa"}, "Did you mean 'kappa'"),
        ({"tuning": {"grids": {"oob": {"decay": [0.9]}}}}, "needs `streams` or `seeds`"),
        ({"tuning": {"grids": {"oob": {"decay": [0.9]}}, "seeds": [1]}}, "must differ"),
        ({"tuning": {"grids": {"uob": {"decay": [0.9]}}, "seeds": [2]}}, "the models are oob"),
        ({"tuning": {"grids": {"oob": {"decay": 0.9}}, "seeds": [2]}}, "a list of values"),
        ({"tuning": {"grids": {"oob": {"dekay": [0.9]}}, "seeds": [2]}}, "does not fit oob"),
        ({"tuning": {"grids": {"oob": {"decay": [0.9]}}, "streams": ["*"]}}, "leaves none"),
    ],
)
def test_an_unsound_study_is_refused(tmp_path, options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.run_study(ss.Study([TWO], ["oob"], **options), tmp_path, jobs=1)


def test_a_mistyped_format_of_figures_is_refused_before_the_work(tmp_path):
    with pytest.raises(ss.InputError, match="figures must be one of"):
        ss.run_study(ss.Study([TWO], ["oob"]), tmp_path, jobs=1, figures="pgn")
    assert not list(tmp_path.iterdir())
