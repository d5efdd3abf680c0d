"""``fastnn validate``, against the oracle and as a user's shell sees it."""

import io
import json
import re
import sys

import numpy as np
import oracle
import pytest
from command import EXTRAS, PETS, as_csv, in_subprocess
from command import run as run

import fastnn

pytest.importorskip("pandas")


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("regress", [False, True])
def test_validate_agrees_with_the_oracle(run, backend, rng, scale, regress):
    features, labels = rng.normal(size=(62, 3)) * [1, 5, 25], rng.integers(3, size=62)
    flags = " --scale" * scale + " --regress" * regress
    data = as_csv(np.column_stack([features, labels]))
    report = json.loads(run(f"validate d -k 1-4,7 --folds 4 --seed 3 --json{flags}", d=data)[0])

    parts = np.array_split(np.random.default_rng(3).permutation(62), 4)
    scores, confusion = np.zeros((5, 4)), np.zeros((5, 3, 3), dtype=int)
    for fold, test in enumerate(parts):
        known = np.concatenate(parts[:fold] + parts[fold + 1 :])
        rows = (features - features[known].mean(0)) / features[known].std(0) if scale else features
        for place, k in enumerate([1, 2, 3, 4, 7]):
            predict = oracle.regress if regress else oracle.classify
            answers = np.array(predict(rows[known], labels[known], rows[test], k))
            if regress:
                scores[place, fold] = np.mean((answers - labels[test]) ** 2)
            else:
                scores[place, fold] = np.mean(answers == labels[test])
                np.add.at(confusion[place], (labels[test], answers), 1)
    best = scores.mean(1).argmin() if regress else scores.mean(1).argmax()
    np.testing.assert_allclose(report["scores"], scores)
    assert report["best_k"] == report["ks"][best]
    assert report["mean"] == pytest.approx(scores[best].mean())
    assert report.get("confusion") == (None if regress else confusion[best].tolist())


def test_validate_leave_one_out_on_wdbc(run):
    out, err = run("validate wdbc --folds 569")
    assert f"Mean accuracy: {521 / 569:.4f}" in out
    matrix = np.loadtxt(out.splitlines()[-2:])[:, 1:]
    assert (matrix.trace(), matrix[1].sum(), err) == (521, 212, "")


def test_validate_tells_of_the_columns(run):
    out, err = run("validate pets --folds 4", pets=PETS)
    assert "Features (4): id, kilos, coat" in out
    assert "One-hot encoded: coat (long, short)" in out
    assert re.search("id looks like an identifier.* --drop id", err)


def test_many_classes_are_summed_up(run):
    out, err = run("validate d", d="".join(f"{i}.5,{i}\n" for i in range(40)))
    assert "commonest mistakes among 40 classes" in out
    assert "--regress" in err


def test_wide_characters_line_up(run):
    out = run("validate d --drop id --folds 2", d=PETS.replace("cat", "子猫"))[0]
    assert out.splitlines()[-3:] == ["        dog  子猫", "  dog     2     0", "  子猫    0     2"]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--metric manhattan --weights distance", {"metric": "manhattan", "weights": "distance"}),
        (
            "--scoring roc_auc --class-weight 1=2.5",
            {"scoring": "roc_auc", "class_weight": {1: 2.5}},
        ),
        (
            "--scoring f1_macro --class-weight balanced",
            {"scoring": "f1_macro", "class_weight": "balanced"},
        ),
        ("--scoring r2 --regress", {"scoring": "r2", "task": "regress"}),
        ("--metric nan_euclidean --scale", {"metric": "nan_euclidean", "scale": True}),
    ],
)
def test_flags_mean_what_tune_k_s_options_do(run, rng, flags, options):
    X, y, groups = rng.normal(size=(70, 3)), rng.integers(2, size=70), rng.integers(15, size=70)
    if "nan" in flags:
        X[rng.integers(70, size=20), rng.integers(2, size=20)] = np.nan
    data = "ward,a,b,c,y\n" + as_csv(np.column_stack([groups, X, y])).replace("nan", "")
    out, _ = run(f"validate d -k 1,4 --folds 3 --group ward --json {flags}", d=data)
    expected = fastnn.tune_k(X, y, [1, 4], cv=3, groups=groups, random_state=0, **options)
    assert json.loads(out)["scores"] == expected.scores.tolist()
    assert (
        f"{expected.mean.max():.4f}\n" in run(f"validate d -k 1,4 --folds 3 --group 0 {flags}")[0]
    )

    options = {name: options[name] for name in options.keys() - {"scoring", "task"}}
    predict = fastnn.nn_regress if "--regress" in flags else fastnn.nn_classify
    out, _ = run(f"predict d d -k 4 --group ward --json {flags}")
    assert json.loads(out)["predictions"] == predict((X, y), X, 4, **options).tolist()


def test_a_row_without_a_group_is_refused(run):
    assert "empty in 1 of the 5" in run("validate d --group id", 1, d=PETS + ",3,long,cat\n")[1]


def test_a_score_that_the_commonest_class_would_get_is_noted(run):
    data = "".join(f"{row}.5,{'rare' if row < 4 else 'usual'}\n" for row in range(40))
    assert re.search(r"no better than the 0.9000 .*'usual'", run("validate d -k 15", d=data)[1])
    assert "no better" in run("predict d d -k 15")[1]
    assert not run("validate d -k 15 --class-weight balanced --scoring balanced_accuracy")[1]


def test_progress_shows_on_a_terminal(run, monkeypatch):
    pytest.importorskip("tqdm")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    assert "queries" not in run("validate wdbc")[0]
    assert "569/569" in terminal.getvalue()


def test_built_in_data_needs_no_extra_and_a_picture_names_its_own():
    assert "Mean accuracy: 0.91" in in_subprocess(["validate", "wdbc"], EXTRAS).stdout
    done = in_subprocess(["validate", "wdbc", "--plot", "k.png"], EXTRAS)
    assert (done.returncode, "fastnn-exact[plot]" in done.stderr) == (1, True)


@pytest.mark.parametrize(("folds", "choices"), [(4, 4), (60, 10)])
def test_the_nested_estimate_chooses_each_k_without_the_scored_fold(run, rng, folds, choices):
    X, y = rng.normal(size=(60, 2)), rng.integers(2, size=60)
    line = f"validate d -k 1-9 --folds {folds}"
    report = json.loads(run(f"{line} --json", d=as_csv(np.column_stack([X, y])))[0])

    parts, scores = np.array_split(np.random.default_rng(0).permutation(60), folds), []
    for fold, test in enumerate(parts):
        others = np.setdiff1d(np.arange(60), np.concatenate(parts[fold % choices :: choices]))
        k = fastnn.tune_k(X[others], y[others], range(1, 10), cv=choices, random_state=0).best_k
        known = np.setdiff1d(np.arange(60), test)
        scores.append(np.mean(oracle.classify(X[known], y[known], X[test], k) == y[test]))
    assert report["nested_mean"] == pytest.approx(np.mean(scores))
    assert f"Nested estimate: {np.mean(scores):.4f}" in run(line)[0]


def test_a_best_k_at_the_edge_is_pointed_out(run):
    assert "Best k: 5 (the largest tried" in run("validate wdbc -k 1,3,5 --scale")[0]
    assert "Best k: 5\n" in run("validate wdbc -k 1,5,200 --scale")[0]
    assert "Nested" not in run("validate wdbc -k 5")[0]


def test_folds_that_lack_a_class_are_scored_together(run):
    data = "".join(f"{row}.5,{'rare' if row % 10 == 9 else 'usual'}\n" for row in range(20))
    out, err = run("validate d -k 5 --folds 20 --scoring balanced_accuracy", d=data)
    assert "Mean balanced accuracy: 0.5000" in out
    assert "scored together" in out
    assert "no better than the 0.5000" in err
    assert "Mean ROC AUC: 0.9" in run("validate wdbc -k 9 --scoring roc_auc --folds 569")[0]
