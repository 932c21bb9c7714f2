"""Copying results from the cache to the folders where users and DVC read them."""
