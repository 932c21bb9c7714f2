"""Nearest-neighbour search under the χ² or the cosine distance."""
