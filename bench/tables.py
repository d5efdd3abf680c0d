"""Labelled tables, and the splits on which accuracy is measured.

`load(name)` gives `(X, y)` as arrays. `CLASSIFICATION` and `REGRESSION` are the tables on which
the self-tuning model was developed. The `OTHER_` ones played no part in that; they come as
DataFrames, with their categories and missing values. FASTNN_WINE names the UCI repository's
winequality-white.csv, which is skipped if it is absent.
"""

import os
import warnings
from pathlib import Path

import numpy as np

import fastnn
from bench.data import CACHE, MLBENCH

WINE = Path(os.environ.get("FASTNN_WINE", CACHE / "winequality-white.csv"))
_MLBENCH_LABELS = {
    "Vehicle": "Class",
    "Sonar": "Class",
    "Satellite": "classes",
    "DNA": "Class",
    "LetterRecognition": "lettr",
    "Glass": "Type",
    "Ionosphere": "Class",
    "PimaIndiansDiabetes": "diabetes",
    "Shuttle": "Class",
    "Vowel": "Class",
    "Soybean": "Class",
    "HouseVotes84": "Class",
    "BreastCancer": "Class",
    "Zoo": "type",
    "BostonHousing": "medv",
    "Servo": "Class",
    "Ozone": "V4",
}
CLASSIFICATION = [*list(_MLBENCH_LABELS)[:8], "wdbc", "digits"]
REGRESSION = ["abalone", "winequality", "diabetes", "friedman1"]
OTHER_CLASSIFICATION = [*list(_MLBENCH_LABELS)[8:14], "iris", "wine"]
OTHER_REGRESSION = ["BostonHousing", "Servo", "Ozone", "friedman2", "friedman3"]


def is_available(name):
    if name in _MLBENCH_LABELS:
        return (MLBENCH / f"{name}.rda").exists()
    return name != "winequality" or WINE.exists()


def load(name):
    """Features as a float64 array, and labels: numbers from 0 for classes, or else targets.

    Categories are taken as numbers if their names are numbers, and are one-hot encoded otherwise.
    A missing number is its column's median.
    """
    import pandas as pd

    X, y = load_frame(name)
    for column in X.select_dtypes("category"):
        if pd.to_numeric(X[column].cat.categories, errors="coerce").notna().all():
            X[column] = X[column].astype(float)
    X = pd.get_dummies(X).astype(float)
    return np.ascontiguousarray(X.fillna(X.median())), y


def load_frame(name):
    """Features as a DataFrame, as their source has them, and labels as in `load`."""
    import pandas as pd

    X, y = _mlbench(name) if name in _MLBENCH_LABELS else _arrays(name)
    if name in REGRESSION + OTHER_REGRESSION:
        return pd.DataFrame(X), np.asarray(y, dtype=np.float64)
    return pd.DataFrame(X), np.unique(np.asarray(y), return_inverse=True)[1]


def splits(rows):
    """(training, test) rows: the first three fifths of a shuffle are held out in turn."""
    fifths = np.array_split(np.random.default_rng(0).permutation(rows), 5)
    return [(np.concatenate(fifths[:i] + fifths[i + 1 :]), fifths[i]) for i in range(3)]


def _mlbench(name):
    import rdata

    with warnings.catch_warnings(action="ignore"):
        table = rdata.read_rda(MLBENCH / f"{name}.rda")[name]
    table.columns = list(map(str, table.columns))
    table = table.dropna(subset=_MLBENCH_LABELS[name]).reset_index(drop=True)
    labels = table.pop(_MLBENCH_LABELS[name])
    return table.drop(columns="Id", errors="ignore"), labels


def _arrays(name):
    from sklearn import datasets

    if name.startswith("friedman"):
        options = {
            "friedman1": {"n_samples": 5000, "n_features": 20, "noise": 1},
            "friedman2": {"n_samples": 2000, "noise": 100},
            "friedman3": {"n_samples": 2000, "noise": 0.1},
        }[name]
        return getattr(datasets, f"make_{name}")(**options, random_state=0)
    if name == "winequality":
        table = np.loadtxt(WINE, delimiter=";", skiprows=1)
    elif name in ("wdbc", "abalone"):
        table = getattr(fastnn.datasets, f"load_{name}")()
    else:
        return getattr(datasets, f"load_{name}")(return_X_y=True)
    return table[:, :-1], table[:, -1]
