"""The base class of every model."""

from skewstream.base.river_methods import RiverMethods
from skewstream.base.scikit_learn_methods import ScikitLearnMethods


class Learner(ScikitLearnMethods, RiverMethods):
    """A classifier that learns row by row, with the methods of scikit-learn and of River.

    Every model has `fit`, `partial_fit`, `test_then_train`, `predict` and `predict_proba` for many
    rows, and `learn_one`, `predict_one` and `predict_proba_one` for a dict. Rows may hold numbers,
    text, booleans and missing values.

    To write a model of your own, subclass this. Store each parameter under its own name in
    `__init__`, as in scikit-learn, and write two methods:

    - `_new_state(schema)` returns all that will be learned, as it is before the first row. It is
      kept as `self.state_`. Random draws should follow from `self.seed_`.
    - `_score_then_learn(X, y, w, scores)` goes through the rows in order. For each row `i`, it
      first writes a non-negative score for each class into `scores[i]`, and then learns the row.

    Those rows are already encoded. `X` is an array of floats, with categories as codes 0, 1, ...
    and missing values as NaN. `y` has class codes, of which 1 is the positive class. A row whose
    label is -1 is only to be scored, and must change nothing. `w` has the sample weights. The
    scores are normalised for you. `check_learner` tests whether a model keeps these rules.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted. The columns of `predict_proba` are in this order.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the features, if the first rows had any.
    schema_ : Schema
        The features, and the classes in the order of their codes.
    seed_ : int
        The seed in use: `random_state`, or else that of the run, or else a fresh one.
    state_ : object
        All that the model has learned.

    Notes
    -----
    Every built-in model takes `positive`, the class that its probabilities, budget and costs are
    about. By default that is the rarest class. Where the first rows do not show which that is, it
    is the 1, True or "yes" of such a pair. Failing that too, a model with an operating point asks
    for `positive`, and any other follows the rarest class over its first 10,000 rows.

    Examples
    --------
    A model that scores each class by its weight so far:

    >>> import numpy as np
    >>> class ClassShares(Learner):
    ...     def _new_state(self, schema):
    ...         return np.zeros(schema.n_classes)
    ...
    ...     def _score_then_learn(self, X, y, w, scores):
    ...         for i, label in enumerate(y):
    ...             scores[i] = self.state_
    ...             if label >= 0:
    ...                 self.state_[label] += w[i]
    >>> model = ClassShares().fit([[1], [2], [3], [4]], ["ok", "ok", "fraud", "ok"])
    >>> model.classes_.tolist()
    ['fraud', 'ok']
    >>> model.predict_proba([[5]]).tolist()
    [[0.25, 0.75]]
    """
