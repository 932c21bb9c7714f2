"""The nearest-neighbour searches that D-ML-ANN is compared with."""
