import io
import json
import re

import numpy as np
import polars as pl
import pytest

import skewstream as ss
from skewstream import registry
from tests.live.support import NEW, ROWS, Service, started

NAMES = [n for n in registry.MODELS if n not in registry.CHUNK_STUDY_MODELS and n != "no-change"]


def planted(n_rows, seed):
    """Each positive has one cause, among features of noise."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, 5)), random.random(n_rows) < 0.1
    causes = random.integers(2, size=n_rows)
    X[np.arange(n_rows), causes] += 6 * y
    names = np.array(list("abcde"))
    return pl.DataFrame(X, names.tolist()), y, names[causes]


@pytest.mark.parametrize("name", [*NAMES, "o-aue-f"])
def test_the_planted_cause_is_the_first_reason(name):
    (past, labels, _), (rows, y, causes) = planted(6_000, 0), planted(1_000, 1)
    model = ss.model("arf(n_estimators=5)" if name == "arf" else name, random_state=1)
    model.fit(past, labels)
    explained = ss.explain(model, rows.filter(y), past).with_columns(cause=causes[y])
    alerts = explained.filter("prediction")
    first = alerts["reasons"].list.first().struct.field("feature")
    assert len(alerts) > 20 and first.eq_missing(alerts["cause"]).mean() >= 0.9


def test_history_features_are_told_in_words_and_explaining_leaves_no_trace():
    """Only an amount far above the customer's own is a fraud, and customers differ a lot."""
    random, customers = np.random.default_rng(0), np.arange(8_000) % 50
    is_fraud = random.random(8_000) < 0.03
    amounts = 1.2**customers * random.uniform(0.9, 1.1, 8_000) * np.where(is_fraud, 6, 1)
    log = pl.DataFrame({"customer": customers, "amount": amounts, "fraud": is_fraud})
    log = log.with_columns(at=1_700_000_000 + 600 * pl.row_index().cast(int))
    models = [ss.LiveModel("oob", time="at", target="fraud", entity=["customer"]) for _ in range(2)]
    for live in models:
        live.learn(log[:7_000])
    new, later = log[7_000:7_500].drop("fraud"), log[7_500:].drop("fraud")
    explained = models[0].predict(new, explain=True).filter(is_fraud[7_000:7_500])
    for reasons in explained["reasons"]:
        pattern = r"amount against this customer's own mean over \w+ is [2-7](\.\d)? times"
        assert re.match(pattern, reasons[0]["text"])
    assert len(explained) > 5
    models[1].predict(new)
    assert models[0].predict(later).equals(models[1].predict(later))


@pytest.mark.slow
def test_every_way_in_gives_the_same_reasons(cli, tmp_path):
    rows = NEW.drop("outcome")[:5]
    rows.write_csv(tmp_path / "new.csv")
    for name in ("csv", "pipe", "service"):
        started().save(tmp_path / name)
    expected = started().predict(rows, explain=True)["reasons"].to_list()
    assert all(expected)

    written = cli("predict", "new.csv", "--state", "csv", "--explain").stdout
    texts = ["; ".join(reason["text"] for reason in own) for own in expected]
    assert pl.read_csv(io.StringIO(written))["reasons"].to_list() == texts
    piped = cli("predict", "-", "--state", "pipe", "--explain", stdin=rows.write_ndjson()).stdout
    assert [json.loads(line)["reasons"] for line in piped.splitlines()] == expected
    service = Service(tmp_path / "service")
    try:
        replies = service.call("/predict?explain=true", ROWS[:5]).json
        assert [reply["reasons"] for reply in replies] == expected
        assert "reasons" not in service.call("/predict", ROWS[5]).json
    finally:
        service.stop()
