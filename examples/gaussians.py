"""Two overlapping classes in the plane: a vote of several neighbours smooths out the noise."""

import fastnn

data = fastnn.datasets.make_gaussians(600, random_state=0)

for k in (1, 5, 25):
    accuracy = fastnn.n_validator(data, 5, fastnn.nn_classify, k, random_state=0)
    print(f"k={k}: accuracy {accuracy:.3f}")
