"""Params files: their schema, their validation, and the grid points and datasets that they describe."""
