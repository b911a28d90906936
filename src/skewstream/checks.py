"""The checks that every learner passes, and that you can run on your own."""

import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.schema import UNLABELLED, Feature, Schema

NewModel = Callable[[], Learner]  # Each call gives an untrained model with the same seed.

_SCHEMA = Schema((Feature("a"), Feature("b"), Feature("kind", ("x", "y", "z")), Feature("blank")))


_DRIFT_AT = 0.85  # At this fraction of the rows, the first feature's meaning is reversed.


def example_rows(n_rows: int) -> tuple[Floats, Ints]:
    """Return an imbalanced, drifting stream with unscaled, categorical and missing values."""
    random = np.random.default_rng(0)
    y = (random.random(n_rows) < 0.2).astype(np.int64)
    side = np.where(np.arange(n_rows) < _DRIFT_AT * n_rows, 2.5, -2.5)
    kind = np.where(random.random(n_rows) < 0.5 * y, 2, random.integers(3, size=n_rows))
    noise = random.normal(size=(2, n_rows))
    X = np.c_[noise[0] + side * y, 50 * (noise[1] + 2 * y) + 1_000, kind, np.full(n_rows, np.nan)]
    X[random.random(X.shape) < 0.03] = np.nan
    return X, y


def _require_same(got: Any, expected: Any) -> None:
    np.testing.assert_array_equal(got, expected)


def probabilities_are_sound(new_model: NewModel, X: Floats, y: Ints) -> None:
    proba = new_model().test_then_train(X, y)
    assert proba.shape == (len(y), 2) and proba.min() >= 0
    np.testing.assert_allclose(proba.sum(axis=1), 1)


def it_learns(new_model: NewModel, X: Floats, y: Ints) -> None:
    """Shortly before the drift, positive rows must get clearly higher scores than the others."""
    late = slice(int(0.65 * len(y)), int(_DRIFT_AT * len(y)))
    scores, positive = new_model().test_then_train(X, y)[late, 1], y[late] == 1
    assert scores[positive].mean() > scores[~positive].mean() + 0.1


def a_seed_repeats(new_model: NewModel, X: Floats, y: Ints) -> None:
    _require_same(new_model().test_then_train(X, y), new_model().test_then_train(X, y))


def block_size_does_not_matter(new_model: NewModel, X: Floats, y: Ints) -> None:
    cuts = np.unique(np.r_[1, 2, 9, np.random.default_rng(1).integers(1, len(y), 12)])
    model = new_model()
    parts = list(map(model.process, np.split(X, cuts), np.split(y, cuts), strict=True))
    whole = new_model().process(X, y)
    _require_same(np.concatenate([part.proba for part in parts]), whole.proba)
    _require_same(np.concatenate([part.labels for part in parts]), whole.labels)


def one_by_one_equals_batch(new_model: NewModel, X: Floats, y: Ints) -> None:
    model, proba, chosen = new_model(), [], []
    for (a, b, kind, _), label in zip(X.tolist(), y.tolist(), strict=True):
        x = {"a": a, "b": b}
        if not np.isnan(kind):
            x["kind"] = "xyz"[int(kind)]
        proba.append(model.predict_proba_one(x)[1])
        chosen.append(model.predict_one(x))
        model.learn_one(x, label)
    expected = new_model().process(X, y)
    _require_same(proba, expected.proba[:, 1])
    _require_same(chosen, expected.labels)


def predicting_changes_nothing(new_model: NewModel, X: Floats, y: Ints) -> None:
    """An odd, unlabelled row before each real one must not change the real ones' predictions."""
    odd_rows = X[::-1] * [9, 9, 1, 1]
    mixed = np.stack([odd_rows, X], axis=1).reshape(-1, X.shape[1])
    labels = np.c_[np.full(len(y), UNLABELLED), y].ravel()
    _require_same(new_model().process(mixed, labels).proba[1::2], new_model().process(X, y).proba)


def there_is_no_look_ahead(new_model: NewModel, X: Floats, y: Ints) -> None:
    """Neither a row's own label nor anything later may change its prediction."""
    for now in (3, int(0.7 * len(y))):
        other_X = np.r_[X[: now + 1], X[:now:-1] * [-3, 2, 0, 1]]
        other_y = np.r_[y[:now], 1 - y[now:]]
        got, expected = new_model().process(other_X, other_y), new_model().process(X, y)
        _require_same(got.proba[: now + 1], expected.proba[: now + 1])
        _require_same(got.labels[: now + 1], expected.labels[: now + 1])


def inputs_are_untouched(new_model: NewModel, X: Floats, y: Ints) -> None:
    given = X.copy(), y.copy()
    new_model().partial_fit(*given).predict(given[0])
    new_model().process(*given)
    _require_same(given[0], X)
    _require_same(given[1], y)


def pickling_resumes_exactly(new_model: NewModel, X: Floats, y: Ints) -> None:
    stop = int(0.77 * len(y))
    resumed = pickle.loads(pickle.dumps(new_model().partial_fit(X[:stop], y[:stop])))
    _require_same(
        resumed.test_then_train(X[stop:], y[stop:]), new_model().test_then_train(X, y)[stop:]
    )


def one_class_blocks_work(new_model: NewModel, X: Floats, y: Ints) -> None:
    for first in (0, 1):
        model = new_model()
        for label in (first, 1 - first):
            proba = model.test_then_train(X[y == label], y[y == label])
            assert proba.shape[1] == 2 and np.isfinite(proba).all()


def weights_count(new_model: NewModel, X: Floats, y: Ints) -> None:
    """Weights must change the predictions, and a row of weight 0 must act as if it were absent."""
    weighted = new_model().test_then_train(X, y, sample_weight=np.where(X[:, 0] > 0, 3, 1))
    assert not np.array_equal(weighted, new_model().test_then_train(X, y))
    kept = np.arange(len(y)) % 5 > 0
    skipping = new_model().test_then_train(X, y, sample_weight=kept)
    _require_same(skipping[kept], new_model().test_then_train(X[kept], y[kept]))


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
    """Put a model through the checks that every built-in learner passes.

    They run on a generated stream with two classes, categories, missing values and a drift, and
    require that:

    - the probabilities are sound, and the model learns;
    - a seed repeats the results, and pickling resumes them exactly;
    - the results are the same in blocks of any size, and one dict at a time;
    - predicting changes nothing, and no prediction depends on its own label or on later rows;
    - the inputs are not changed, blocks of one class work, and sample weights count.

    Parameters
    ----------
    model : str or classifier
        A model's name, any of our learners, or anything with `partial_fit` or `learn_one`. It is
        copied, and not changed.
    n_rows : int, default=2_600
        The length of the stream. The model should have learned something after 65 % of it.

    Raises
    ------
    AssertionError
        It names the first check that the model fails.

    Examples
    --------
    >>> check_learner("vfdt")
    """
    for check in CHECKS:
        try:
            check(lambda: as_learner(model).start(_SCHEMA, seed=1), *example_rows(n_rows))
        except AssertionError as error:
            raise AssertionError(f"{model} fails the check {check.__name__}. {error}") from error
