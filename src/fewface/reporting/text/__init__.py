"""A report's sentences and glossary."""
