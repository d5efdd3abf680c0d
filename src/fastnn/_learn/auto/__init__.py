"""The model that tunes itself: `KNeighborsClassifierCV`, `KNeighborsRegressorCV`, ``fastnn fit``.

The result of a fit is a plain k-NN: rows in some `space`, a metric, a k and a kernel.

1. `fitting` encodes the `table`, and checks the labels and `options`.
2. `tuner` compares two spaces. One is the standardised features. The other is learnt: it blends
   each column with its ranks, appends a few linear predictions of the label (`directions`), and
   gives every column a weight (`feature_weights`).
3. For each space and metric, one search finds the neighbours of some held-out rows, and `selection`
   scores every k and kernel from those lists. A row is scored under weights, and projected on
   directions, that were fitted without it. Otherwise the learnt space would look good even on pure
   noise. `comparison` picks the winner, and widens the range of k if need be.
4. The winner's held-out errors calibrate its probabilities and intervals (`calibration`).

`predictor` answers queries. `storage` saves a model, with `values` for the cells and labels as the
user gave them.

A model must be the same, bit for bit, on every backend and machine. So the code here uses only
sorting, + - * / and square roots, which IEEE 754 defines exactly, and `loops.product` in place of
BLAS. Classes are numbered in order of first appearance, so their names play no part.
"""
