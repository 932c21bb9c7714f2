"""Using fewface from Python: running and reading studies, and evaluating one estimator in this process."""
