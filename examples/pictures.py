"""Draw decision regions, a score against k and a regression into the current folder."""

import numpy as np
from matplotlib import pyplot as plt

import fastnn
from fastnn import datasets, plot

# Two overlapping classes. One neighbour follows every stray point; fifteen find the border.
points = datasets.make_gaussians(600, random_state=0)
figure, axes = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
for k, ax in zip((1, 15), axes, strict=True):
    plot.decision_regions(points, k, ax=ax).label_outer()
figure.savefig("decision-regions.png", dpi=110)

# One search a fold scores every k.
wdbc = datasets.load_wdbc()
tuning = fastnn.tune_k(wdbc[:, :-1], wdbc[:, -1], scale=True, random_state=0)
ax = plot.k_curve(tuning)
ax.set_title("WDBC breast tumours, features scaled")
plt.savefig("k-curve.png", dpi=110)

# Column 3 is the length of the shell, and the last is the number of rings.
abalone = np.random.default_rng(0).permutation(datasets.load_abalone())[:100]
ax = plot.regression(abalone[:, [3, -1]], k=(1, 5))
ax.set(title="100 abalone", xlabel="Shell length", ylabel="Rings")
plt.savefig("regression.png", dpi=110)

print("Drew decision-regions.png, k-curve.png and regression.png")
