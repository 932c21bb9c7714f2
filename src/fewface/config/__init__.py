"""The params schema, and building what it names."""
