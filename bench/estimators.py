"""The estimators, the patch and tune_k against scikit-learn."""

import numpy as np

import fastnn
from bench import patch
from bench.timing import (
    THREADS,
    Comparison,
    best_time,
    duration,
    in_own_process,
    markdown,
    sized,
    table,
)

ONE_ROW_CALLS = 200


def gauss30():
    X, y = patch.gaussians(110_000)
    split = len(X) * 10 // 11
    return X[:split], y[:split], X[split:]


def classifier(ours, *args, **params):
    from sklearn import neighbors

    return (fastnn if ours else neighbors).KNeighborsClassifier(*args, **params)


def fit_and_predict(ours, metric):
    X, y, queries = gauss30()

    def seconds(n_jobs, queries):
        model = classifier(ours, 10, metric=metric, n_jobs=n_jobs)
        return best_time(lambda: model.fit(X, y).predict(queries))

    n_jobs = None
    if metric == "cosine" and not ours:  # n_jobs reaches only this search, and does not always help
        n_jobs = min((None, THREADS), key=lambda jobs: seconds(jobs, queries[:500]))
    return seconds(n_jobs, queries)


def one_row(ours, algorithm="auto"):
    data = fastnn.datasets.load_wdbc()
    model = classifier(ours, algorithm=algorithm).fit(data[:, :-1], data[:, -1])
    rows = data[:ONE_ROW_CALLS, None, :-1].copy()
    return best_time(lambda: [model.predict(row) for row in rows], budget=0.3) / len(rows)


def one_hot_pipeline(ours):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    X = np.random.default_rng(0).integers(8, size=(sized(24_000), 10))
    split = len(X) * 5 // 6
    model = make_pipeline(OneHotEncoder(), classifier(ours, n_jobs=THREADS))
    return best_time(lambda: model.fit(X[:split], X[:split, 0]).predict(X[split:]))


def choose_k(ours):
    from sklearn.model_selection import GridSearchCV, GroupKFold

    X, y = patch.gaussians(20_000)
    groups = np.random.default_rng(0).integers(len(X) // 10, size=len(X))
    ks, folds = range(1, 26), GroupKFold(5)
    if ours:
        return best_time(lambda: fastnn.tune_k(X, y, ks, cv=folds, groups=groups))
    # Its searches already use every thread, so n_jobs would only add processes.
    grid = GridSearchCV(classifier(False), {"n_neighbors": ks}, cv=folds, refit=False)
    return best_time(lambda: grid.fit(X, y, groups=groups))


def times(ours):
    """Seconds by task, all in one process."""
    algorithms = ["auto"] if ours else ["brute", "kd_tree"]
    return {
        "fit + predict, gauss30-k10": fit_and_predict(ours, "euclidean"),
        "The same, cosine": fit_and_predict(ours, "cosine"),
        "The same, Manhattan": fit_and_predict(ours, "manhattan"),
        "predict one row, WDBC": min(one_row(ours, algorithm) for algorithm in algorithms),
        "After `OneHotEncoder`, 20,000 x 80 sparse, 4,000 queries": one_hot_pipeline(ours),
        "`tune_k`, 25 values, `GroupKFold`, 20,000 x 30": choose_k(ours),
    }


def bare_search():
    X, _, queries = gauss30()
    return best_time(lambda: fastnn.search(X, queries, 10))


def check_results(found, expected):
    for name, (*_, result) in found.items():
        np.testing.assert_allclose(result, expected[name][-1], atol=1e-6, err_msg=name)


def patch_table(plain):
    patched = in_own_process(patch.large_jobs, True)
    check_results(patched, plain)
    large = {name: (plain[name][0], patched[name][0]) for name in plain}
    small = in_own_process(patch.small_times)
    worst = min(small, key=lambda name: small[name][0] / small[name][1])
    large[f"The worst of {len(small)} small or awkward calls: {worst}"] = small[worst]
    rows = [
        [name, duration(before), duration(after), f"{before / after:.2f}"]
        for name, (before, after) in large.items()
    ]
    return markdown(["Call", "scikit-learn", "Patched", "Ratio"], rows)


def estimators_table(plain):
    own = in_own_process(patch.own_classes)
    check_results(own, plain)
    ours, theirs = (in_own_process(times, flag) for flag in (True, False))
    comparisons = [
        Comparison(task, "GridSearchCV" if "tune_k" in task else "scikit-learn", theirs[task], time)
        for task, time in ours.items()
    ]
    overhead = next(iter(ours.values())) / in_own_process(bare_search)
    comparisons += [Comparison(name, "scikit-learn", plain[name][0], own[name][0]) for name in own]
    ours_mib, their_mib = (results[patch.IMPUTER][1] for results in (own, plain))
    return (
        f"{table(comparisons)}\n\nThe first task takes {overhead:.2f} times as long as its search "
        f"alone. That `KNNImputer` adds {ours_mib:,.0f} MiB to the process's memory, and "
        f"scikit-learn's {their_mib:,.0f} MiB."
    )


def tables():
    plain = in_own_process(patch.large_jobs, False)
    yield "patch", patch_table(plain)
    yield "estimators", estimators_table(plain)
