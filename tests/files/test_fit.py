"""``fastnn fit``, ``predict --model`` and ``validate --auto``, against the estimators."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from command import PETS, in_subprocess
from command import run as run

import fastnn

pd = pytest.importorskip("pandas")


@pytest.fixture
def visits(run, rng):
    """Written to train.csv and, with its columns reversed, to test.csv."""
    age, ward = rng.integers(20, 80, 130), rng.choice(["east", "west", "=north"], 130)
    frame = pd.DataFrame(
        {
            "id": [f"V{row:04d}" for row in range(130)],
            "age": np.where(rng.random(130) < 0.05, np.nan, age),
            "ward": ward,
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(age * 7 % 90, "D")).astype(str),
            "days": (age / 10 + (ward == "east") + rng.normal(0, 0.5, 130)).round(2),
        }
    )
    frame["stay"] = np.where(frame["days"] > 6, "long", "short")
    frame[:100].to_csv("train.csv", index=False)
    frame.iloc[100:, ::-1].to_csv("test.csv", index=False)
    return frame


def table_of(out):
    return list(csv.DictReader(io.StringIO(out)))


def test_fit_and_predict_classes_as_the_estimator_does(run, backend, visits):
    pytest.importorskip("sklearn")
    out, _ = run("fit train.csv -o m --drop days --class-weight long=2 --seed 4")
    X, y = visits.drop(columns=["days", "stay"]), visits["stay"]
    model = fastnn.KNeighborsClassifierCV(class_weight={"long": 2}, random_state=4)
    model.fit(X[:100], y[:100])
    assert "Left out: id (identifier)" in out
    assert f"k = {model.best_params_['n_neighbors']}," in out

    out, err = run("predict --model m test.csv --proba --id id --json")
    report = json.loads(out)
    assert report["predictions"] == model.predict(X[100:]).tolist()
    assert report["probabilities"] == model.predict_proba(X[100:]).tolist()
    assert report["ids"] == visits["id"][100:].tolist()
    assert f"accuracy against stay of test.csv: {model.score(X[100:], y[100:]):.4f}" in err
    loaded = fastnn.KNeighborsClassifierCV.load("m")
    assert loaded.predict_proba(X[100:]).tolist() == report["probabilities"]

    model.save("python")
    visits[100:].drop(columns=["days", "stay"]).to_csv("bare.csv", index=False)
    assert run("predict --model python bare.csv")[0].split()[1:] == report["predictions"]


def test_numbers_with_intervals_and_reasons(run, visits):
    report = json.loads(
        run("fit train.csv -o m --regress --label days --drop stay -k 3,4 --json")[0]
    )
    k = report["best_params"]["n_neighbors"]
    assert k in (3, 4)
    assert max(report["feature_importances"], key=report["feature_importances"].get) == "age"
    answers = table_of(run("predict --model m test.csv --interval 0.9")[0])
    assert all(float(a["lower"]) < float(a["days"]) < float(a["upper"]) for a in answers)

    run("predict test.csv --model m --explain --id id -o why.csv")
    reasons = table_of(Path("why.csv").read_text(encoding="utf-8"))
    assert len(reasons) == 30 * k
    for number, answer in enumerate(answers):
        own = reasons[number * k : (number + 1) * k]
        assert {(r["query"], r["prediction"]) for r in own} == {
            (f"V{100 + number:04d}", answer["days"])
        }
        mean = sum(float(r["share"]) * float(r["label"]) for r in own)
        assert mean == pytest.approx(float(answer["days"]))
    for reason in reasons:
        row = visits.iloc[int(reason["row"])]
        age = "" if np.isnan(row["age"]) else str(int(row["age"]))
        shown = [reason[name] for name in ("id", "age", "ward", "day")]
        assert shown == [row["id"], age, row["ward"].replace("=", "'="), row["day"]]
    as_json = json.loads(run("predict --model m test.csv --explain --json")[0])["neighbours"]
    assert [str(each["share"]) for each in as_json] == [reason["share"] for reason in reasons]


def test_labels_come_back_as_they_were_typed(run):
    run("fit d -o m -k 1", d="0.5,02134\n0.6,02134\n7.5,10001\n7.6,10001\n")
    out, err = run("predict --model m d")
    assert (out.split(), "1.0000" in err) == (["02134", "02134", "10001", "10001"], True)
    assert run("predict --model m e", e="0.4\n")[0] == "02134\n"


@pytest.mark.parametrize("regress", [False, True])
def test_validate_auto_tunes_inside_each_fold(run, visits, regress):
    metrics = pytest.importorskip("sklearn.metrics")
    label, other = ("days", "stay") if regress else ("stay", "days")
    line = f"validate train.csv --auto --folds 3 --label {label} --drop {other}"
    line += " --regress" * regress
    report = json.loads(run(f"{line} --json")[0])

    X, y = visits.drop(columns=["days", "stay"]), visits[label].to_numpy()[:100]
    model = fastnn.KNeighborsRegressorCV() if regress else fastnn.KNeighborsClassifierCV()
    tests = np.array_split(np.random.default_rng(0).permutation(100), 3)
    predicted, trivial = y.copy(), y.copy()
    for fold, test in enumerate(tests):
        known = np.setdiff1d(np.arange(100), test)
        predicted[test] = model.fit(X.iloc[known], y[known]).predict(X.iloc[test])
        trivial[test] = y[known].mean() if regress else pd.Series(y[known]).mode()[0]
        assert report["best_params"][fold] == model.best_params_
    if regress:
        expected = {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
            "baseline_r2": metrics.r2_score(y, trivial),
        }
    else:
        expected = {
            "mean": np.mean([np.mean(predicted[test] == y[test]) for test in tests]),
            "baseline": np.mean([np.mean(trivial[test] == y[test]) for test in tests]),
        }
        assert report["recall"] == metrics.recall_score(y, predicted, average=None).tolist()
    assert {key: report[key] for key in expected} == pytest.approx(expected)
    out = run(line)[0]
    assert all(f"{value:.4f}"[:5] in out for value in expected.values())


def test_groups_reach_the_tuning_and_the_folds(run, rng):
    rows = [
        f"g{g},{x:.3f},{'ab'[y]}\n"
        for g, (x, y) in enumerate(zip(rng.random(40), rng.integers(2, size=40), strict=True))
    ]
    data = "who,x,y\n" + "".join(rows * 3)
    line = "validate d --auto --folds 3 --json --scoring roc_auc"
    assert json.loads(run(f"{line} --drop who", d=data)[0])["mean"] > 0.85
    assert json.loads(run(f"{line} --group who")[0])["mean"] < 0.75


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit pets", 2, "--output"),
        ("fit pets -o pets", 1, "also an input"),
        ("fit pets -o n --plot n", 1, "end it in .png"),
        ("fit pets -o n.png --plot n.png", 1, "same file"),
        ("fit pets -o n -k 9", 1, "-k 9 is more than the 3"),
        ("fit pets -o n -k 1-99999999999999999999", 1, "over 2000 values"),
        ("fit pets -o n --scoring r2", 1, "add --regress"),
        ("validate pets --auto --metric hamming", 1, "--metric must be one of"),
        ("validate pets --auto --plot k.png", 1, "omit --plot"),
        ("predict pets", 2, "TRAIN and TEST"),
        ("predict pets pets --explain", 1, "needs --model"),
        ("predict --model m pets pets", 1, "takes the place of TRAIN"),
        ("predict --model pets pets", 1, "not a saved model"),
        ("predict --model absent pets", 1, "absent: "),
        ("predict --model m pets -o m", 1, "also an input"),
        ("predict --model m pets -k 3", 1, "-k is for training"),
        ("predict --model m pets --seed 0", 1, "give it to fastnn fit"),
        ("predict --model m pets --no-header", 1, "use --test-no-header"),
        ("predict --model m pets --interval 0.9", 1, "predicts classes"),
        ("predict --model m pets --interval 90", 2, "between 0 and 1"),
    ],
)
def test_refusals(run, line, status, message):
    if "--plot" in line:
        pytest.importorskip("matplotlib")
    run("fit pets -o m", pets=PETS)
    assert message in run(line, status)[1]
    assert sorted(path.name for path in Path().iterdir()) == ["m", "pets"]


def test_a_flag_may_stand_between_the_two_files(run):
    assert run("predict pets --drop-incomplete pets", pets=PETS)[0].split()[1:3] == ["cat", "cat"]


@pytest.mark.slow
def test_it_needs_no_scikit_learn(visits):
    without = ["sklearn", "scipy", "matplotlib", "tqdm"]
    assert in_subprocess(["fit", "train.csv", "-o", "m"], without).returncode == 0
    done = in_subprocess(["predict", "--model", "m", "test.csv"], without)
    assert len(done.stdout.split()) == 31
