"""Decoding, face detection and alignment, for one photo or for a whole dataset."""
