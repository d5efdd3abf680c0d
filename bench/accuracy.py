"""The self-tuning model against a forest, gradient boosting and a grid search over k-NN."""

import time
from typing import NamedTuple

import numpy as np

import fastnn
from bench import patch
from bench import tables as labelled
from bench.timing import TOY, added_mib, duration, in_own_process, markdown, sized

OURS, FOREST, TUNED_K = "fastnn", "Random forest", "Scaled, k tuned"
MODELS = [OURS, FOREST, "Gradient boosting", "`GridSearchCV`", TUNED_K]
GROUPS = {
    "accuracy-classes": ("Accuracy, {} tables", labelled.CLASSIFICATION),
    "accuracy-numbers": ("R² x 100, {} tables", labelled.REGRESSION),
    "accuracy-other-classes": ("Accuracy, {} other tables", labelled.OTHER_CLASSIFICATION),
    "accuracy-other-numbers": ("R² x 100, {} other tables", labelled.OTHER_REGRESSION),
}
MIN_PROBABILITY = 1e-15


class Result(NamedTuple):
    score: float
    """Accuracy or R², times 100."""
    seconds: float
    """To fit and to predict."""
    log_loss: float = np.nan
    coverage: float = np.nan


class TunedK:
    """`tune_k` and then `nn_classify` or `nn_regress`, on standardised features."""

    def __init__(self, regress):
        self.task = "regress" if regress else "classify"

    def fit(self, X, y):
        self.training = X, y
        self.k = fastnn.tune_k(X, y, task=self.task, scale=True, random_state=0).best_k
        return self

    def predict(self, X):
        return getattr(fastnn, f"nn_{self.task}")(self.training, X, self.k, scale=True)


def make(name, regress):
    from sklearn import ensemble, neighbors
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler

    kind = "Regressor" if regress else "Classifier"
    if name == OURS:
        return getattr(fastnn, f"KNeighbors{kind}CV")()
    if name == FOREST:
        return getattr(ensemble, f"RandomForest{kind}")(n_jobs=-1, random_state=0)
    if name == TUNED_K:
        return TunedK(regress)
    if name == "Gradient boosting":
        return getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    steps = [("scale", StandardScaler()), ("knn", getattr(neighbors, f"KNeighbors{kind}")())]
    grid = {"knn__n_neighbors": [1, 3, 5, 9, 15, 25], "knn__weights": ["uniform", "distance"]}
    # Its searches already use every thread, so n_jobs would only add processes.
    return GridSearchCV(Pipeline(steps), grid, cv=KFold(5, shuffle=True, random_state=0))


def trial(name, X, y, test, truth):
    from sklearn.metrics import accuracy_score, r2_score

    regress = y.dtype.kind == "f"
    model = make(name, regress)
    start = time.perf_counter()
    predicted = model.fit(X, y).predict(test)
    seconds = time.perf_counter() - start
    result = Result(100 * (r2_score if regress else accuracy_score)(truth, predicted), seconds)
    if hasattr(model, "predict_interval"):
        low, high = model.predict_interval(test).T
        return result._replace(coverage=100 * np.mean((low <= truth) & (truth <= high)))
    if not hasattr(model, "predict_proba"):
        return result
    # A class that the training rows lack has probability 0.
    of_truth = (model.predict_proba(test) * (model.classes_ == truth[:, None])).sum(axis=1)
    return result._replace(log_loss=-np.log(of_truth.clip(MIN_PROBABILITY)).mean())


def on_tables(name, tables):
    """One model's mean result over each table's splits. fastnn gets the other tables as frames."""
    results = {}
    for table in tables:
        as_frame = name == OURS and table not in labelled.CLASSIFICATION + labelled.REGRESSION
        X, y = (labelled.load_frame if as_frame else labelled.load)(table)
        rows = X.iloc if as_frame else X
        splits = [(a[: sized(len(a))], b[: sized(len(b))]) for a, b in labelled.splits(len(y))]
        splits = splits[: 1 if TOY else None]
        if not results:  # imports and thread pools are not part of a fit
            make(name, y.dtype.kind == "f").fit(rows[splits[0][0][:80]], y[splits[0][0][:80]])
        trials = [trial(name, rows[a], y[a], rows[b], y[b]) for a, b in splits]
        results[table] = Result(*np.mean(trials, axis=0))
    return results


def group_table(tables):
    """The table, and each model's results as columns."""
    tables = list(filter(labelled.is_available, tables))[: 1 if TOY else None]
    if not tables:
        return "No data.", []
    results = [in_own_process(on_tables, name, tables) for name in MODELS]
    columns = [Result(*np.transpose(list(each.values()))) for each in results]

    def row(title, values, form):
        return [title, *("" if np.isnan(value) else form(value) for value in values)]

    rows = [row(t, [each[t].score for each in results], "{:.1f}".format) for t in tables]
    rows.append(row("**Mean**", [each.score.mean() for each in columns], "**{:.1f}**".format))
    coverage = columns[0].coverage
    if np.isnan(coverage).all():
        rows.append(row("Mean log loss", [c.log_loss.mean() for c in columns], "{:.3f}".format))
    rows.append(row("Total time", [each.seconds.sum() for each in columns], duration))
    text = markdown(["Table", *MODELS], rows)
    if not np.isnan(coverage).all():
        text += f"\n\nThe 90% intervals cover {coverage.min():.1f} to {coverage.max():.1f}%."
    return text, columns


def on_gaussians(name, rows, queries):
    """The result, and the memory that it adds as a multiple of the training rows'."""
    X, y = patch.gaussians(rows + queries)
    split = len(X) * rows // (rows + queries)
    make(name, False).fit(X[:80], y[:80])
    mib, result = added_mib(lambda: trial(name, X[:split], y[:split], X[split:], y[split:]))
    return result, mib * 2**20 / X[:split].nbytes


def large_table():
    cases = [(name, 80_000, 20_000) for name in MODELS[:3]] + [(OURS, 1_000_000, 10_000)]
    rows = []
    for name, count, queries in cases:
        result, memory = in_own_process(on_gaussians, name, count, queries)
        cells = [f"{result.score:.1f}", duration(result.seconds), f"{memory:.1f}"]
        rows.append([f"{count:,}", f"{queries:,}", name, *cells])
    return markdown(["Rows", "Queries", "Model", "Accuracy", "Time", "Added memory / rows'"], rows)


def tables():
    summary = []
    for marker, (measure, names) in GROUPS.items():
        text, columns = group_table(names)
        yield marker, text
        if columns:
            cells = [f"{c.score.mean():.1f} in {duration(c.seconds.sum())}" for c in columns[:3]]
            summary.append([measure.format(len(columns[0].score)), *cells])
    yield "accuracy headline", markdown(["Mean score, and total time", *MODELS[:3]], summary)
    yield "accuracy-large", large_table()
