"""The estimators and tune_k against scikit-learn, and what an estimator adds to a bare search."""

import numpy as np
from threadpoolctl import threadpool_limits

import fastnn
from bench.timing import THREADS, Comparison, best_time, in_own_process, table

ONE_ROW_CALLS = 200


def gauss30():
    data = fastnn.datasets.make_gaussians(110_000, 30, random_state=0)
    features = np.ascontiguousarray(data[:, :-1])
    return features[:100_000], data[:100_000, -1], features[100_000:]


def classifier(ours, *args, **params):
    if ours:
        return fastnn.KNeighborsClassifier(*args, **params)
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(*args, **params)


def timed(call):
    with threadpool_limits(THREADS):
        return best_time(call)


def bare_search():
    X, _, queries = gauss30()
    return timed(lambda: fastnn.search(X, queries, 10))


def fit_and_predict(ours, metric, n_jobs=None):
    X, y, queries = gauss30()
    model = classifier(ours, 10, metric=metric, n_jobs=n_jobs)
    return timed(lambda: model.fit(X, y).predict(queries))


def one_row(ours, algorithm="auto"):
    data = fastnn.datasets.load_wdbc()
    model = classifier(ours, algorithm=algorithm).fit(data[:, :-1], data[:, -1])
    rows = data[:ONE_ROW_CALLS, None, :-1].copy()
    return timed(lambda: [model.predict(row) for row in rows]) / len(rows)


def choose_k(ours):
    from sklearn.model_selection import GridSearchCV, KFold

    data = fastnn.datasets.make_gaussians(20_000, 30, random_state=0)
    X, y = np.ascontiguousarray(data[:, :-1]), data[:, -1]
    ks, folds = range(1, 26), KFold(5, shuffle=True, random_state=0)
    if ours:
        return timed(lambda: fastnn.tune_k(X, y, ks, cv=folds))
    # Its searches already use every thread, so n_jobs would only add processes.
    grid = GridSearchCV(classifier(False), {"n_neighbors": ks}, cv=folds, refit=False)
    return timed(lambda: grid.fit(X, y))


def measure() -> list[Comparison]:
    run = in_own_process
    return [
        Comparison(
            "fit + predict, gauss30-k10",
            "fastnn.search",
            run(bare_search),
            run(fit_and_predict, True, "euclidean"),
        ),
        Comparison(
            "predict one row, WDBC",
            "scikit-learn",
            min(run(one_row, False, algorithm) for algorithm in ("brute", "kd_tree")),
            run(one_row, True),
        ),
        Comparison(
            "tune_k, 25 values, 20,000 x 30",
            "GridSearchCV",
            run(choose_k, False),
            run(choose_k, True),
        ),
        Comparison(
            "cosine fit + predict, gauss30-k10",
            "scikit-learn",
            # Of these workloads, n_jobs reaches only its cosine search.
            min(run(fit_and_predict, False, "cosine", n_jobs) for n_jobs in (None, THREADS)),
            run(fit_and_predict, True, "cosine"),
        ),
        Comparison(
            "Manhattan fit + predict, gauss30-k10",
            "scikit-learn",
            run(fit_and_predict, False, "manhattan"),
            run(fit_and_predict, True, "manhattan"),
        ),
    ]


def tables():
    yield "estimators", table(measure())
