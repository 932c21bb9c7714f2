"""A report's HTML pages."""
