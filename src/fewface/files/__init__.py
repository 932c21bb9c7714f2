"""Writing, downloading and protecting files."""
