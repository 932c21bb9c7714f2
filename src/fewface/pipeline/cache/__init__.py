"""The content-addressed cache in ``work/``, and the digests of code that its keys contain."""
