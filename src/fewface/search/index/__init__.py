"""`ChiSquareIndex`: exact or approximate search in large galleries, without a distance matrix.

The index filters with cheap lower bounds of the distance, and re-ranks what is left by the true distance.

- `chi_square_index` is the estimator.
- `codes` maps each image to a short integer vector, its *code*. The distance between codes gives the bound.
- `code_blocks` holds the codes in int8, and compares a probe with 64 of them at a time.
- `int8_quantization` has a second, tighter bound for long feature vectors.
- `inverted_lists` lays out the codes for searching, and groups them around centroids in a large gallery.
- `scan` is the compiled search, and `pruning` chooses what an approximate one skips.
- `gallery_rows` reads the features after images have been added or removed, and `index_file` is the file.
"""
