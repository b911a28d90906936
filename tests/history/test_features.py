from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import skewstream as ss
from skewstream.formats import frames
from skewstream.pipeline.history import stage
from tests.helpers import blobs
from tests.history import oracle

TIMING = {"time": "at", "label_time": "known"}


def random_log(seed, n_rows=150, n_entities=8):
    """With ties in time, labels out of order or never, and blank entities and amounts."""
    random = np.random.default_rng(seed)

    def sometimes_blank(values):
        return pl.Series(values).set(pl.Series(random.random(n_rows) < 0.1), None)

    times = random.choice([0, 1, 30, 900], n_rows).cumsum().astype(float)
    return pl.DataFrame(
        {
            "at": times,
            "known": times + random.choice([0, 5, 2_000], n_rows) * random.random(n_rows),
            "entity": sometimes_blank(random.integers(n_entities, size=n_rows)),
            "amount": sometimes_blank(random.lognormal(size=n_rows)),
            "y": sometimes_blank(1 * (random.random(n_rows) < 0.3)),
        }
    )


def history_of(source, **options):
    table = ss.features(source, **options)
    return table.select(pl.selectors.contains(": ") - pl.selectors.ends_with("a signal"))


@pytest.mark.slow
@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([3, 1_000]), st.sampled_from([1, 5, 1_000]))
def test_the_features_equal_their_definitions(seed, capacity, part_size):
    log = random_log(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stage, "MOST_ENTITIES", capacity)
        patch.setattr(frames, "rows_per_block", lambda _: part_size)
        stream = ss.read(log, entity="entity", positive=1, **TIMING)
        got = history_of(stream).to_numpy()
    expected = oracle.replay(log.to_dicts(), stream.history.entities[0].scales, capacity)
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-12)


def test_without_a_time_the_clock_counts_rows():
    log = random_log(0).with_columns(at=pl.row_index() + 1, known=pl.row_index() + 1 + 8)
    stream = ss.read(log.drop("at", "known"), entity="entity")
    expected = oracle.replay(log.to_dicts(), stream.history.entities[0].scales)
    np.testing.assert_allclose(history_of(stream, delay=7).to_numpy(), expected, atol=1e-9)


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.integers(1_000, 1_400))
def test_later_rows_and_labels_that_are_not_yet_known_change_nothing(seed, now):
    log, other = random_log(seed, 1_500, 40), random_log(seed + 1, 1_500, 90)
    start = log["at"][now]
    changed = pl.concat(
        [log[: now + 1], other[now + 1 :].with_columns(pl.col("at", "known") * 9 + start)]
    )
    is_unknown = (pl.col("known") > start) | (pl.row_index() == now)
    changed = changed.with_columns(y=pl.when(is_unknown).then(1 - pl.col("y")).otherwise("y"))
    before, after = (
        ss.features(own, positive=1, **TIMING, entity="entity").drop("y") for own in (log, changed)
    )
    assert before[: now + 1].equals(after[: now + 1]) and not before.equals(after)


def test_hour_and_weekday_come_from_dates_and_from_unix_times():
    times = [datetime(2026, 3, 6, 23, 30) + timedelta(hours=i) for i in range(3)]
    frame = pl.DataFrame({"t": times, "a": [0.5, 0.1, 0.2], "y": [0, 0, 1]})
    for unit in (None, "s", "ms"):
        rows = frame.with_columns(pl.col("t").dt.epoch(unit)) if unit else frame
        table = ss.features(rows, time="t")
        np.testing.assert_allclose(table["hour of day"], [23.5, 0.5, 1.5])
        assert table["day of week"].to_list() == [time.weekday() for time in times]
    assert ss.read(frame, time="t", history=False).history is None


@pytest.mark.parametrize("factor", [1e-3, 1e4])
def test_the_scales_follow_the_pace_and_the_units_of_the_log(factor):
    log = random_log(0, 1_200, 100)
    plain, scaled = (
        history_of(
            log.with_columns(pl.col("at", "known", "amount") * own), entity="entity", **TIMING
        )
        for own in (1, factor)
    )
    np.testing.assert_allclose(plain.to_numpy(), scaled.to_numpy(), atol=1e-6)


def test_entities_are_found_by_their_values():
    n, random = 5_000, np.random.default_rng(0)
    entities = {
        "shop_id": random.integers(9, size=n),
        "acct_no": random.zipf(1.5, n) % 10_000,
        "kunde": random.integers(300, size=n),
        "pan": 4 * 10**15 + random.zipf(1.3, n) % 10**6 * 7_919,
        "email": [f"u{i}@example.org" for i in random.integers(9_000, size=n)],
    }
    others = {
        "payment_id": np.r_[random.permutation(n - 9), np.arange(9)],
        "reference": [f"r{i}" for i in random.permutation(n)],
        "balance": random.lognormal(7, 1, n).round(),
        "age": random.integers(18, 90, n),
        "country": random.choice(list("abcdefgh"), n),
        "remark": [f"it was number {i} of them all" for i in random.integers(99, size=n)],
    }
    frame = pl.DataFrame(entities | others | {"y": random.random(n) < 0.1})
    stream = ss.read(frame)
    assert stream.entities == tuple(entities)
    assert all(f"{name!r} is an entity" in " ".join(stream.notes) for name in entities)
    overruled = ss.read(frame, ignore=["pan", "email"], keep="kunde", entity="country")
    assert overruled.entities == ("shop_id", "acct_no", "country")
    with pytest.raises(ss.InputError, match="both an entity and the id"):
        ss.read(frame, id="payment_id", entity="payment_id")


def test_an_entity_is_the_same_however_it_is_written(write):
    keys = [7, "7", 7.0, " 7", "007", "a", "A", None, "?"]
    table = ss.features([{"shop": key, "y": i == 0} for i, key in enumerate(keys)], entity="shop")
    counts = table.select(pl.selectors.contains("rows over"))[:, -1]
    np.testing.assert_allclose(np.expm1(counts), [0, 1, 2, 3, 0, 0, 0, np.nan, np.nan], atol=0.01)


@pytest.mark.slow
def test_a_column_of_noise_gives_nothing_and_costs_next_to_nothing():
    X, y = blobs(20_000, share=0.1, gap=0.8)
    frame = pl.DataFrame(X).with_columns(y=y)
    noise = pl.Series("customer_id", np.random.default_rng(1).integers(300, size=20_000))
    alone, plain, beside = (
        ss.evaluate(source, "auto").summary["overall_auc"].item()
        for source in (
            pl.DataFrame([noise, frame["y"]]),
            frame,
            frame.clone().insert_column(0, noise),
        )
    )
    assert abs(alone - 0.5) < 0.02 and beside > plain - 0.003


def merchants(n_rows, n_merchants, first=0, seed=0):
    """One merchant in twenty is risky, and nothing else says anything."""
    random = np.random.default_rng(seed)
    own = first + random.integers(n_merchants, size=n_rows)
    fraud = random.random(n_rows) < np.where(own % 20 == 0, 0.5, 0.003)
    columns = {"merchant": [f"m{i}" for i in own], "amount": random.normal(size=n_rows)}
    return pl.DataFrame(columns | {"fraud": fraud})


@pytest.mark.slow
def test_thousands_of_categories_are_told_apart():
    rows = merchants(200_000, 5_000)
    assert ss.evaluate(rows, "auto").summary["overall_auc"].item() > 0.885


def test_a_live_model_stays_steady_while_new_merchants_keep_coming():
    live, areas = ss.LiveModel("auto"), []
    for month in range(6):
        rows = merchants(12_000, 100, first=100 * month, seed=month)
        live.learn(rows[:9_000])
        areas.append(
            roc_auc_score(rows["fraud"][9_000:], live.predict(rows[9_000:])["probability"])
        )
    assert min(areas) > 0.88


@pytest.mark.parametrize("column", [pl.col("born"), pl.col("born").dt.to_string("%d.%m.%Y")])
def test_a_date_that_is_kept_is_a_number_of_days(tmp_path, column):
    born = [datetime(1960 + i % 40, 3, 14) for i in range(300)]
    frame = pl.DataFrame({"born": born, "a": 0.5, "y": [day.year > 1994 for day in born]})
    frame = frame.with_columns(column)
    with pytest.warns(ss.InputWarning, match="gives the label away"):
        assert ss.read(frame, keep="born").to_numpy()[0][10, 0] == 31 + 28 + 13
        (live := ss.LiveModel("vfdt", keep="born")).learn(frame)
    live.save(tmp_path / "state")
    live = ss.LiveModel.load(tmp_path / "state")
    assert [live.predict(frame.row(i, named=True))["prediction"][0] for i in (0, 39)] == [
        False,
        True,
    ]


def test_a_category_that_outgrows_a_live_model_is_named():
    live = ss.LiveModel("vfdt")
    live.learn(merchants(500, 20).with_columns(pl.col("fraud") | (pl.row_index() < 9)))
    with pytest.warns(ss.InputWarning, match=r"'merchant' has outgrown .* --entity"):
        live.learn(merchants(2_000, 400))
