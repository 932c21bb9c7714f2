"""Image operations: decoding, geometry, patches, HOG, virtual samples and synthetic degradations."""
