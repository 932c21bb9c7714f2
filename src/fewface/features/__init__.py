"""Inputs: each turns a face into a row. One file an input."""
