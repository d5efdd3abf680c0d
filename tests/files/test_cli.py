"""The command, against the oracle and as a user's shell sees it."""

import csv
import io
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import oracle
import pytest
from command import EXTRAS, PETS, as_csv, in_subprocess
from command import run as run

import fastnn
from fastnn._cli import arguments, demo, frames
from fastnn._inputs.encoding import fit_encoding

pytest.importorskip("pandas")


def test_a_file_shaped_like_wdbc_is_led_to_the_right_flags(run, rng):
    data = "".join(f"{rng.integers(1e5, 1e8)},{'MB'[i % 2]},{i % 2}.5,0.{i}1\n" for i in range(20))
    assert re.search("fractions.* --regress.* --label 1 ", run("validate d", 1, d=data)[1])
    assert "--drop 0" in run("validate d --label 1")[1]
    out, err = run("validate d --label 1 --drop 0")
    assert ("columns 2-3" in out, "Mean accuracy: 1.0000" in out, err) == (True, True, "")


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("Pets,seen,in,town\n" + PETS, "--skip-rows 1"),
        (PETS + "5,?,long,dog\n", "--drop-incomplete"),
        (PETS.replace(",", ";").replace("30", "30,500"), '--decimal ","'),
        (PETS.replace(",", ":"), '--separator ":"'),
        (PETS.replace("kilos", "2020"), "--header"),
        (PETS.partition("\n")[2].replace("1,4", "x,4"), "--no-header --drop 0"),
        (PETS.replace("cat", "bébé").encode("cp1252"), "--encoding cp1252"),
        (PETS.replace("kilos", "net kilos").replace("30", "big"), '--drop "net kilos"'),
    ],
)
def test_messages_name_flags_that_work(run, content, flag):
    err = run("validate d --folds 2", 1, d=content)[1]
    assert flag.removesuffix(" --drop 0") in err
    assert "=" not in err
    assert json.loads(run(f"validate d --folds 2 --json {flag}")[0])["rows"] == 4


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "fastnn --help"),
        ("validate wdbc -k 0", 2, "1-25"),
        ("validate wdbc -k 9-3", 2, "1-25"),
        ("validate wdbc --folds 1", 2, "--folds"),
        ("validate wdbc -k 1-99999999999999999999", 1, "largest k that works is 455"),
        ("validate wdbc --label 0", 1, "built in"),
        ("validate wdbc --group 0", 1, "built in"),
        ("validate wdbc --metric nearest", 2, "nan_euclidean"),
        ("validate wdbc --metric inner_product --weights distance", 1, "--metric inner_product"),
        ("validate wdbc --scoring r2", 1, "add --regress"),
        ("validate wdbc --degrees", 1, "--metric haversine"),
        ("validate wdbc --metric haversine", 1, "needs 2 features"),
        ("validate wdbc --class-weight 1:5", 2, "yes=5,no=1"),
        ("validate wdbc --class-weight M=5", 1, "the labels are '0', '1'"),
        ("validate wdbc --class-weight balanced --regress", 1, "is for classes"),
        ("validate pets --group coat", 1, "number of groups, 2"),
        ("predict landsat landsat --id 0", 1, "built in"),
        ("predict pets pets --proba --regress", 1, "is for classes"),
        ("predict pets pets --id name", 1, "--id"),
        ("validate absent.csv", 1, "no file absent.csv"),
        ("validate .", 1, "folder"),
        ("validate pets", 1, "--folds 4 or fewer"),
        ("validate pets --regress", 1, "line 2, has 'cat' as its label"),
        ("validate pets --label sort", 1, "--label 3"),
        ("validate pets --plot absent/k.png", 1, "no folder absent"),
        ("predict pets absent.csv", 1, "absent.csv: "),
        ("predict pets pets -o ./pets", 1, "also an input"),
        ("similar absent word", 1, "not a folder"),
        ("similar . word --encoding runes", 1, "unknown"),
    ],
)
def test_errors_are_one_line(run, line, status, message):
    assert message in run(line, status, pets=PETS)[1]
    assert Path("pets").read_text() == PETS


@pytest.mark.parametrize("regress", [False, True])
def test_predict_agrees_with_the_oracle(run, backend, rng, regress):
    training, test = rng.normal(size=(50, 4)), rng.normal(size=(20, 3))
    training[:, -1] = rng.integers(3, size=50)
    out, _ = run(f"predict a b -k 3{' --regress' * regress}", a=as_csv(training), b=as_csv(test))
    predict = oracle.regress if regress else oracle.classify
    expected = predict(training[:, :-1], training[:, -1], test, 3)
    np.testing.assert_allclose(np.array(out.split(), dtype=float), expected)


@pytest.mark.parametrize(
    ("test", "flags", "expected"),
    [
        ("coat,kilos\nlong,33\nshort,3\n", "", "kind\ndog\ncat\n"),
        ("kind;kilos;coat\n?;33;long\n;3;short\n", "", "kind\ndog\ncat\n"),
        ("33,long\n3,short\n", "", "dog\ncat\n"),
        ("8,33,long\n9,3,short\n", "--test-no-labels", "dog\ncat\n"),
        ("New pets\n33,long\n3,short\n", "--test-skip-rows 1", "dog\ncat\n"),
        ("33,long\n?,long\n3,short\n", "--drop-incomplete", 'dog\n""\ncat\n'),
        ("33,long\n", "--json", '{"k": 1, "predictions": ["dog"]}\n'),
    ],
)
def test_predict_matches_the_columns(run, test, flags, expected):
    assert run(f"predict a b --drop id {flags}", a=PETS, b=test)[0] == expected


def test_predict_does_not_guess_which_column_is_absent(run):
    err = run("predict a b --drop id", 1, a=PETS, b="8,33,long\n9,3,short\n")[1]
    assert "--test-no-labels" in err


def test_a_feature_that_the_test_file_lacks_is_dropped_from_both(run):
    assert "--drop coat" in run("predict a b --drop id", 1, a=PETS, b="kilos,coat\n33,\n")[1]
    assert run("predict a b --drop id --drop coat")[0] == "kind\ndog\n"


def test_predict_chooses_k_and_scores_a_labelled_file(run):
    test = "8,33,long,dog\n9,3,short,dog\n"
    _, err = run("predict a b --drop id -k 1,3 --folds 4", a=PETS, b=test)
    assert "chose k = 1" in err
    assert err.endswith("0.5000\n")


@pytest.mark.parametrize("odd", ["NA", "1.5"])
def test_one_odd_test_label_is_one_mistake(run, odd):
    err = run("predict a b", a="x,y\n1,0\n2,1\n", b=f"x,y\n1,0\n2,1\n2,1\n2,{odd}\n")[1]
    assert err.endswith("0.7500\n")


def test_test_labels_in_another_spelling_are_scored_or_shown(run):
    err = run("predict a b --drop id", a=PETS, b="kilos,coat,kind\n3,long,Cat.\n")[1]
    assert re.search("(?s)'Cat.' .* read as 'cat'.*1.0000", err)
    err = run("predict a b --drop id", b="kilos,coat,kind\n3,long,chat\n")[1]
    assert re.search("not scored.*'chat'.*'cat'", err)


def test_blank_rows_that_shift_the_answers_are_warned_of(run):
    assert "blank" not in run("predict a b --drop id", a=PETS, b="33,long\n3,short\n,\n\n")[1]
    assert "blank rows" in run("predict a b --drop id", b="33,long\n,\n3,short\n")[1]


def test_a_question_mark_as_a_class_is_warned_of(run):
    assert "'?' is taken as a class" in run("validate d", d=PETS + "5,3,long,?\n")[1]


def test_output_is_whole_or_untouched(run, monkeypatch):
    assert run("predict a a --drop id -o out", a=PETS)[0] == ""
    written = Path("out").read_text()
    assert written == "kind\ncat\ncat\ndog\ndog\n"

    def fill_the_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    assert "out: No space left" in run("predict a a --drop id -k 3 -o out", 1)[1]
    assert (Path("out").read_text(), sorted(os.listdir())) == (written, ["a", "out"])


@pytest.mark.skipif(sys.platform == "win32", reason="its processes cannot catch a kill")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interrupt_leaves_no_part_file(tmp_path, name):
    (tmp_path / "out").write_text("earlier")
    code = (
        "import os, signal; from fastnn._cli import main; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "signal.signal(signal.SIGHUP, signal.SIG_DFL); "
        f"os.fsync = lambda _: signal.raise_signal(signal.{name}); "
        "raise SystemExit(main('predict landsat landsat -o out'.split()))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False)
    assert done.returncode == 128 + getattr(signal, name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "earlier")]


def test_gaps_lead_to_the_metric_that_allows_them(run):
    assert "--metric nan_euclidean" in run("validate d", 1, d=PETS + "5,?,long,dog\n")[1]
    out, err = run("predict d t --drop id --metric nan_euclidean", t="kilos,coat\n34,\n?,?\n")
    assert out == "kind\ndog\ncat\n"
    assert "share no feature with any training row (1 in all)" in err


@pytest.mark.parametrize(
    ("test", "flags", "expected"),
    [
        ("id,kilos,coat\n007,33,long\n1.50,3,long\n", "--id id", "id,kind\n007,dog\n1.50,cat\n"),
        ("kilos,coat,tag\n33,long,=A1\n", "--id tag --drop id", "tag,kind\n'=A1,dog\n"),
        (
            "08,33,long\n09,?,long\n",
            "--id 0 --drop id --drop-incomplete --test-no-labels",
            "08,dog\n09,\n",
        ),
        (
            "33,long\n",
            "--drop id --proba -k 4 --class-weight cat=3",
            "kind,p(cat),p(dog)\ncat,0.75,0.25\n",
        ),
        (
            "33;long\n",
            "--drop id --proba -k 4 --test-decimal ,",
            "kind;p(cat);p(dog)\ncat;0,5;0,5\n",
        ),
    ],
)
def test_ids_and_probabilities(run, test, flags, expected):
    assert run(f"predict a b {flags}", a=PETS, b=test)[0] == expected


def test_ids_and_probabilities_as_json(run):
    test = "id,kilos,coat\n07,33,long\n08,,long\n"
    out, _ = run("predict a b --id id --proba --json --drop-incomplete", a=PETS, b=test)
    assert json.loads(out) == {
        "k": 1,
        "predictions": ["dog", None],
        "ids": ["07", "08"],
        "classes": ["cat", "dog"],
        "probabilities": [[0, 1], None],
    }


def test_codes_are_printed_as_typed(run):
    data = "x,zip\n1,02134\n2,02134\n8,10001\n9,10001\n"
    out, err = run("predict d d --proba --class-weight 02134=2", d=data)
    header, *rows = csv.reader(io.StringIO(out))
    assert header == ["zip", "p(02134)", "p(10001)"]
    assert [row[0] for row in rows] == ["02134", "02134", "10001", "10001"]
    assert err.endswith("1.0000\n")
    assert json.loads(run("predict d d --json")[0])["predictions"] == [row[0] for row in rows]
    assert run("validate d --folds 4")[0].splitlines()[-2].split() == ["02134", "2", "0"]


def test_test_labels_are_scored_as_asked(run):
    files = {"a": "x,y\n1,no\n2,no\n9,yes\n", "b": "x,y\n1,no\n1,no\n9,no\n9,yes\n"}
    for scoring, score in [("balanced_accuracy", 5 / 6), ("roc_auc", 5 / 6), ("f1_macro", 11 / 15)]:
        assert run(f"predict a b --scoring {scoring}", **files)[1].endswith(f"{score:.4f}\n")
    assert "not scored" in run("predict a b --scoring roc_auc", b="x,y\n1,no\n")[1]


def test_a_feature_that_swamps_the_rest_is_noted(run, rng):
    rows = np.column_stack([rng.normal(size=(40, 3)) * [1, 50, 1], np.arange(40) % 2])
    for line in ("validate d", "predict d d"):
        assert re.search(
            "b has .* times the spread.*--scale", run(line, d="a,b,c,y\n" + as_csv(rows))[1]
        )
        assert "spread" not in run(f"{line} --scale")[1] + run(f"{line} --drop b")[1]


def test_users_text_stays_text(run):
    data = "x\x1b[2J,kind\n1,=1+1\n2,\x1b[31mred\n3,-5\n4,+\n"
    for line in ("validate d --folds 2", "predict d d"):
        out, err = run(line, d=data)
        assert "\x1b" not in out + err
    assert out.splitlines() == ["kind", "'=1+1", r"\x1b[31mred", "-5", "+"]


@pytest.mark.parametrize("label", ["a;=1+1", "a\t=1+1", "a,=1+1"])
def test_no_separator_sets_a_formula_free(run, label):
    run("predict d d --decimal , -o out", d=f'x;kind\n1;"{label}"\n2;b\n3;b\n')
    assert Path("out").read_text().splitlines()[1] == f'"{label}"'


def test_the_command_says_what_it_assumed(run):
    data = "Pets\n" + PETS.replace(",", ";").replace("30", "30,5")
    out, err = run("predict d d --drop id", d=data)
    assert out.split() == ["kind", "cat", "cat", "dog", "dog"]
    assert re.search("(?s)starts on line 2.*decimal mark is a comma", err)


def test_codes_dates_and_hamming(run):
    data = "zip,day,y\n100,2024-01-01,a\n900,2024-01-05,b\n500,2024-01-20,c\n"
    out, err = run("predict d t --categorical zip", d=data, t="101,7 Jan 2024\n")
    assert (out, "Dates, as days: day" in err) == ("b\n", True)
    files = {"d": "blue,5,5,first\nred,1,1,second\n", "t": "blue,1,1\n"}
    assert run("predict d t --no-header --metric hamming", **files)[0] == "second\n"


@pytest.mark.parametrize("header", ["lat,lon", "Longitude,Latitude"])
def test_places_in_degrees(run, header):
    # Ten degrees of longitude are nearer than seven of latitude, this far north.
    rows = [[60, 20, "east"], [53, 10, "south"], [60, 10, "?"]]
    lines = [f"{a},{b},{y}\n" if header < "a" else f"{b},{a},{y}\n" for b, a, y in rows]
    files = {"d": f"{header},y\n" + "".join(lines[:2]), "t": f"{header},y\n{lines[2]}"}
    assert "pass --degrees" in run("predict d t --metric haversine", 1, **files)[1]
    assert run("predict d t --metric haversine --degrees")[0] == "y\neast\n"


def test_numbered_sections_are_classes_as_typed(run):
    assert run("predict d d", d="1,1.1\n2,1.10\n")[0] == "1.1\n1.10\n"
    assert run("predict d d", d="1,1.10\n2,1.5\n")[0] == "1.10\n1.5\n"


@pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/stdout")
def test_output_to_a_redirected_stream_is_appended(tmp_path):
    (tmp_path / "d").write_text(PETS)
    (tmp_path / "log").write_text("earlier\n")
    command = [sys.executable, "-m", "fastnn", "predict", "d", "d", "-o", "/dev/stdout"]
    with (tmp_path / "log").open("a") as log:
        subprocess.run(command, cwd=tmp_path, stdout=log, check=True)
    assert (tmp_path / "log").read_text().split() == ["earlier", "kind", "cat", "cat", "dog", "dog"]


@pytest.mark.parametrize("has_record", [True, False])
def test_files_as_frames(run, has_record):
    rows = "".join(f"{n};{'ab'[n % 2]};{n},5;0{n % 3};{n + 1}/01/2024\n" for n in range(30))
    Path("a").write_text("n;y;x;zip;day\n" + rows.replace(";3,5;", ";;"))
    Path("b").write_text(f"day,zip,x\n{'01/02/2024' if has_record else '2024-02-01'},02,\n")
    options = arguments.parser().parse_args(["predict", "a", "b", "--label=y", "--categorical=zip"])
    training = frames.load_frame(options)
    features, encoding = fit_encoding(training.frame, "X", lenient=True)
    np.testing.assert_array_equal(features[2:4], [[2.5, 0, 0, 1, 19725], [np.nan, 1, 0, 0, 19726]])
    record = json.loads(json.dumps(training.record())) if has_record else None
    test = frames.load_test_frame(options, encoding, np.array(["a", "b"]), record)
    np.testing.assert_array_equal(encoding.transform(test.frame, "X"), [[np.nan, 0, 0, 1, 19754]])


def test_similar(run):
    Path("notes/.git").mkdir(parents=True)
    texts = ["red apple pie", "apple tart", "blue sky", "grey sky", "green grass"]
    files = {f"notes/{place}.txt": text for place, text in enumerate(texts)}
    files |= {"notes/.git/x": "apple", "notes/photo": b"\xff\xd8\0"}
    out, err = run('similar notes "apple tart"', **files)
    assert [Path(line.split()[1]).name for line in out.splitlines()] == ["1.txt", "0.txt"]
    assert out.startswith("1.000")
    assert "photo" in err
    hits = json.loads(run("similar notes notes/2.txt --json")[0])
    assert [Path(hit["file"]).name for hit in hits] == ["3.txt"]
    assert run("similar notes zebra")[0] == ""


def test_similar_among_two_files(run):
    out, _ = run("similar . pear", a="red apple", b="green pear")
    assert out == f"{0.5**0.5:.3f}  b\n"


def test_similar_among_empty_files_warns_once(run):
    assert run("similar . pear", a="", b="")[1].count("no document has a word") == 1


def test_pictures(run, monkeypatch):
    pytest.importorskip("matplotlib")
    assert "end it in .png" in run("validate wdbc --plot k.doc", 1)[1]
    assert len(json.loads(run("validate wdbc --plot k.svg --json")[0])["ks"]) == 25
    assert "<svg" in Path("k.svg").read_text(encoding="utf-8")
    monkeypatch.setattr(demo, "_ROWS", 2000)
    out, _ = run("demo --plot new/pictures")
    assert ("same answers" in out) == (len(fastnn.available_backends()) > 1)
    assert [path.read_bytes()[1:4] for path in Path("new/pictures").iterdir()] == [b"PNG"] * 3


def test_info(run):
    assert f"available: {', '.join(fastnn.available_backends())}" in run("info")[0]


def test_the_demo_needs_neither_extras_nor_the_compiled_backend():
    done = in_subprocess(["demo"], [*EXTRAS, "fastnn._backends.native"], FASTNN_BACKEND="")
    assert done.returncode == 0, done.stderr
    wdbc, gaussians = map(float, re.findall(r"features +(0\.\d+)", done.stdout))
    assert (wdbc, gaussians) == (pytest.approx(0.917, abs=0.02), pytest.approx(0.845, abs=0.05))
    assert "nothing to compare" in done.stdout
    assert done.stderr.startswith("fastnn: warning:")


def test_redirected_labels_survive_a_narrow_locale(tmp_path):
    path = tmp_path / "pets.csv"
    path.write_text(PETS.replace("cat", "猫"), encoding="utf-8")
    done = in_subprocess(["predict", path, path], [], PYTHONIOENCODING="cp1252")
    assert done.stdout.split() == ["kind", "猫", "猫", "dog", "dog"]
