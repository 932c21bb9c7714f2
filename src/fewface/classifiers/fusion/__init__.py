"""Score-level fusion of several methods."""
