# The robust method and deep features against the papers' methods, with one photo a person.
# The dlib methods run once it is set up (`fewface models get dlib`), and its detector then finds the faces.
report:
  title: Beyond the papers
  halves: true  # robust-cnr was developed on the people of `development-half`

datasets:
  orl: {protocols: [one-photo, occluded, occluded-deep, speed]}
  yaleb: {protocols: [one-photo, occluded]}
  lfw: {protocols: [one-photo, with-strangers]}
  lfw-haar: {source: lfw, detector: haar, protocols: [without-deep, ablation]}  # with no face model at all
  faces96: {protocols: without-deep}
  faces96-detected: {source: faces96, crop: detect, detector: haar, protocols: without-deep}

protocols:
  one-photo:
    methods: [robust-cnr, cnr, crc, multiscale-crc, lbp, nn, d-ml-ann, dlib, dlib-cnr, dlib-search]
  without-deep:
    methods: [robust-cnr, cnr, crc, lbp, nn, d-ml-ann]
  occluded:  # the lower 40% covered; also the ablation
    occlusion: &scarf {kind: scarf, fraction: [0, 0.4]}
    methods: &parts [robust-cnr, cnr, robust-plain-gradients, robust-coarse-only, robust-fine-only,
                     robust-no-alignment, robust-no-mirror, robust-no-coding, robust-no-locality,
                     robust-equal-weights]
  ablation:
    methods: *parts
  occluded-deep:
    occlusion: *scarf
    methods: [robust-cnr, dlib]
  with-strangers:
    strangers: 0.4
    methods: [robust-cnr, cnr, dlib, dlib-cnr]
  speed:
    timed: true
    methods: [robust-cnr, cnr, crc, lbp, nn, dlib]

inputs:
  pixels: {size: 64}
  small-pixels: {kind: pixels, size: 32}
  whole-face: {kind: patches, grid: 1, symmetric: false, blends: 0}
  dlib: {optional: true}

methods:
  robust-cnr: {estimator: fewface.RobustCNRClassifier}  # one default setting, with nothing swept

  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    grid:
      ridge: [0.001, 0.01, 0.1, 1]  # λ
      locality: [0.001, 0.01, 0.1, 1]  # σ
  crc:
    estimator: fewface.CNRClassifier
    input: whole-face
    params: {locality: 0}
    grid:
      ridge: [0.001, 0.01, 0.1, 1]
      class_score: [plain, regularized]
  multiscale-crc: {estimator: fewface.MultiScaleCRCClassifier, input: small-pixels}
  lbp:
    estimator: fewface.LBPClassifier
    grid: {grid: [[4, 4], [7, 7]]}
  nn: {estimator: fewface.BruteForceClassifier, input: hog}
  d-ml-ann: {estimator: fewface.DMLANNClassifier, input: hog, params: {n_clusters: 1, max_iter: 20}}

  dlib: {estimator: fewface.CosineClassifier, input: dlib}
  dlib-cnr:
    estimator: fewface.CNRClassifier
    input: dlib
    grid: {ridge: [0.01, 0.1, 1], locality: [0.1, 1, 10]}
  dlib-search:
    estimator: fewface.DMLANNClassifier
    input: dlib
    params: {metric: cosine, n_clusters: 1, max_iter: 20}

  # The ablation: each lacks one part.
  robust-plain-gradients: {variant_of: robust-cnr, params: {light_invariant: false}}
  robust-coarse-only: {variant_of: robust-cnr, params: {scales: coarse}}
  robust-fine-only: {variant_of: robust-cnr, params: {scales: fine}}
  robust-no-alignment: {variant_of: robust-cnr, params: {max_shift: 0}}
  robust-no-mirror: {variant_of: robust-cnr, params: {mirror: false}}
  robust-no-coding: {variant_of: robust-cnr, params: {coding: false}}
  robust-no-locality: {variant_of: robust-cnr, params: {locality: 0}}
  robust-equal-weights: {variant_of: robust-cnr, params: {reliability: false}}
