import numpy as np
import pytest
import scikit_posthocs
from scipy import stats

from skewstream.studies import statistics
from skewstream.studies.report.diagram import cliques
from skewstream.studies.report.difficulty import group_of


@pytest.fixture(params=[(8, 3, 9), (40, 5, 9), (120, 6, 1)])
def scores(request):
    n_streams, n_models, digits = request.param
    return (
        np.random.default_rng(0).normal(size=(n_streams, n_models)) + np.arange(n_models) / 3
    ).round(digits)


def test_nemenyi(scores):
    expected = scikit_posthocs.posthoc_nemenyi_friedman(scores).to_numpy()
    np.testing.assert_allclose(statistics.nemenyi(scores), expected, atol=1e-9)
    ranks = statistics.mean_ranks(scores)
    assert (
        (abs(ranks[:, None] - ranks) > statistics.critical_difference(*scores.shape))
        == (expected < 0.05)
    ).all()


def test_wilcoxon_with_holm(scores):
    expected = scikit_posthocs.posthoc_wilcoxon(scores.T.tolist(), p_adjust="holm")
    np.testing.assert_allclose(statistics.wilcoxon_holm(scores), expected)


def test_friedman_by_hand():
    scores = np.array([[3, 2, 1], [3, 1, 2], [3, 2, 1], [2, 3, 1]])
    assert statistics.mean_ranks(scores).tolist() == [1.25, 2, 2.75]
    assert statistics.friedman(scores) == pytest.approx((4.5, np.exp(-4.5 / 2)))
    assert statistics.friedman(np.ones((4, 3))) == (0, 1)


def test_unpaired_t_test(scores):
    expected = stats.ttest_ind(scores[:, :, None], scores[:, None])
    assert (
        statistics.worse_by_t_test(scores) == ((expected.pvalue <= 0.05) & (expected.statistic > 0))
    ).all()


def test_five_pairs_are_too_few_for_wilcoxon():
    assert [statistics.wilcoxon_can_tell(n, 2) for n in (5, 6)] == [False, True]


def test_bars_of_the_diagram():
    assert cliques(np.array([1.0, 1.5, 1.8, 2.6, 4.0]), 1.0) == [(0, 2), (2, 3)]


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("StaticIm5", "Static imbalance"),
        ("Im1-post-drift", "Static imbalance"),
        ("StaticIm10_Im1", "Ratio drifts"),
        ("StaticIm1_Im99", "Ratio swaps"),
        ("Join5", "Composition"),
        ("Rare40", "Example types"),
        ("StaticIm1_Move3", "Pairs of factors"),
        ("StaticIm10_Split5+Im1+Rare40", "Complex scenarios"),
        ("payments.csv", None),
    ],
)
def test_groups(name, group):
    assert group_of(name) == group
