"""Classify every pixel of a four-band scene, and draw the map as scene.png.

The scene is synthetic. Its fields are laid out at random, and each is filled with real Landsat
test pixels of one land cover. The classifier sees only the Landsat training rows.
"""

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

import fastnn

COVERS = {
    1: ("red soil", "#c4553b"),
    2: ("cotton crop", "#3f9b54"),
    3: ("grey soil", "#dcd8cc"),
    4: ("damp grey soil", "#92a8c0"),
    5: ("soil with stubble", "#e2b64a"),
    7: ("very damp grey soil", "#414e6e"),
}
SIDE, FIELDS = 120, 24

rng = np.random.default_rng(0)
training, test = fastnn.datasets.load_landsat()

# Each pixel belongs to the field with the nearest centre.
places = np.indices((SIDE, SIDE)).reshape(2, -1).T
centres = rng.uniform(0, SIDE, (FIELDS, 2))
truth = fastnn.nn_classify((centres, np.resize(list(COVERS), FIELDS)), places).reshape(SIDE, SIDE)

scene = np.empty((SIDE, SIDE, 4))
for cover in COVERS:
    centre_pixels = test[test[:, -1] == cover, 16:20]  # the fifth of a row's nine pixels
    scene[truth == cover] = rng.choice(centre_pixels, np.count_nonzero(truth == cover))

predicted = fastnn.nn_classify(training, fastnn.patch_features(scene), k=5).reshape(SIDE, SIDE)
accuracy = np.mean(predicted == truth)

figure, axes = plt.subplots(1, 3, figsize=(10.5, 4.4), layout="constrained")
false_colour = scene[:, :, [3, 1, 0]]  # near infrared, red and green
low, high = np.percentile(false_colour, [1, 99], axis=(0, 1))
axes[0].imshow(np.clip((false_colour - low) / (high - low), 0, 1), interpolation="nearest")
palette = ListedColormap([colour for _, colour in COVERS.values()])
for ax, covers in zip(axes[1:], (truth, predicted), strict=True):
    ax.imshow(np.searchsorted(list(COVERS), covers), palette, vmin=0, vmax=5, interpolation="none")
titles = ["Scene, in false colour", "True land cover", f"5 neighbours: {accuracy:.0%} right"]
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title)
    ax.set_axis_off()
figure.suptitle("A synthetic scene, assembled from Landsat test pixels")
key = [Patch(color=colour, label=name) for name, colour in COVERS.values()]
figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
figure.savefig("scene.png", dpi=110)

print(f"Drew scene.png: {accuracy:.1%} of the synthetic scene's pixels are classified correctly")
