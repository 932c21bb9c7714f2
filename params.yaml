# This file says what to compare. Edit it and run again: only new results are computed.
# `fewface docs parameters` describes every key. Where a list is expected, a single value is accepted too.

seed: 0  # The random seed for splits, occluders, clustering and statistical tests.

# Name built-in datasets (`fewface datasets` lists them), or add your own photos like this:
#   mine: {source: path/to/photos}
datasets:
  orl-sample:  # 398 photos of 40 people, installed with fewface.
    crop: none  # The images are used uncropped. `detect` would find and align the face in each.

# A protocol divides each person's photos into the gallery (enrolled) and the probes (to be identified).
protocols:
  first-photos:
    gallery: first  # Enroll each person's first photos. Or use `random`, with `repeats: 10`.
    gallery_size: [1, 5]  # Enrolled photos per person.
    timed: true  # Run each method alone, so that their times can be compared.

# An input turns each face into the feature vector that a method is given.
inputs:
  pixels:
    size: [32, 32]  # Height and width, in pixels.
  patches:
    size: [32, 32]
    grid: [2, 2]  # Rows and columns of patches. Finer grids suit changing light, and [1, 1] changing pose.
    normalize: unit  # Scale each patch to unit length. `zscore` gives it mean 0 and variance 1.
    symmetric: true  # Add two virtual samples per gallery photo, each from one half and its mirror image.
    blends: 3  # Add blends of each gallery photo with this many of the nearest photos of other people.
    blend_weight: 0.9  # w, the share of the person's own photo in a blend.
  whole-face:
    kind: patches
    size: [32, 32]
    grid: [1, 1]
    symmetric: false
    blends: 0
  hog:
    size: [80, 80]
    cell: 10  # In pixels. Smaller cells see more detail, but tolerate less misalignment.
    bins: 8  # The number of gradient orientations.

# A method has an estimator's import path, an input, fixed `params`, and a `grid` of hyperparameter values.
# Every combination in the grid is run.
methods:
  cnr:  # Collaborative neighbour representation.
    estimator: fewface.CNRClassifier
    input: patches
    params:
      class_score: plain  # Or `regularized`, which divides a person's residual by their coefficients' norm.
      fusion: inverse-sum  # How the patches' scores are combined. Or `vote`, `sum` or `best`.
    grid:
      ridge: [0.001, 0.01, 0.1, 1]  # λ, the penalty on all coefficients.
      locality: [0.001, 0.01, 0.1, 1]  # σ, the penalty on the coefficients of samples far from the probe.

  crc:  # CNR without locality, virtual samples or patches.
    estimator: fewface.CNRClassifier
    input: whole-face
    params:
      locality: 0
      class_score: regularized
    grid:
      ridge: [0.001, 0.01, 0.1, 1]

  d-ml-ann:  # An approximate nearest-neighbour search.
    estimator: fewface.DMLANNClassifier
    input: hog
    grid:
      n_clusters: [1, 2, 3]  # K, the number of clusters.
      # ρ₀: the search stops at the first χ² distance below it, so 0 never stops early. null calibrates it,
      # so that 1% (`false_accept_rate`) of gallery photos have another person's photo within that distance.
      threshold: [null, 0, 0.06]
      max_iter: [1, 2, 5, 10, 20, 50]  # The iteration limit.

  nn:  # χ² nearest neighbour by brute force, which D-ML-ANN approximates.
    estimator: fewface.BruteForceClassifier
    input: hog

# report:
#   names: {cnr: CNR, d-ml-ann: D-ML-ANN, orl-sample: ORL}  # The names to show in tables and plots.
