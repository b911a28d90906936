"""The classic generators beside MOA's. It needs Java and MOA's jar, as speed.py does.

Neither side's rows are chosen by class here. Random concepts differ by seed, so the figures are
means over seeds, and the gap in the features is given only where the concept is fixed.
"""

import subprocess
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from common import markdown
from scipy.stats import ks_2samp
from sklearn.tree import DecisionTreeClassifier

import skewstream as ss
from skewstream.streams.scenarios.classic import rules
from skewstream.streams.scenarios.classic.concepts import concept_of

N_ROWS, SEEDS = 10_000, range(1, 21)
FIXED = {
    "Agrawal": ("AgrawalGenerator", 5),
    "AssetNegotiation": ("AssetNegotiationGenerator", 5),
    "Mixed": ("MixedGenerator", 2),
    "SEA": ("SEAGenerator", 4),
    "Sine": ("SineGenerator", 4),
}
RANDOM = {
    "Hyperplane": "HyperplaneGenerator -i {0}",
    "RandomRBF": "RandomRBFGenerator -r {0} -i {0}",
    "RandomTree": "RandomTreeGenerator -r {0} -i {0}",
    "Text": "TextGenerator -a 100 -i {0}",
}


def theirs(specs):
    jar = distribution("capymoa").locate_file("capymoa/jar/moa.jar")
    command = ["java", "-cp", jar, Path(__file__).with_name("MoaRows.java"), str(N_ROWS)]
    command += [f"generators.{spec}" for spec in specs]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [np.loadtxt(part.splitlines()) for part in text.strip().split("\n\n")]


def ours(stage, seed):
    X, y = np.empty((N_ROWS, len(stage.features))), np.empty(N_ROWS, np.int64)
    rules.draw_labelled(concept_of(stage, seed), X, y)
    return np.c_[X, y]


def accuracy(train, test):
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
    return tree.fit(train[:, :-1], train[:, -1]).score(test[:, :-1], test[:, -1])


def compared(name, own, others, is_fixed):
    row = {"generator": name}
    for side, tables in {"ours": own, "MOA's": others}.items():
        shares = np.array([table[:, -1].mean() for table in tables])
        row[f"class 1, {side}"] = shares.mean()
        row[f"a tree, {side}"] = np.mean([accuracy(*np.split(table, 2)) for table in tables])
    if is_fixed:
        row["trained on ours, on MOA's"] = accuracy(own[0][: N_ROWS // 2], others[0])
        row["largest KS gap"] = ks_2samp(own[0], others[0], method="asymp").statistic[:-1].max()
    return row


if __name__ == "__main__":
    rows = []
    for name, (spec, n_functions) in FIXED.items():
        functions = range(1, n_functions + 1)
        tables = theirs(f"{spec} -f {function}" for function in functions)
        for function, table in zip(functions, tables, strict=True):
            own = ours(ss.Stage(name, function=function), function)
            rows.append(compared(f"{name} {function}", [own], [table], is_fixed=True))
    for name, spec in RANDOM.items():
        own = [ours(ss.Stage(name), seed) for seed in SEEDS]
        rows.append(compared(name, own, theirs(map(spec.format, SEEDS)), is_fixed=False))
    print(markdown(rows))
