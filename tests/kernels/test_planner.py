"""Awkward data, large enough for probes, pilots and changes of course."""

import functools

import numpy as np
import oracle
import pytest
from hostile import KINDS, problems
from hypothesis import given, settings
from hypothesis import strategies as st

import fastnn

CHECKED = slice(None, None, 9)


@functools.cache
def awkward(kind):
    rng = np.random.default_rng(3)
    points = rng.normal(size=(7000, 14))
    if kind == "clusters":
        points += 1e7 * rng.normal(size=(4, 14))[rng.integers(4, size=len(points))]
    elif kind == "copies":
        points[:6000][rng.random(6000) < 0.5] = 0
    elif kind == "far queries":
        points[6000::2] += 1e4
    else:
        points = KINDS[kind](rng, points.shape)
    rows, queries = points[:6000], points[6000:]
    return rows, queries, oracle.search(rows, queries[CHECKED], 4)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize(
    "kind", ["clusters", "copies", "far queries", "outliers", "sorted", "near ties", "constant"]
)
def test_changes_of_course_keep_the_answer(backend, algorithm, kind):
    rows, queries, expected = awkward(kind)
    index = fastnn.Index(rows, algorithm=algorithm)
    for _ in range(1 if backend == "numpy" else 3):  # later searches use a remembered plan
        oracle.assert_same([part[CHECKED] for part in index.search(queries, 4)], expected)


@pytest.mark.parametrize("copies", [0, 0.3])
def test_middling_width_in_batches_of_every_size(backend, copies, rng):
    rows, queries = rng.normal(size=(30_000, 7)), rng.normal(size=(1500, 7))
    rows[rng.random(len(rows)) < copies] = 0
    index = fastnn.Index(rows)
    for count in 1500, 1, 1, 40:
        step = 1 + count // 50
        found = index.search(queries[:count], 3)
        expected = oracle.search(rows, queries[:count:step], 3)
        oracle.assert_same([part[::step] for part in found], expected)


@pytest.mark.parametrize("data_kind", KINDS)
@settings(max_examples=max(1, settings().max_examples // 5))
@given(data=st.data())
def test_search_on_hostile_data(backend, data_kind, data):
    rows, queries, k = data.draw(problems(data_kind))
    oracle.assert_same(fastnn.search(rows, queries, k), oracle.search(rows, queries, k))
