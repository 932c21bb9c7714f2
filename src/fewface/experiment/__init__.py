"""The import path by which the Snakefile of a user's project finds fewface's rules."""
