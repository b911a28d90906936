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
from skewstream import registry
from skewstream.learners.calibration import probabilities
from skewstream.learners.memory import neighbours
from skewstream.storage import archive, migrations
from tests.fixtures import record
from tests.helpers import gmean, payments

FIXTURES = Path(__file__).parents[1] / "fixtures"
DATA = payments(3_000)
X, Y = DATA["amount", "hour", "country"], DATA["outcome"]


def contents(path):
    with archive.read_archive(path) as (manifest, stored):
        return manifest, dict(stored.arrays)


@pytest.mark.parametrize(
    "name", [*(name for name in registry.MODELS if name != "retrained"), "uob(estimator=onn)"]
)
def test_saving_and_going_on_equals_an_unbroken_run(tmp_path, name):
    unbroken = ss.model(name).fit(X[:1_777], Y[:1_777])
    unbroken.save(tmp_path / "m.skew")
    resumed = ss.load(tmp_path / "m.skew")
    assert repr(resumed) == repr(unbroken)
    np.testing.assert_array_equal(
        *(m.test_then_train(X[1_777:], Y[1_777:]) for m in (resumed, unbroken))
    )
    np.testing.assert_array_equal(resumed.predict(X), unbroken.predict(X))


def short_name(path):
    return f"{path.parent.name}/{path.name}"


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/*.skew")), ids=short_name)
def test_files_of_every_release_still_open_and_predict_alike(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    model = ss.load(path)
    got = [model.predict_proba_one(row)["fraud"] for row in expected["rows"]]
    np.testing.assert_allclose(got, expected[path.stem], atol=1e-4)
    carried_on = json.loads(path.with_name("carried-on.json").read_text())[path.stem]
    is_recalibrated = path.parent.name == "format-1" and path.name in record.RECALIBRATED
    tolerance = 0.15 if is_recalibrated else 1e-4
    np.testing.assert_allclose(record.learn_more(model), carried_on, atol=tolerance)
    assert gmean(Y == "fraud", model.predict(X) == "fraud") > 0.8  # A constant answer has 0.


CHANGED_SINCE_FORMAT_1 = {
    "waiting-auto": {"later answers"},
    "waiting-auto-three-classes": {"answers", "later answers", "measures"},
}


@pytest.mark.parametrize("name", record.STATES)
def test_live_states_of_every_release_carry_on_alike(tmp_path, name):
    for folder in FIXTURES.glob("format-*"):
        expected = json.loads((folder / "carried-on.json").read_text())[name]
        ss.LiveModel.load(folder / f"{name}.state").save(tmp_path / "migrated")
        for path in (folder / f"{name}.state", tmp_path / "migrated"):
            seen = record.carry_on(ss.LiveModel.load(path), name, tmp_path)
            assert seen.keys() == expected.keys()
            changed = CHANGED_SINCE_FORMAT_1.get(name, ()) if folder.name == "format-1" else ()
            for key in expected.keys() - changed:
                assert seen[key] == pytest.approx(expected[key], abs=1e-5, nan_ok=True), key


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/journal.live")), ids=short_name)
def test_the_journal_of_every_release_is_replayed(path):
    expected = json.loads(path.with_name("carried-on.json").read_text())["journal"]
    seen = record.carry_on_with_journal(ss.LiveModel.load(path))
    assert (seen["totals"]["corrected"], seen["budget"]) == (3, 0.05)
    for key in expected:
        assert seen[key] == pytest.approx(expected[key], abs=1e-5), key


def test_the_present_format_has_its_fixtures():
    recorded = (FIXTURES / f"format-{archive.FORMAT}").glob("*.skew")
    assert {path.stem for path in recorded} == record.MODELS.keys()


@pytest.mark.parametrize("name", record.RECALIBRATED)
def test_a_model_whose_method_has_changed_ranks_no_worse_and_starts_its_trees_empty(name):
    folder = FIXTURES / "format-1"
    model, before = ss.load(folder / name), json.loads((folder / "carried-on.json").read_text())
    boosters = [own.experts.trees.booster for own in model.state_.scorer] if "auto" in name else []
    assert not any(booster.trees.values.any() for booster in boosters)
    assert min(np.subtract(record.ranking(model), before["ranking"][name])) > -0.002
    assert all(booster.trees.values.any() for booster in boosters)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("format-*/*.s*")), ids=short_name)
def test_a_migrated_file_has_just_what_a_new_one_has(tmp_path, path):
    (ss.load if path.suffix == ".skew" else ss.LiveModel.load)(path).save(tmp_path / "new")
    migrated, new = contents(path), contents(tmp_path / "new")
    assert migrated[0]["encoder"] == new[0]["encoder"]
    assert migrated[1].keys() == new[1].keys()


def test_each_older_format_has_its_migration():
    assert list(migrations.MIGRATIONS) == list(range(1, archive.FORMAT))


def test_a_file_outlives_a_change_of_tuning_constants(tmp_path, monkeypatch):
    model = ss.model("auto", random_state=1).fit(X, Y)
    model.save(tmp_path / "m.skew")
    monkeypatch.setattr(probabilities, "_BALANCED_DRIFT", 1e-3)
    monkeypatch.setattr(neighbours, "_RECENT_ROWS", 8.001)
    loaded = ss.load(tmp_path / "m.skew")
    assert 0 < np.abs(loaded.predict_proba(X) - model.predict_proba(X)).max() < 0.001


@pytest.mark.parametrize("name", ["auto", "oob", "os-elm(n_hidden=9)"])
def test_a_file_holds_no_padding(tmp_path, name):
    ss.model(name, random_state=1).fit(X[:50], Y[:50]).save(tmp_path / "m.skew")
    shapes = {
        path.split("state.")[-1]: a.shape for path, a in contents(tmp_path / "m.skew")[1].items()
    }
    n_frauds = (Y[:50] == "fraud").sum()
    expected = {
        "auto": {"scorer.0.memory.rows.1": (n_frauds, 3), "scorer.0.scaler.moments": (4, 3)},
        "oob": {"committee.statistics": (15, 2, 7, 3), "committee.blocks": (15, 2, 4)},
        "os-elm(n_hidden=9)": {"network.outputs": (1, 2, 9), "network.inverses": (1, 9, 9)},
    }[name]
    assert {path: shapes[path] for path in expected} == expected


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
    saved.with_name("copy").write_bytes(content)
    is_in_header = place < saved.read_bytes().index(b"\n") + 1
    message = "is not a skewstream model|from a newer|is damaged" if is_in_header else "is damaged"
    # The format's number is not under the checksum, so the contents then fail the older format.
    message += "|does not hold a valid model" if content.startswith(b"skewstream model 1") else ""
    with pytest.raises(ss.InputError, match=f"copy.* ({message})"):
        ss.load(saved.with_name("copy"))


def test_a_newer_format_is_refused(saved, write):
    with pytest.raises(ss.InputError, match="format 3, from a newer skewstream"):
        ss.load(write(saved.read_bytes().replace(b"model 2", b"model 3", 1)))


TREES = "model.state.committee"


@pytest.mark.parametrize(
    "alter",
    [
        lambda manifest, arrays: arrays[f"{TREES}.nodes"]["first_child"].fill(0),
        lambda manifest, arrays: arrays[f"{TREES}.nodes"]["feature"].fill(9),
        lambda manifest, arrays: arrays[f"{TREES}.trees"]["n_nodes"].fill(10**6),
        lambda manifest, arrays: arrays[f"{TREES}.has_block"].fill(True),
        lambda manifest, arrays: arrays.update({f"{TREES}.totals": arrays[f"{TREES}.totals"][:1]}),
        lambda manifest, arrays: arrays.update({"model.state.class_sizes": np.zeros(1)}),
        lambda manifest, arrays: arrays.pop("model.state.class_sizes"),
        lambda manifest, arrays: arrays["model.state.n_learned"].fill(-1),
        lambda manifest, arrays: manifest["model"].update({"class": "evaluate"}),
        lambda manifest, arrays: manifest["model"]["parameters"].update(n_estimators="many"),
        lambda manifest, arrays: manifest["model"]["parameters"].update(colour="red"),
        lambda manifest, arrays: manifest["encoder"].pop("labels"),
        lambda manifest, arrays: manifest["encoder"].update(labels=[[], {}]),
        lambda manifest, arrays: manifest["encoder"]["categories"].update(
            country=list(map(str, range(300)))
        ),
    ],
)
def test_wrong_contents_under_a_right_checksum_are_refused(saved, tmp_path, alter):
    manifest, arrays = contents(saved)
    alter(manifest, arrays)
    archive.write_archive(tmp_path / "m.skew", manifest, arrays)
    with pytest.raises(ss.InputError, match="does not hold a valid model"):
        ss.load(tmp_path / "m.skew")


@pytest.mark.parametrize(
    ("parameter", "spec"),
    [
        ("estimator", "planted:call(text=hello)"),
        ("detector", "planted:call"),
        ("estimator", "oob(estimator=planted:call)"),
        ("estimator", r"oob(estimator='planted\x3acall')"),
        ("estimator", r"""reset(detector='adwin(delta="planted\\x3acall")')"""),
    ],
)
def test_loading_imports_nothing_that_a_file_names(tmp_path, monkeypatch, parameter, spec):
    monkeypatch.chdir(tmp_path)
    Path("planted.py").write_text("open('imported', 'w').close()")
    ss.ResetOnDrift().fit(X[:9], Y[:9]).save("m.skew")
    manifest, arrays = contents("m.skew")
    manifest["model"]["parameters"][parameter] = spec
    archive.write_archive("m.skew", manifest, arrays)
    for load in (ss.load, ss.LiveModel.load):
        with pytest.raises(ss.InputError, match="loading imports no code"):
            load("m.skew")
    assert not Path("imported").exists()


def test_one_of_ours_that_was_named_by_its_module_is_saved_as_itself(tmp_path):
    ss.Calibrated("skewstream:OOB(n_estimators=2)").fit(X[:9], Y[:9]).save(tmp_path / "m.skew")
    assert repr(ss.load(tmp_path / "m.skew").estimator) == "OOB(n_estimators=2)"


@pytest.mark.parametrize("error", [KeyError, ValueError, TypeError, IndexError])
def test_a_bug_of_ours_is_not_blamed_on_the_file(saved, monkeypatch, error):
    def broken(self, schema):
        raise error("a bug")

    monkeypatch.setattr(ss.OOB, "_new_state", broken)
    with pytest.raises(error, match="a bug") as caught:
        ss.load(saved)
    assert not isinstance(caught.value, ss.InputError)


def test_other_peoples_members_are_refused_and_the_old_file_stays(write):
    path = write("old")
    with pytest.raises(ss.InputError, match="GaussianNB is not one"):
        ss.OOB(GaussianNB(), 1).fit(X[:9], Y[:9]).save(path)
    assert path.read_text() == "old"


@pytest.mark.slow
def test_a_full_disk_leaves_the_old_file(saved, write):
    path = write(saved.read_bytes(), "m.skew")
    code = f"import skewstream as ss; ss.load({str(path)!r}).save({str(path)!r})"
    ss.load(path).save(path)  # Any kernel is then in the cache, which the child cannot write.
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000, 1_000)),
    )
    assert b"File too large" in done.stderr
    assert os.listdir(path.parent) == ["m.skew"]  # noqa: PTH208
    np.testing.assert_array_equal(ss.load(path).predict_proba(X), ss.load(saved).predict_proba(X))


@pytest.mark.slow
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
