# What to compare. Edit it and run again: only what is new gets computed.
# Every key is described in docs/parameters.md. Where a list is expected, one value will do.

seed: 0  # for splits, occluders, clustering and statistical tests

# Built-in sets by name (`fewface datasets` lists them), or your own photos:
#   mine: {source: path/to/photos}
datasets:
  orl-sample:  # 398 photos of 40 people, installed with fewface
    crop: none  # `detect` finds and aligns the face in each photo

# How each person's photos divide into the gallery, which is known, and the probes, which are to be identified.
protocols:
  first-photos:
    gallery: first  # or `random`, with `repeats: 10`
    gallery_size: [1, 5]  # photos a person
    timed: true  # run each method alone, so that times can be compared

# What the methods are given.
inputs:
  pixels:
    size: [32, 32]  # height, width
  patches:
    size: [32, 32]
    grid: [2, 2]  # rows, columns. Finer grids suit changing light; [1, 1] suits changing pose
    normalize: unit  # each patch to unit length, or `zscore`
    symmetric: true  # add the two mirrored half-faces of each gallery photo
    blends: 3  # add blends with this many of the nearest other people
    blend_weight: 0.9  # w, the share of the person's own photo in a blend
  whole-face:
    kind: patches
    size: [32, 32]
    grid: [1, 1]
    symmetric: false
    blends: 0
  hog:
    size: [80, 80]
    cell: 10  # pixels. Smaller cells see more detail, and forgive less movement
    bins: 8

# A method is an import path, its input, fixed `params`, and a `grid` of which every combination is run.
methods:
  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    params:
      class_score: plain  # or `regularized`, which divides by the length of the class's code
      fusion: inverse-sum  # of the patches' scores; or `vote`, `sum`, `best`
    grid:
      ridge: [0.001, 0.01, 0.1, 1]  # λ: shrinks all coefficients
      locality: [0.001, 0.01, 0.1, 1]  # σ: shrinks those of samples far from the probe

  crc:  # CNR without locality, virtual samples or patches
    estimator: fewface.CNRClassifier
    input: whole-face
    params:
      locality: 0
      class_score: regularized
    grid:
      ridge: [0.001, 0.01, 0.1, 1]

  d-ml-ann:
    estimator: fewface.DMLANNClassifier
    input: hog
    grid:
      n_clusters: [1, 2, 3]  # K
      # ρ₀: stop at the first χ² distance below it. 0 never stops early. null calibrates it on the gallery,
      # so that 1% (`false_accept_rate`) of gallery photos have someone else's that near.
      threshold: [null, 0, 0.06]
      max_iter: [1, 2, 5, 10, 20, 50]  # the iteration limit

  nn:  # χ² nearest neighbour by brute force, which D-ML-ANN approximates
    estimator: fewface.BruteForceClassifier
    input: hog

# report:
#   names: {cnr: CNR, d-ml-ann: D-ML-ANN, orl-sample: ORL}  # to show in tables and plots
