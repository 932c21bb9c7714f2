"""Readers of file formats: archives, tables, arrays, pair lists and score files."""
