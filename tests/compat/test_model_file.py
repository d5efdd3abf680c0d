"""Saved and pickled self-tuning models."""

import datetime
import enum
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import fastnn
from fastnn._search import index_file

pytest.importorskip("sklearn")
pd = pytest.importorskip("pandas")
Classifier, Regressor = fastnn.KNeighborsClassifierCV, fastnn.KNeighborsRegressorCV
FIXTURES = Path(__file__).parents[1] / "fixtures"


def table():
    """From which the samples in tests/fixtures were fitted. It uses no random numbers."""
    i = np.arange(60)
    frame = pd.DataFrame(
        {
            "id": [f"P{row:03d}" for row in i],
            "dose": np.where(i % 11 == 0, np.nan, (i * 7 % 13) / 4),
            "mass": (i * 5 % 17) ** 3 / 8,
            "ward": np.array(["east", "west", "north"])[i % 3],
            "seen": np.datetime64("2024-01-01", "us") + (i * 11 % 29) * np.timedelta64(1, "D"),
        },
        index=i * 10,
    )
    return frame, (i * 7 % 13) / 4 + (i % 3 == 1)


@pytest.fixture
def saved(tmp_path):
    frame, target = table()
    Classifier().fit(frame, target > 2).save(tmp_path / "model")
    return tmp_path / "model"


def test_the_samples_of_format_1_predict_as_they_did(backend):
    frame, _ = table()
    classifier = Classifier.load(FIXTURES / "model-1.fastnn")
    shares = [0.053339132480039304, 0.9600000000000001, 0.04]
    assert classifier.predict_proba(frame[:3])[:, 0].tolist() == shares
    assert classifier.get_params()["class_weight"] == {"high": 2}
    assert classifier.explain(frame[4:5]).loc[0, ["row", "id", "label"]].tolist() == [
        40,
        "P004",
        "low",
    ]
    regressor = pickle.loads((FIXTURES / "model-1.pickle").read_bytes())
    ends = [-0.09415010444975358, 1.5408337912766203]
    assert regressor.predict_interval(frame[:1])[0].tolist() == ends


@pytest.mark.parametrize("learn", [False, True])
@pytest.mark.parametrize("by", ["file", "pickle"])
def test_a_model_comes_back_whole(backend, tmp_path, learn, by):
    frame, target = table()
    frame["when"] = frame["seen"].dt.tz_localize("UTC")
    frame["cost"] = [Decimal(row % 7) / 4 if row % 9 else None for row in range(60)]
    frame.index = pd.MultiIndex.from_arrays([frame["ward"], range(60)])
    model = Regressor(n_neighbors=[2, 5], learn_feature_weights=learn).fit(frame, target)
    if by == "file":
        model.save(tmp_path / "model")
        loaded = Regressor.load(tmp_path / "model")
    else:
        assert b"fastnn._" not in pickle.dumps(model)
        loaded = pickle.loads(pickle.dumps(model))
    assert loaded.get_params() == model.get_params()
    np.testing.assert_equal(
        *({k: v for k, v in vars(m).items() if k[-1] == "_"} for m in (loaded, model))
    )
    np.testing.assert_array_equal(loaded.predict_interval(frame), model.predict_interval(frame))
    pd.testing.assert_frame_equal(loaded.explain(frame[:9]), model.explain(frame[:9]))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([3, 200], "u1"),
        np.array([0.5, 1.5], "f4"),
        np.array(["no", "=да"]),
        np.array([b"a", b"\xff"]),
        np.array(["2020-01", "2021-06"], "M8[M]"),
        np.array([2**70, 2**70 + 1], dtype=object),
        np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)]),
    ],
)
def test_labels_keep_their_type(tmp_path, labels):
    X = np.array([[0.5], [0.6], [5.5], [5.6]])
    Classifier(n_neighbors=1).fit(X, labels.repeat(2)).save(tmp_path / "model")
    found = Classifier.load(tmp_path / "model").predict(X[::2])
    assert (found.dtype, found.tolist()) == (labels.dtype, labels.tolist())


class Rank(enum.Enum):
    LOW, HIGH = 1, 2

    def __lt__(self, other):
        return self.value < other.value


def test_labels_that_a_file_cannot_hold_are_refused_but_can_be_pickled(saved):
    before, labels = saved.read_bytes(), [Rank.LOW, Rank.LOW, Rank.HIGH, Rank.HIGH]
    model = Classifier(n_neighbors=1).fit([[0.5], [0.6], [5.5], [5.6]], labels)
    with pytest.raises(ValueError, match="cannot hold"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert pickle.loads(pickle.dumps(model)).predict([[5]]).tolist() == [Rank.HIGH]


def test_damage_is_a_value_error(saved, rng):
    content = saved.read_bytes()
    for place in [0, 9, 13, *rng.integers(len(content), size=20).tolist()]:
        flipped = content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]
        for damaged in (flipped, content[:place]):
            saved.write_bytes(damaged)
            with pytest.raises(ValueError, match="damaged or is not a saved model"):
                Classifier.load(saved)


def rewrite(path, header, arrays):
    parts = {n: index_file.ArrayInParts(a.dtype, a.shape, [a]) for n, a in arrays.items()}
    index_file.write(path, header, parts)


def test_contents_that_disagree_are_refused_despite_a_right_checksum(saved):
    header, arrays = index_file.read(saved, mapped=False)
    changes = [(header | {key: "x"}, arrays) for key in header.keys() - {"file"}]
    changes += [(header, arrays | {"truth": arrays["truth"] + 1})]
    changes += [(header | {"setting": [61, *header["setting"][1:]]}, arrays)]
    for name in arrays.keys() - {"error_ratios", "robust curved", "robust tailed"}:
        changes.append((header, arrays | {name: arrays[name][1:]}))
    for change in changes:
        rewrite(saved, *change)
        with pytest.raises(ValueError, match="damaged"):
            Classifier.load(saved)
    rewrite(saved, header | {"format": 2}, arrays)
    with pytest.raises(ValueError, match="format 2, from a newer fastnn"):
        Classifier.load(saved)


def test_each_kind_of_file_is_told_from_the_others(saved):
    with pytest.raises(ValueError, match=r"call KNeighborsClassifierCV\.load"):
        Regressor.load(saved)
    with pytest.raises(ValueError, match="is a saved model, not a saved Index; open it with"):
        fastnn.Index.load(saved)
    with pytest.raises(ValueError, match="such as an Index"):
        Classifier.load(FIXTURES / "index-1.fastnn")


def test_parameters_in_any_collection_can_be_saved(tmp_path, rng):
    frame, target = table()
    Classifier(
        n_neighbors=iter([5, 3]),
        weights={"uniform": 0}.keys(),
        class_weight=pd.Series({True: 2, False: 1}),
        random_state=rng,
    ).fit(frame, target > 2).save(tmp_path / "model")
    expected = Classifier(
        n_neighbors=[3, 5], weights=["uniform"], class_weight={True: 2, False: 1}, random_state=None
    )
    assert Classifier.load(tmp_path / "model").get_params() == expected.get_params()
