"""The same rows get the same probabilities, in whatever form and through whatever call."""

import csv
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import skewstream as ss

MODELS = [
    "auto(memory_size=64)",
    "oob(n_estimators=2, estimator=vfdt(grace_period=9, tie_threshold=1))",
    "os-elm(n_hidden=8, n_initial=20)",
    "onn",
    "boosted(n_estimators=5, learning_rate=1)",
    "rlsacp",
    "csarf(n_estimators=2)",
]
N_ROWS, N_FIRST = 90, 40

# Each list is one value, in the ways in which it is written.
NUMBERS = [[None, float("nan"), float("inf"), -float("inf")], [0, 0.0], [-7, Decimal(-7)], [1e-7]]
NUMBERS += [[1250.5, Decimal("1250.50")], [3e15], [0.1]]
CATEGORIES = [[None, "", "?", " "], ["NA"], ["DE", " DE "], ["de"], ["None"], ["é", "e\u0301"]]
CATEGORIES += [['a,"b"\nc'], ["=1+1"], ["-x"], ["true", "TRUE"], ["x y"]]
FLAGS = [[True], [False], [None]]
LABELS = [[["ok", "OK "], ["fraud", "Fraud"]], [[0], [1]], [[1], [2]], [[True], [False]]]


@st.composite
def tables(draw):
    """Rows as dicts, and their positive class. Columns may be blank at first."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))

    def spelled(ways):
        return ways[random.integers(len(ways))]

    columns = {"signal": random.normal(size=N_ROWS).round(2).tolist()}
    for name, values in {"amount": NUMBERS, "^a.*$": CATEGORIES, "*": FLAGS}.items():
        n_blank = draw(st.sampled_from([0, 1, N_FIRST + 5]))
        columns[name] = [None] * n_blank + [
            spelled(spelled(values)) for _ in range(N_ROWS - n_blank)
        ]
    # In a CSV file, a column that has only shown "NA" might as well be one of numbers.
    first = next(i for i, text in enumerate(columns["^a.*$"]) if text is not None)
    columns["^a.*$"][first] = "DE"
    usual, rare = draw(st.sampled_from(LABELS))
    is_rare = np.argsort(np.argsort(columns["signal"])) % 9 == 0
    is_rare[:2] = draw(st.permutations([True, False]))
    columns["y"] = [spelled(rare if flag else usual) for flag in is_rare]
    for row in draw(st.lists(st.integers(N_FIRST, N_ROWS - 1), max_size=5)):
        columns["y"][row] = None
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ], rare[0]


def as_polars(rows):
    def plain(value):
        return float(value) if isinstance(value, Decimal) else value

    return pl.DataFrame({key: [plain(row[key]) for row in rows] for key in rows[0]}, strict=False)


def as_csv(rows, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_json_lines(rows, path):
    path.write_text("".join(json.dumps(row, default=float) + "\n" for row in rows))
    return path


def as_parquet(rows, path):
    as_polars(rows).write_parquet(path)
    return path


IN_MEMORY = {"pandas": pd.DataFrame, "polars": as_polars, "dicts": list}
FORMS = {"csv": as_csv, "jsonl": as_json_lines, "parquet": as_parquet} | {
    name: lambda rows, _, make=make: make(rows) for name, make in IN_MEMORY.items()
}


def features(rows):
    return [{key: value for key, value in row.items() if key != "y"} for row in rows]


def labels(rows):
    return [row["y"] for row in rows]


def code_of(model, positive):
    keys = [str(label).strip().lower() for label in model.classes_]
    return keys.index(str(positive).lower())


def through_evaluate(model, rows, form, folder):
    source = FORMS[form](rows, folder / "all")
    result = ss.evaluate(ss.read(source), model, predictions=True)
    return result.predictions["probability"][N_FIRST:].to_list()


def through_live_model(model, rows, form, folder):
    live, answers = ss.LiveModel(model), []
    live.learn(FORMS[form](rows[:N_FIRST], folder / "first"))
    live.save(folder / "state")
    live = ss.LiveModel.load(folder / "state", id="key")
    for key, row in enumerate(rows[N_FIRST:]):
        (row,) = features([row | {"key": key}])
        source = row if form == "dicts" else FORMS[form]([row], folder / "row")
        answers.append(live.predict(source)["probability"].item())
        live.learn({"key": key, "y": rows[N_FIRST + key]["y"]})
    return answers


def through_fit(model, rows, form, folder, positive):
    first, rest = rows[:N_FIRST], rows[N_FIRST:]
    model.fit(IN_MEMORY[form](features(first)), labels(first)).save(folder / "model")
    model = ss.load(folder / "model")
    proba = model.test_then_train(IN_MEMORY[form](features(rest)), labels(rest))
    return proba[:, code_of(model, positive)].tolist()


def through_learn_one(model, rows, folder, positive):
    answers = []
    for number, (x, y) in enumerate(zip(features(rows), labels(rows), strict=True)):
        if number == N_FIRST:
            model.save(folder / "model")
            model = ss.load(folder / "model")
        if number >= N_FIRST:
            answers.append(model.predict_proba_one(x)[model.classes_[code_of(model, positive)]])
        model.learn_one(x, y)
    return answers


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*gives the label away")
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4, phases=[Phase.generate])
@given(tables())
def test_all_forms_and_calls_give_the_same_probabilities(tmp_path_factory, name, table):
    (rows, positive), folder = table, tmp_path_factory.mktemp("ways")

    def model(**parameters):
        return ss.model(name, random_state=1, **parameters)

    answers = {"learn_one": through_learn_one(model(positive=positive), rows, folder, positive)}
    for form in FORMS:
        answers[f"evaluate {form}"] = through_evaluate(model(), rows, form, folder)
        answers[f"live {form}"] = through_live_model(model(), rows, form, folder)
    for form in IN_MEMORY:
        answers[f"fit {form}"] = through_fit(model(), rows, form, folder, positive)
    assert len(set(answers["learn_one"])) > 5
    for way, own in answers.items():
        np.testing.assert_allclose(own, answers["learn_one"], rtol=0, atol=1e-12, err_msg=way)
