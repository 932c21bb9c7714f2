"""Comparing two faces without a gallery, and finding label errors with that comparison."""
