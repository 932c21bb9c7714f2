"""Listing a dataset's photos with their people, roles and hashes, without decoding any."""
