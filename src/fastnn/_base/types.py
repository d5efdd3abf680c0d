"""Short names for the types of arrays, and of options that several public calls take."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

AlgorithmName: TypeAlias = Literal["auto", "brute", "kd_tree"]
WeightsName: TypeAlias = Literal["uniform", "distance"]
ClassScoring: TypeAlias = Literal["accuracy", "balanced_accuracy", "f1_macro", "roc_auc"]
NumberScoring: TypeAlias = Literal["neg_mean_squared_error", "neg_mean_absolute_error", "r2"]
