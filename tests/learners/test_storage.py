import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.naive_bayes import GaussianNB

import skewstream as ss
from skewstream.learners import registry, storage
from tests.helpers import payments

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = payments(3_000)
X, Y = DATA["amount", "hour", "country"], DATA["outcome"]


@pytest.mark.parametrize("name", [*registry.MODELS, "uob(estimator=onn)"])
def test_saving_and_going_on_equals_an_unbroken_run(tmp_path, name):
    unbroken = ss.model(name).fit(X[:1_777], Y[:1_777])
    unbroken.save(tmp_path / "m.skew")
    resumed = ss.load(tmp_path / "m.skew")
    assert repr(resumed) == repr(unbroken)
    np.testing.assert_array_equal(
        *(m.test_then_train(X[1_777:], Y[1_777:]) for m in (resumed, unbroken))
    )
    np.testing.assert_array_equal(resumed.predict(X), unbroken.predict(X))


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("format-*/*.skew")), ids=lambda path: path.stem
)
def test_files_of_every_release_still_open_and_predict_alike(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    model = ss.load(path)
    got = [model.predict_proba_one(row)["fraud"] for row in expected["rows"]]
    np.testing.assert_allclose(got, expected[path.stem], atol=1e-4)
    assert model.partial_fit(X, Y).score(X, Y) > 0.8


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "m.skew"
    ss.OOB(ss.HoeffdingTree(50, 0.1), 2).fit(X, Y).save(path)
    return path


@given(st.data())
def test_any_damage_is_refused(saved, data):
    content = bytearray(saved.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    saved.with_name("damaged").write_bytes(content)
    with pytest.raises(ss.InputError, match=r"damaged|newer"):
        ss.load(saved.with_name("damaged"))


def test_a_newer_format_is_refused(saved, write):
    with pytest.raises(ss.InputError, match="format 2, from a newer skewstream"):
        ss.load(write(saved.read_bytes().replace(b"model 1", b"model 2", 1)))


FOREST = "model.state.committee.forest"


@pytest.mark.parametrize(
    "alter",
    [
        lambda manifest, arrays: arrays[f"{FOREST}.nodes"]["first_child"].fill(0),
        lambda manifest, arrays: arrays[f"{FOREST}.nodes"]["feature"].fill(9),
        lambda manifest, arrays: arrays[f"{FOREST}.trees"]["n_nodes"].fill(10**6),
        lambda manifest, arrays: arrays[f"{FOREST}.columns"]["offset"].fill(10**6),
        lambda manifest, arrays: arrays.update(
            {f"{FOREST}.counts": arrays[f"{FOREST}.counts"][:, :1]}
        ),
        lambda manifest, arrays: arrays.update({"model.state.class_sizes": np.zeros(1)}),
        lambda manifest, arrays: arrays["model.state.n_learned"].fill(-1),
        lambda manifest, arrays: manifest["model"].update({"class": "evaluate"}),
        lambda manifest, arrays: manifest["categories"].update(country=list(map(str, range(300)))),
    ],
)
def test_wrong_contents_under_a_right_checksum_are_refused(saved, tmp_path, alter):
    with storage.read_archive(saved) as (manifest, stored):
        arrays = {name: stored[name] for name in stored if name != "manifest"}
    alter(manifest, arrays)
    storage.write_archive(tmp_path / "m.skew", manifest, arrays)
    with pytest.raises(ss.InputError, match="does not hold a valid model"):
        ss.load(tmp_path / "m.skew")


def test_other_peoples_members_are_refused_and_the_old_file_stays(write):
    path = write("old")
    with pytest.raises(ss.InputError, match="GaussianNB is not one"):
        ss.OOB(GaussianNB(), 1).fit(X[:9], Y[:9]).save(path)
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_file(saved, write):
    path = write(saved.read_bytes(), "m.skew")
    code = f"import skewstream as ss; ss.load({str(path)!r}).save({str(path)!r})"
    subprocess.run([sys.executable, "-c", code], check=True)
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, 1_000)),
    )
    assert b"File too large" in done.stderr
    assert os.listdir(path.parent) == ["m.skew"]  # noqa: PTH208
    np.testing.assert_array_equal(ss.load(path).predict_proba(X), ss.load(saved).predict_proba(X))


def test_a_kill_amid_a_save_leaves_the_old_file(saved, write):
    path = write(saved.read_bytes(), "m.skew")
    stall = "import os, time; os.fsync = lambda _: time.sleep(60)"
    code = f"{stall}; import skewstream as ss; ss.ONN().fit([[1.0]], [0]).save({str(path)!r})"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while not list(path.parent.glob(".*.tmp")):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert path.read_bytes() == saved.read_bytes()
