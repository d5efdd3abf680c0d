"""A vote that stops once its winner is certain gives the label that the full list gives."""

import numpy as np
import oracle
import pytest
from direct import backends
from hypothesis import given
from hypothesis import strategies as st

import fastnn
from fastnn._backends.native import dense, votes
from fastnn._contract.metric import as_metric
from fastnn._search.exact_index import ExactIndex

pytestmark = pytest.mark.parametrize("backend", [each.name for each in backends()], indirect=True)


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(dense, "MAX_SMALL_PRODUCT", 0)
    monkeypatch.setattr(dense, "thinning_mask", lambda *_: None)
    monkeypatch.setattr(dense, "search_distinct_queries", lambda ask, _, then: then(ask))
    monkeypatch.setattr(votes, "MAX_RIVAL_SHARE", 1)
    monkeypatch.setattr(votes, "is_worthwhile", lambda *costs: True)


def check(rows, classes, queries, k, metric="euclidean", skip=None):
    """Returns how many queries were decided without their lists."""
    found = ExactIndex(rows, as_metric(metric)).nearest(queries, k, classes=classes, skip=skip)
    decided = 0
    for given_rows, (_, order) in zip(
        found.rows, oracle.ranked(rows, queries, metric, skip=skip), strict=True
    ):
        if given_rows.tolist() != order[:k].tolist():
            (winner,) = set(classes[given_rows])
            assert np.count_nonzero(classes[order[:k]] == winner) > k / 2
            decided += 1
    return decided


@given(
    seed=st.integers(0, 2**32),
    metric=st.sampled_from(["euclidean", "cosine", "manhattan", "inner_product", "hamming"]),
)
def test_any_classes(backend, always, seed, metric):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(360, rng.choice([2, 9])))
    points = np.round(points) + 0.5 if rng.random() < 0.5 else points
    rivals = rng.random(300) < rng.choice([0, 0.005, 0.1, 0.5])
    classes = np.where(rivals, rng.integers(rng.choice([2, 6]), size=300), 1)
    skip = np.arange(60)[:, None] // 20 * 50 + [0, 50] if rng.random() < 0.3 else None
    check(points[60:], classes, points[:60], int(rng.integers(1, 9)), metric, skip)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 5])
def test_votes_at_the_edge_of_a_majority(backend, always, k):
    # Every order of the two classes among a query's nearest rows, with and without tied keys.
    patterns = np.array(list(np.ndindex(*[2] * (k + 1))))
    queries = 1000.0 * np.arange(len(patterns))[:, None]
    for distances in np.arange(1, k + 2), np.ones(k + 1):
        rows = np.vstack([(queries + distances).reshape(-1, 1), np.full((99, 1), -5000)])
        classes = np.append(patterns, np.zeros(99, int))
        assert check(rows, classes, queries.repeat(8, axis=0), k) > 0 or k == 1


def test_the_planner_stops_votes_early_only_where_one_class_dominates(backend, rng):
    points = rng.normal(size=(30_400, 40))
    index = ExactIndex(points[400:], as_metric("euclidean"))
    for rival_share, is_used in (0.01, True), (0.45, False):
        classes = (rng.random(30_000) < rival_share).astype(np.int64)
        keys = index.nearest(points[:400], 5, classes=classes).keys
        assert (np.mean(keys == 0) > 0.9) == is_used


@pytest.mark.parametrize("k", [1, 4, 5])
@pytest.mark.parametrize("scale", [False, True])
def test_the_functions_give_the_labels_of_the_full_lists(backend, always, rng, k, scale):
    rows = np.round(rng.normal(size=(2400, 4)), 1)
    labels = np.where(rows[:, 0] + rng.normal(size=2400) > 2, rng.choice(["a", "z"], 2400), "m")
    labels[:2] = "b"  # a class smaller than k
    training, test = (rows[:1200], labels[:1200]), rows[1200:]

    def answers():
        accuracy = fastnn.n_validator(
            (rows, labels), 2, fastnn.nn_classify, k, scale=scale, random_state=0
        )
        return fastnn.nn_classify(training, test, k, scale=scale).tolist(), accuracy

    found = answers()
    with fastnn.use_backend("numpy"):  # which always makes full lists
        assert found == answers()
    assert scale or found[0][:300] == oracle.classify(*training, test[:300], k)
