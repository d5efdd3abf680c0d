"""Predict an abalone's rings, and so its age, from its size and weight."""

import numpy as np

import fastnn

data = fastnn.datasets.load_abalone()
training, test = data[:3133], data[3133:]

for k in (1, 5):
    errors = fastnn.nn_regress(training, test[:, :-1], k) - test[:, -1]
    print(f"k={k}: RMSE {np.sqrt(np.mean(errors**2)):.2f} rings")

tuned = fastnn.tune_k(training[:, :-1], training[:, -1], task="regress", random_state=0)
print(f"cross-validation on the training rows picks k={tuned.best_k}")
