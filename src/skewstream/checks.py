"""The checks that every learner passes, and that you can run on your own."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.schema import UNLABELLED, Feature, Schema

Fresh = Callable[[], Learner]

_SCHEMA = Schema((Feature("a"), Feature("b"), Feature("kind", ("x", "y", "z")), Feature("blank")))


def example_rows(n_rows: int) -> tuple[Floats, Ints]:
    """An imbalanced, drifting stream with unscaled, categorical and missing values."""
    random = np.random.default_rng(0)
    y = (random.random(n_rows) < 0.2).astype(np.int64)
    side = np.where(np.arange(n_rows) < 0.85 * n_rows, 2.5, -2.5)
    kind = np.where(random.random(n_rows) < 0.5 * y, 2, random.integers(3, size=n_rows))
    noise = random.normal(size=(2, n_rows))
    X = np.c_[noise[0] + side * y, 50 * (noise[1] + 2 * y) + 1_000, kind, np.full(n_rows, np.nan)]
    X[random.random(X.shape) < 0.03] = np.nan
    return X, y


def _require_same(got: Any, expected: Any) -> None:
    np.testing.assert_array_equal(got, expected)


def probabilities_are_sound(fresh: Fresh, X: Floats, y: Ints) -> None:
    proba = fresh().test_then_train(X, y)
    assert proba.shape == (len(y), 2) and proba.min() >= 0
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def it_learns(fresh: Fresh, X: Floats, y: Ints) -> None:
    late = slice(int(0.65 * len(y)), int(0.85 * len(y)))
    scores, positive = fresh().test_then_train(X, y)[late, 1], y[late] == 1
    assert scores[positive].mean() > scores[~positive].mean() + 0.1


def a_seed_repeats(fresh: Fresh, X: Floats, y: Ints) -> None:
    _require_same(fresh().test_then_train(X, y), fresh().test_then_train(X, y))


def block_size_does_not_matter(fresh: Fresh, X: Floats, y: Ints) -> None:
    model, cuts = (
        fresh(),
        np.unique(np.r_[1, 2, 9, np.random.default_rng(1).integers(1, len(y), 12)]),
    )
    parts = [
        model.process(*part) for part in zip(np.split(X, cuts), np.split(y, cuts), strict=True)
    ]
    for got, expected in zip(zip(*parts, strict=True), fresh().process(X, y), strict=True):
        _require_same(np.concatenate(got), expected)


def one_by_one_equals_batch(fresh: Fresh, X: Floats, y: Ints) -> None:
    model, proba, chosen = fresh(), [], []
    for (a, b, kind, _), label in zip(X.tolist(), y.tolist(), strict=True):
        x = {"a": a, "b": b} | ({"kind": "xyz"[int(kind)]} if kind == kind else {})
        proba.append(model.predict_proba_one(x)[1])
        chosen.append(model.predict_one(x))
        model.learn_one(x, label)
    expected = fresh().process(X, y)
    _require_same(proba, expected.proba[:, 1])
    _require_same(chosen, expected.labels)


def predicting_changes_nothing(fresh: Fresh, X: Floats, y: Ints) -> None:
    strangers = X[::-1] * [9, 9, 1, 1]
    mixed = np.stack([strangers, X], axis=1).reshape(-1, X.shape[1])
    labels = np.c_[np.full(len(y), UNLABELLED), y].ravel()
    _require_same(fresh().process(mixed, labels).proba[1::2], fresh().process(X, y).proba)


def there_is_no_look_ahead(fresh: Fresh, X: Floats, y: Ints) -> None:
    """Neither a row's own label nor anything later may change its prediction."""
    for now in (3, int(0.7 * len(y))):
        other_X, other_y = (
            np.r_[X[: now + 1], X[:now:-1] * [-3, 2, 0, 1]],
            np.r_[y[:now], 1 - y[now:]],
        )
        for got, expected in zip(
            fresh().process(other_X, other_y), fresh().process(X, y), strict=True
        ):
            _require_same(got[: now + 1], expected[: now + 1])


def inputs_are_untouched(fresh: Fresh, X: Floats, y: Ints) -> None:
    given = X.copy(), y.copy()
    fresh().partial_fit(*given).predict(given[0])
    fresh().process(*given)
    _require_same(given[0], X)
    _require_same(given[1], y)


def pickling_resumes_exactly(fresh: Fresh, X: Floats, y: Ints) -> None:
    stop = int(0.77 * len(y))
    resumed = pickle.loads(pickle.dumps(fresh().partial_fit(X[:stop], y[:stop])))
    _require_same(resumed.test_then_train(X[stop:], y[stop:]), fresh().test_then_train(X, y)[stop:])


def one_class_blocks_work(fresh: Fresh, X: Floats, y: Ints) -> None:
    for first in (0, 1):
        model = fresh()
        for label in (first, 1 - first):
            proba = model.test_then_train(X[y == label], y[y == label])
            assert proba.shape[1] == 2 and np.isfinite(proba).all()


def weights_count(fresh: Fresh, X: Floats, y: Ints) -> None:
    plain = fresh().test_then_train(X, y)
    assert not np.array_equal(
        fresh().test_then_train(X, y, sample_weight=1 + 2 * (X[:, 0] > 0)), plain
    )
    kept = np.arange(len(y)) % 5 > 0
    skipping = fresh().test_then_train(X, y, sample_weight=kept)
    _require_same(skipping[kept], fresh().test_then_train(X[kept], y[kept]))


CHECKS = (
    probabilities_are_sound,
    it_learns,
    a_seed_repeats,
    block_size_does_not_matter,
    one_by_one_equals_batch,
    predicting_changes_nothing,
    there_is_no_look_ahead,
    inputs_are_untouched,
    pickling_resumes_exactly,
    one_class_blocks_work,
    weights_count,
)


def check_learner(model: Any, n_rows: int = 2_600) -> None:
    """Raise an AssertionError that names the first of `CHECKS` which the model fails.

    The model is a name, one of ours, or anything with `partial_fit` or `learn_one`. It should have
    learned something after six tenths of `n_rows`.

    >>> check_learner("vfdt")
    """
    for check in CHECKS:
        try:
            check(lambda: as_learner(model).start(_SCHEMA, seed=1), *example_rows(n_rows))
        except AssertionError as error:
            raise AssertionError(f"{model} fails the check {check.__name__}. {error}") from error
