"""Collaborative neighbour representation (CNR), the method of Iqbal et al. (2018)."""
