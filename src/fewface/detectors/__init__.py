"""Finding faces in photos. One file a detector."""
