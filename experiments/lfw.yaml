# LFW's official pairs, and identification among up to 4,000 of its people.
# dlib finds the faces and gives the embeddings, so it must be set up: `fewface models get dlib`.
report:
  title: Labeled Faces in the Wild
  names: {lfw-pairs: LFW}

datasets:
  lfw-pairs: {detector: dlib}

protocols:
  official:
    pairs: pairs.txt  # LFW's own 6,000 pairs, in ten folds.
    methods: [dlib, robust-cnr, cnr, lbp, nn]
  growing:
    gallery_people: [10, 40, 100, 400, 1000, 4000]
    probed_people: 400  # The other people of a larger gallery are distractors.
    max_probes: 1
    strangers: 0.06  # This share is 257 people.
    false_positive_rates: 0.05
    methods: [dlib, robust-cnr, cnr, d-ml-ann, d-ml-ann-dlib]
  search:  # D-ML-ANN against brute force.
    gallery_people: 4000
    max_probes: 1
    probed_people: 1500
    methods: [search-hog, nn, search-dlib, nn-dlib]

inputs:
  pixels: {size: 64}
  dlib: {mirror: false}  # One pass of the network per face, as for its author's published accuracy.

methods:
  dlib: {estimator: fewface.CosineClassifier, input: dlib}
  robust-cnr: {estimator: fewface.RobustCNRClassifier}
  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    grid: {ridge: [0.01, 0.1], locality: [0.1, 1]}
  lbp: {estimator: fewface.LBPClassifier}
  nn: {estimator: fewface.BruteForceClassifier, input: hog}
  nn-dlib: {estimator: fewface.BruteForceClassifier, input: dlib, params: {metric: cosine}}
  d-ml-ann: {estimator: fewface.DMLANNClassifier, input: hog}  # K = 3, a calibrated ρ₀, no iteration limit.
  d-ml-ann-dlib: {estimator: fewface.DMLANNClassifier, input: dlib, params: {metric: cosine}}
  search-hog:
    estimator: fewface.DMLANNClassifier
    input: hog
    grid: &search
      n_clusters: [1, 3, 10]  # K, the number of clusters.
      max_iter: [1, 2, 5, 10, 20, 50, 100, 200, 400, 1000]
  search-dlib: {estimator: fewface.DMLANNClassifier, input: dlib, params: {metric: cosine}, grid: *search}
