"""Code that several steps use. No module here is a step."""
