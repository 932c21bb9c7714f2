"""A report's tables, and the formats in which they are written."""
