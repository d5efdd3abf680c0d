"""The vote tally, in each of its forms, against sums written out one by one."""

import tracemalloc
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn._learn.voting import NO_WINNER, ClassWeights, Votes, mean_target, weights_of


def naive_totals(codes, weights, factors):
    totals = defaultdict(float)
    for code, weight in zip(codes, weights, strict=True):
        totals[code] += weight
    return {code: total * factors[code % 4] for code, total in totals.items()}


def naive_winner(totals):
    return min(totals, key=lambda code: (-totals[code], code))


CASES = {
    "seed": st.integers(0, 2**32),
    "classes": st.sampled_from([1, 3, 40_000]),
    "weighted": st.booleans(),
    "factors": st.sampled_from([(1, 1, 1, 1), (0, 2, 0.5, 0)]),
}


def some_votes(rng, shape, classes, weighted, factors, starts=None):
    codes = rng.choice(rng.integers(0, classes, 4), shape)
    weights = rng.integers(0 if starts is not None else 1, 4, shape) / 3 if weighted else None
    by_class = None if min(factors) == 1 else ClassWeights(np.array(factors)[codes % 4])
    return Votes(codes, classes, weights, starts, by_class), weights if weighted else np.ones(shape)


@given(**CASES)
def test_lists_of_k(seed, classes, weighted, factors):
    votes, weights = some_votes(np.random.default_rng(seed), (12, 6), classes, weighted, factors)
    expected = [
        [
            naive_winner(naive_totals(codes[:k], each[:k], factors))
            for codes, each in zip(votes.codes, weights, strict=True)
        ]
        for k in range(1, 7)
    ]
    assert [winners.tolist() for winners in votes.running_winners()] == expected
    assert votes.winners().tolist() == expected[-1]


@given(**CASES, longest=st.sampled_from([0, 5]))
def test_ragged_lists(seed, classes, weighted, factors, longest):
    rng = np.random.default_rng(seed)
    starts = np.cumsum([0, *rng.integers(0, longest + 1, 12)], dtype=np.int64)
    votes, weights = some_votes(rng, starts[-1], classes, weighted, factors, starts)
    winners, shares = [], np.zeros((12, classes))
    for query, (begin, end) in enumerate(pairwise(starts)):
        totals = naive_totals(votes.codes[begin:end], weights[begin:end], factors)
        winners.append(naive_winner(totals) if any(totals.values()) else NO_WINNER)
        for code, total in totals.items():
            shares[query, code] = total and total / sum(totals.values())
    assert votes.winners().tolist() == winners
    np.testing.assert_allclose(votes.probabilities(), shares)


def test_ragged_weights_and_means():
    starts = np.array([0, 0, 2, 5, 7, 7], dtype=np.int64)
    weights = weights_of(np.array([3, 1, 2, 0, 0, np.inf, np.inf]), "distance", starts)
    means = mean_target(np.array([4, 8, 100, 1, 2, 10, 20]), weights, starts)
    assert means.tolist() == pytest.approx([np.nan, 7, 1.5, 15, np.nan], nan_ok=True)


def test_winners_need_no_table_of_queries_by_classes(rng):
    codes = rng.integers(0, 20_000, (5000, 3))
    tracemalloc.start()
    Votes(codes, 20_000).winners()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22
