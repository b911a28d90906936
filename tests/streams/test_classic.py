"""The classic generators, against their rules written out again, and their chains."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import skewstream as ss
from skewstream.streams.scenarios.classic.survey import SURVEY_STREAMS, experiment_of


def rows_of(generator, n_rows=4_000, **stage):
    return ss.scenario(generator, n_rows=n_rows, **stage).to_numpy()


def within(values, lows, width):
    return (lows <= values) & (values <= lows + width)


def agrawal(X, function):
    salary, age, education, loan = X[:, 0] / 1_000, X[:, 2], X[:, 3], X[:, 8] / 1_000
    band = np.digitize(age, [40, 60])
    second = within(salary, np.choose(band, [50, 75, 25]), 50)
    third = within(education, band, np.choose(band, [1, 2, 2]))
    lows = np.where(second, np.choose(band, [100, 200, 300]), np.choose(band, [200, 300, 100]))
    fourth = np.where(third, within(salary, np.choose(band, [25, 50, 50]), 50), second)
    return [band != 1, second, third, fourth, within(loan, lows, 200)][function - 1]


def wave(across, up):
    return up < 0.5 + 0.3 * np.sin(3 * np.pi * across)


FIRST_CLASS = {
    "Agrawal": (5, agrawal),
    "SEA": (4, lambda X, f: X[:, 0] + X[:, 1] <= [8, 9, 7, 9.5][f - 1]),
    "Sine": (4, lambda X, f: (X[:, 1] < np.sin(X[:, 0]) if f < 3 else wave(*X.T[:2])) == f % 2),
    "Mixed": (2, lambda X, f: (X[:, 0] + X[:, 1] + wave(*X.T[2:]) >= 2) == f % 2),
}


@pytest.mark.parametrize("generator", FIRST_CLASS)
def test_labels_follow_the_published_rules(generator):
    n_functions, rule = FIRST_CLASS[generator]
    for function in range(1, n_functions + 1):
        X, y = rows_of(generator, function=function, noise=0, minority_share=0.2)
        assert ((y == 0) == rule(X, function)).all() and y.mean() == pytest.approx(0.2, abs=0.03)


def test_the_wanted_class_is_picked_after_the_noise():
    X, y = rows_of("SEA", 40_000, minority_share=0.5)
    # Of all rows 68 % are above the line, and a tenth of the labels flip.
    expected = 0.32 * 0.1 / (0.32 * 0.1 + 0.68 * 0.9)
    assert (X[y == 1, :2].sum(axis=1) <= 8).mean() == pytest.approx(expected, abs=0.006)


def test_offers_of_the_first_class_fit_a_pattern():
    X, y = rows_of("AssetNegotiation", function=5, noise=0)
    fits = (X[:, 3:] == [1, 2]).all(axis=1) & (
        (X[:, 0] == 2) | (X[:, [0, 2]] == [1, 2]).all(axis=1)
    )
    assert fits[y == 0].all() and fits[y == 1].mean() < 0.02


def test_a_hyperplane_is_linear_until_it_moves():
    def accuracy(**stage):
        X, y = rows_of("Hyperplane", noise=0, **stage)
        return LogisticRegression(C=1e4).fit(X, y).score(X, y)

    assert accuracy() > 0.99 and accuracy(moving=True) < 0.9


@pytest.mark.parametrize(
    ("generator", "least"), [("RandomTree", 0.9), ("RandomRBF", 0.75), ("Text", 0.85)]
)
def test_a_random_concept_lasts_until_its_number_changes(generator, least):
    stages = [ss.Stage(generator, concept=number) for number in (1, 1, 2)]
    X, y = (np.split(own, 3) for own in ss.Chain(stages, 24_000).to_numpy())
    tree = DecisionTreeClassifier(min_samples_leaf=3, random_state=0).fit(X[0], y[0])
    assert tree.score(X[1], y[1]) > least and tree.score(X[2], y[2]) < 0.7
    assert not (X[0] == X[1]).all()


def test_a_gradual_drift_follows_its_sigmoid_and_says_where():
    chain = ss.Chain([ss.Stage("SEA", (1, 0)), ss.Stage("SEA", (0, 1))], 40_000, "gradual")
    expected = 1 / (1 + np.exp(-4 * (np.arange(40_000) - 20_000) / 10_000))
    got = chain.to_numpy()[1].astype(float)
    np.testing.assert_allclose(
        *(own.reshape(20, -1).mean(axis=1) for own in (got, expected)), atol=0.035
    )
    (span,) = chain.drift_spans
    assert expected[[span.start, span.end]] == pytest.approx([0.05, 0.95], abs=1e-3)
    assert (span.speed, span.categories["ratio"]) == ("gradual", "swap")


def test_many_classes_turn_their_shares():
    y = ss.scenario("RandomRBF-5classes-left-sudden", n_rows=25_000).to_numpy()[1]
    shares = np.array([50, 20, 10, 5, 1]) / 86
    for stage, own in enumerate(np.split(y, 5)):
        np.testing.assert_allclose(np.bincount(own) / 5_000, np.roll(shares, -stage), atol=0.025)


def test_the_surveys_streams_are_all_there():
    sizes = sorted(Counter(map(experiment_of, SURVEY_STREAMS)).values())
    assert sizes == [3, 8, 12, 20, 20, 20, 20, 20, 40, 60, 120, 126]
    for name in SURVEY_STREAMS[5::13]:
        one, again, other = (ss.scenario(name, n_rows=300, seed=seed) for seed in (1, 1, 2))
        X = one.to_numpy()[0]
        assert (
            len(X) == 300 and (again.to_numpy()[0] == X).all() and (other.to_numpy()[0] != X).any()
        )


def test_toml_and_a_written_file_give_the_same_rows(cli, write, tmp_path):
    stages = "".join(
        f"[[stages]]\ngenerator = 'agrawal'\nfunction = {n}\nshares = [9, 1]\n" for n in (1, 2)
    )
    write("n_rows = 500\ndrift = 'gradual'\n" + stages, "mine.toml")
    for _ in range(2):
        said = cli("generate", "mine.toml", "-o", "rows.csv").stdout
    chain = ss.Chain([ss.Stage("Agrawal", (9, 1), n) for n in (1, 2)], 500, "gradual")
    X, y = chain.to_numpy()
    table = pl.read_csv(tmp_path / "rows.csv")
    assert table["loan"].to_list() == X[:, 8].tolist() and table["y"].to_list() == y.tolist()
    assert "gradual: composition move" in said


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("SEA(function=5)", "from 1 to 4"),
        ("SEA(shares=(3, 2, 1))", "two weights"),
        ("Sine(minority_share=2)", "two weights"),
        ("SEA(stages=[])", "list of stages"),
        ("RandomTree(shares=(1, 1, 1, 1, 1, 1), depth=1)", "raise n_centroids or depth"),
    ],
)
def test_an_impossible_chain_names_what_to_change(name, message):
    with pytest.raises(ss.InputError, match=message):
        ss.scenario(name, n_rows=100).to_numpy()
