"""Turning a params file into a graph of jobs with cache keys."""
