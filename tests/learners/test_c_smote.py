"""C-SMOTE's bound on memory reaches the learner that it is given."""

import pickle

import pytest

import skewstream as ss
from tests.helpers import blobs


@pytest.mark.parametrize(("outer", "inner"), [(0.5, 512), (512, 0.5)])
def test_the_lower_of_the_two_bounds_holds(outer, inner):
    def size_of_learner(outer, inner):
        forest = ss.ARF(3, max_megabytes=inner)
        model = ss.CSMOTE(forest, window=500, random_state=1, max_megabytes=outer)
        model.fit(*blobs(30_000, gap=1))
        assert forest.max_megabytes == inner
        return len(pickle.dumps(model.state_.learner.state_))

    assert size_of_learner(outer, inner) == size_of_learner(0.5, 0.5) < size_of_learner(512, 512)
