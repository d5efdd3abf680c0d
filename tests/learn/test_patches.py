import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import fastnn


def naive_patches(image, size):
    height, width, bands = image.shape
    steps = range(-(size // 2), size // 2 + 1)
    return [
        [
            image[min(max(y + down, 0), height - 1), min(max(x + right, 0), width - 1), band]
            for down in steps
            for right in steps
            for band in range(bands)
        ]
        for y in range(height)
        for x in range(width)
    ]


@given(
    arrays(st.sampled_from(["u1", ">i2", "f4", "f8", "?"]), array_shapes(min_dims=3, max_dims=3)),
    st.sampled_from([1, 3, 5, 9]),
    st.sampled_from("CF"),
)
def test_patches_repeat_the_border(image, size, order):
    image = np.asarray(image, order=order)
    features = fastnn.patch_features(image, size)
    np.testing.assert_array_equal(features, naive_patches(image, size))
    assert features.dtype == image.dtype
    assert features.flags.writeable
    assert not np.shares_memory(features, image)


def test_a_grey_image_has_one_band(rng):
    image = rng.random((4, 5))
    np.testing.assert_array_equal(fastnn.patch_features(image), naive_patches(image[..., None], 3))


def test_the_order_is_that_of_the_landsat_table():
    # The table's first two rows are patches around pixels that lie side by side.
    first, second = fastnn.datasets.load_landsat()[0][:2, :-1]
    image = np.hstack([first.reshape(3, 3, 4), second.reshape(3, 3, 4)[:, 2:]])
    np.testing.assert_array_equal(fastnn.patch_features(image)[5:7], [first, second])


def test_a_whole_image_is_classified(backend):
    training, _ = fastnn.datasets.load_landsat()
    soil, cotton = (training[training[:, -1] == cover, 16:20].mean(axis=0) for cover in (1, 2))
    image = np.array([[soil] * 4 + [cotton] * 4] * 5).astype(np.uint8)
    cover = fastnn.nn_classify(training, fastnn.patch_features(image), k=5).reshape(5, 8)
    assert (cover[:, :3] == 1).all()
    assert (cover[:, 5:] == 2).all()


@pytest.mark.parametrize(
    ("image", "size", "error", "message"),
    [
        (np.ones((3, 3, 1)), 2, ValueError, "size must be odd"),
        (np.ones((3, 3, 1)), -1, ValueError, "size must be at least 1"),
        (np.ones((3, 3, 1)), 3.0, TypeError, "size must be a whole number"),
        (np.ones((3, 3, 1)), 10**9 + 1, MemoryError, "smaller size"),
        (np.ones(3), 3, ValueError, r"height, width, bands.*\(3,\)"),
        (np.ones((1, 3, 3, 1)), 3, ValueError, "height, width, bands"),
        (np.ones((0, 3, 1)), 3, ValueError, "none of them 0"),
        ([[1, 2], [3]], 3, ValueError, "image is ragged"),
        ([["a"]], 3, ValueError, "real numbers"),
        (np.ma.masked_equal([[1, 0]], 0), 3, ValueError, "masked value"),
    ],
)
def test_bad_input(image, size, error, message):
    with pytest.raises(error, match=message):
        fastnn.patch_features(image, size)
