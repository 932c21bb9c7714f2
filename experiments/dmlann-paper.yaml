# Aghazadeh and Amirmazlaghani: D-ML-ANN against ML-ANN, DEM, a cluster tree and brute force.
report:
  title: D-ML-ANN, reproduced
  paper: dmlann

datasets: [faces94, faces96]

protocols:
  ten-photos:  # The paper has 50 probes, and does not say how they were chosen.
    gallery: random
    gallery_size: 10
    repeats: 3
    timed: true

inputs:
  # The paper gives no HOG settings. With these, its values of ρ₀, 0.083 and 0.085, lie between the values
  # that calibration gives on the two datasets.
  hog: {size: 180, cell: 6, bins: 8}

methods:
  d-ml-ann:
    estimator: fewface.DMLANNClassifier
    input: hog
    grid:
      n_clusters: [1, 2, 3, 5, 10]  # K, the number of clusters.
      threshold: &thresholds [null, 0.083, 0.085]  # ρ₀. null calibrates it for 1% false accepts.
      max_iter: &limits [1, 2, 3, 5, 8, 12, 20, 35, 60, 100, 200]
  ml-ann:  # Savchenko's original: one cluster, and a random first image.
    estimator: fewface.DMLANNClassifier
    input: hog
    params: {n_clusters: 1, start: random}
    grid: {threshold: *thresholds, max_iter: *limits}
  dem:
    estimator: fewface.DEMClassifier
    input: hog
    grid: {threshold: *thresholds, max_iter: *limits}
  cluster-tree:
    estimator: fewface.ClusterTreeClassifier
    input: hog
    grid: {leaf_size: [32, 256]}
  chi2-index:
    estimator: fewface.ChiSquareIndex
    input: hog
  nn:
    estimator: fewface.BruteForceClassifier
    input: hog
