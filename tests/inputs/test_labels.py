"""Each way of numbering labels, against np.unique."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn._inputs.labelled import encode

FORMS = {
    "bool": lambda codes: codes > 0,
    "int8": lambda codes: (codes * 37).astype(np.int8),
    "dense": lambda codes: codes - 3,
    "scattered": lambda codes: codes * 10**15 - 2**62,
    "uint64": lambda codes: codes.astype(np.uint64) + np.uint64(2**63),
    "whole floats": lambda codes: (codes * 2 - 4).astype(np.float32),
    "halves": lambda codes: codes / 2,
    "text": lambda codes: codes.astype(str),
    "bytes": lambda codes: codes.astype(bytes),
    "objects": lambda codes: codes.astype(str).astype(object),
    "dates": lambda codes: codes.astype("M8[D]"),
}


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 900]), st.sampled_from([(9,), (1500, 2)]))
def test_encode_equals_unique(form, seed, classes, shape):
    rng = np.random.default_rng(seed)
    codes = rng.integers(classes, size=shape)
    codes.flat[rng.integers(codes.size, size=2)] = [-1, classes + 5]  # which a sample may miss
    labels = FORMS[form](codes)
    names, positions = encode(labels)
    np.testing.assert_array_equal(names, np.unique(labels), strict=True)
    np.testing.assert_array_equal(names[positions], labels, strict=True)


def test_labels_that_cannot_be_ordered_are_refused():
    with pytest.raises(ValueError, match="mix kinds"):
        encode(np.array(["a", 1] * 200, dtype=object))
