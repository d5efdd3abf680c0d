"""Classify land cover from satellite pixels, first a test set and then a whole image."""

import numpy as np

import fastnn

training, test = fastnn.datasets.load_landsat()

for k in (1, 5):
    wrong = fastnn.nn_classify(training, test[:, :-1], k) != test[:, -1]
    print(f"k={k}: {wrong.sum()} errors of {len(test)} ({wrong.mean():.2%})")

# The data set has no whole image, so make one: red soil (1) on the left, cotton (2) on the right.
centres = test[:, 16:20]
fields = [centres[test[:, -1] == cover][:24].reshape(4, 6, 4) for cover in (1, 2)]
image = np.hstack(fields)  # (height, width, bands)

cover = fastnn.nn_classify(training, fastnn.patch_features(image), k=5)
print(cover.reshape(image.shape[:2]).astype(int))
