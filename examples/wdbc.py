"""Diagnose breast tumours: cross-validate 1-NN, then scale the features and choose k."""

import fastnn

data = fastnn.datasets.load_wdbc()

accuracy = fastnn.n_validator(data, 5, fastnn.NNclassifier, random_state=0)
print(f"1-NN, raw features: accuracy {accuracy:.3f}")

# Areas are in the thousands and smoothness in the hundredths, so raw distances see little but area.
tuned = fastnn.tune_k(data[:, :-1], data[:, -1], scale=True, random_state=0)
print(f"{tuned.best_k}-NN, standardised features: accuracy {tuned.mean.max():.3f}")
