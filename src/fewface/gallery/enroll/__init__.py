"""Adding people to a gallery: reading their photos, and choosing the method."""
