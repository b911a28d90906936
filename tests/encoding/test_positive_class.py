import numpy as np
import polars as pl
import pytest

import skewstream as ss
from skewstream import registry
from tests.helpers import blobs, payments

X, IS_RARE = blobs(4_000, share=0.03)
X[0], IS_RARE[0] = 2.0, 1
ROWS = [dict(zip("abc", row, strict=True)) for row in X.tolist()]
PAIRS = [("ok", "fraud"), ("fraud", "ok"), (1, 2), (2, 1), (1, 0), (True, False)]


def flags_the_rare_class(model, rare, X=X):
    flagged = model.predict(X) == rare
    return 0.003 < flagged.mean() < 0.03 and IS_RARE[flagged].mean() > 0.7


@pytest.mark.parametrize("labels", PAIRS)
def test_a_budget_is_about_the_rarest_class_whatever_its_name_or_its_first_row(labels):
    y = np.array(labels)[IS_RARE]
    assert flags_the_rare_class(ss.model("auto(budget=0.01)").fit(X, y), labels[1])
    for classes in (labels, labels[::-1]):
        model = ss.model("auto(budget=0.01)").partial_fit(X, y, classes=classes)
        assert flags_the_rare_class(model, labels[1])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["auto(budget=0.01", "reset(estimator=auto(budget=0.01)"])
@pytest.mark.parametrize("labels", PAIRS[:4])
def test_row_by_row_a_budget_needs_its_class_named(name, labels):
    def learned(model):
        for x, is_rare in zip(ROWS, IS_RARE, strict=True):
            model.learn_one(x, labels[is_rare])
        return model

    with pytest.raises(ss.InputError, match=r"must know which class.*positive="):
        learned(ss.model(name + ")"))
    assert flags_the_rare_class(learned(ss.model(name + ")", positive=labels[1])), labels[1], ROWS)


@pytest.mark.parametrize(
    "first", [["fraud"], ["ok"] * 50, ["fraud", "fraud", "ok"], ["a", "b"] * 50]
)
def test_first_rows_that_show_no_rarest_class_are_refused_for_a_budget(first):
    model = ss.model("auto(cost_ratio=9)")
    with pytest.raises(ss.InputError, match="must know which class"):
        model.partial_fit(X[: len(first)], first, classes=sorted({*first, "fraud", "ok"}))
    assert not hasattr(model, "classes_")


def test_one_and_true_are_positive_until_the_counts_say_otherwise():
    model = ss.model("auto(budget=0.01)").partial_fit(X[:3], [1, 1, 0])
    assert flags_the_rare_class(model.partial_fit(X, IS_RARE), 1)


@pytest.mark.parametrize("labels", PAIRS[:4])
def test_without_an_operating_point_a_model_comes_to_the_rarest_class_by_itself(tmp_path, labels):
    y, model = np.array(labels)[IS_RARE], ss.model("auto", random_state=1)
    for number, (x, label) in enumerate(zip(ROWS[:500], y, strict=False)):
        model.learn_one(x, label)
        if number == 3:
            model.save(tmp_path / "m.skew")
            model = ss.load(tmp_path / "m.skew")
    whole = ss.model("auto", random_state=1).fit(ROWS[:500], y[:500])
    np.testing.assert_array_equal(model.predict_proba(ROWS), whole.predict_proba(ROWS))


@pytest.mark.parametrize("name", list(registry.MODELS))
def test_every_model_takes_its_positive_class(name):
    model = ss.model(f"{name}(positive=OK)").fit(X[:9], ["ok"] * 8 + ["fraud"])
    assert model.schema_.classes == ("fraud", "ok")


def test_a_models_positive_class_serves_its_data_or_must_agree_with_it():
    frame, model = payments(300), "vfdt(positive=ok)"
    assert ss.evaluate(frame, model).streams["data"].schema.positive == "ok"
    live = ss.LiveModel(model)
    live.learn(frame)
    assert live.predict(frame)["probability"].mean() > 0.7
    with pytest.raises(
        ss.InputError, match="positive='ok', but the data's positive class is 'fraud'"
    ):
        ss.evaluate(ss.read(frame), model)
    with pytest.raises(ss.InputError, match="no label 'bad'"):
        ss.model("vfdt(positive=bad)").fit(frame["amount",], frame["outcome"])


def test_classes_that_tie_are_evaluated_but_get_no_budget():
    stream = ss.read(X[:100], ["a", "b"] * 50)
    assert "one of the rarest" in " ".join(stream.notes) and ss.evaluate(stream, "vfdt").runs
    with pytest.raises(ss.InputError, match="must know which class"):
        ss.evaluate(stream, "auto(budget=0.1)")


@pytest.mark.parametrize("only", ["fraud", "ok"])
def test_a_first_file_with_one_class_must_have_the_classes_named(only):
    frame = payments(500).drop("payment")
    parts = frame.filter(outcome=only)[:20], frame
    with pytest.raises(ss.InputError, match=f"as all are '{only}'. Name it with --positive"):
        ss.LiveModel("oob").learn(parts[0])
    split, whole = ss.LiveModel("oob", negative="ok", positive="fraud"), ss.LiveModel("oob")
    for part in parts:
        split.learn(part)
    whole.learn(pl.concat(parts))
    assert split.predict(frame).equals(whole.predict(frame))


def test_a_stray_label_does_not_take_the_positive_class():
    frame, live = payments(500).drop("payment"), ss.LiveModel("oob", positive="fraud")
    live.learn(frame.filter(outcome="ok"))
    with pytest.raises(
        ss.InputError, match=r"'pending' is not among .*\['fraud', 'ok'\].*--missing"
    ):
        live.learn(frame[:1].with_columns(outcome=pl.lit("pending")))
    assert live.learn(frame) == {"learned": 500}


def test_a_few_first_rows_that_mislead_are_found_out(tmp_path):
    frame, live = payments(500).drop("payment"), ss.LiveModel("oob")
    live.learn(frame[:3].with_columns(outcome=pl.Series(["fraud", "fraud", "ok"])))
    live.save(tmp_path / "state")
    with pytest.raises(ss.InputError, match="'fraud' now proves rarer"):
        ss.LiveModel.load(tmp_path / "state").learn(frame)
    assert ss.LiveModel.load(tmp_path / "state", positive="ok").learn(frame)["learned"] == 500


@pytest.mark.slow
@pytest.mark.parametrize("kinds", [("normal", "flood", "scan", "worm"), (0, 1, 2, 7)])
def test_all_but_the_negative_class_are_positive(cli, tmp_path, kinds):
    y = np.array(kinds)[IS_RARE * (1 + np.arange(len(X)) % 2)]
    y[1] = kinds[3]
    pl.DataFrame(ROWS).with_columns(kind=y).write_csv(tmp_path / "a.csv")
    assert f"pass --negative {kinds[0]}." in " ".join(ss.read(tmp_path / "a.csv").notes)
    stream = ss.read(tmp_path / "a.csv", negative=kinds[0])
    assert stream.schema.classes == (str(kinds[0]), f"not {kinds[0]}")
    np.testing.assert_array_equal(next(stream.blocks()).y, y != kinds[0])

    cli("learn", "a.csv", "--state", "state", "-m", "uob", "--negative", kinds[0])
    live = ss.LiveModel.load(tmp_path / "state")
    assert live.learn(ROWS[0] | {"kind": "never seen"}) == {"learned": 1}
    assert live.measures()["positives"][-1] == (y != kinds[0]).sum() + 1
