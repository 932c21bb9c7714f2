# Every method with one photo per person: the leaderboard, occlusion, strangers, and robust CNR's ablation.
# The dlib methods run once dlib is set up (`fewface models get dlib`), and its detector then finds the faces.
report:
  title: Beyond the papers
  halves: true  # robust-cnr and fusion were developed on the people of `development-half`.

datasets:
  orl:
    eye_level: 0.45  # Where synthetic sunglasses go, as a share of the image's height from the top.
    protocols: [one-photo, covered, ten-galleries, own-generic-people, occluded, speed]
  yaleb:
    eye_level: 0.22
    protocols: [one-photo, covered, ten-galleries, own-generic-people, occluded]
  lfw: {protocols: [one-photo, covered-photos, ten-galleries, with-strangers]}
  lfw-haar: {source: lfw, detector: haar, protocols: [without-deep, ablation]}  # This uses no face model.
  faces96: {protocols: [without-deep, ablation]}
  faces96-detected: {source: faces96, crop: detect, detector: haar, protocols: [without-deep, with-deep]}
  lfw-pairs: {}  # This dataset only supplies generic people.

protocols:
  one-photo:  # The leaderboard.
    generic_from: lfw-pairs
    generic_people: 1400  # The people with two photos or more, without the 158 of `lfw`.
    methods: [fusion, dlib, dlib-cnr, dlib-search, robust-cnr, robust-cnr-generic, cnr, crc, multiscale-crc, lbp,
              nn, d-ml-ann, pcanet, pcanet-generic, ltp, gradientfaces, two-step, improved-nn, lgc, ls-mpcrc,
              fuzzy-margin, autoencoder, jcr, kd-tree]
  own-generic-people:  # Generic people from the probes' own dataset, and so photographed as they are.
    generic_people: 10
    methods: [robust-cnr-generic, lgc, autoencoder, jcr]
  covered:
    occlusion: {kind: [scarf, sunglasses, block], fraction: 0.4}
    methods: &three [fusion, dlib, robust-cnr]
  covered-photos:  # The detector must find the occluded face too.
    occlusion: {kind: [scarf, sunglasses, block], fraction: [0, 0.4], before_detection: true}
    methods: [fusion, dlib, dlib-cnr, robust-cnr]
  with-deep:
    methods: *three
  ten-galleries:
    gallery: random
    repeats: 10
    methods: [dlib, robust-cnr, robust-no-shared-light, cnr]
  without-deep:
    methods: [robust-cnr, cnr, crc, lbp, nn, d-ml-ann]
  occluded:  # The ablation, with and without the lower 40% of each probe occluded.
    occlusion: {kind: scarf, fraction: [0, 0.4]}
    methods: &parts [robust-cnr, cnr, robust-plain-gradients, robust-coarse-only, robust-fine-only,
                     robust-no-alignment, robust-no-mirror, robust-no-coding, robust-locality,
                     robust-equal-weights, robust-no-shared-light]
  ablation:
    methods: *parts
  with-strangers:
    strangers: 0.4
    methods: [fusion, dlib, dlib-cnr, robust-cnr, cnr]
  speed:
    timed: true
    methods: [fusion, dlib, robust-cnr, cnr, crc, lbp, nn]

inputs:
  pixels: {size: 64}
  small-pixels: {kind: pixels, size: 32}
  whole-face: {kind: patches, grid: 1, symmetric: false, blends: 0}
  dlib: {optional: true}

methods:
  # fewface's own methods, each at its default setting and without a grid.
  fusion: {joins: [dlib, robust-cnr], generic: false}
  robust-cnr: {estimator: fewface.RobustCNRClassifier, generic: false}
  robust-cnr-generic: {estimator: fewface.RobustCNRClassifier}

  dlib: {estimator: fewface.CosineClassifier, input: dlib}
  dlib-cnr:
    estimator: fewface.CNRClassifier
    input: dlib
    grid: {ridge: [0.01, 0.1, 1], locality: [0.1, 1, 10]}
  dlib-search:
    estimator: fewface.DMLANNClassifier
    input: dlib
    params: {metric: cosine, n_clusters: 1, max_iter: 20}

  # The two papers' methods and baselines.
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

  # The strongest rivals without pretrained weights, with 16 settings each, as CNR has.
  pcanet:
    estimator: fewface.PCANetClassifier
    generic: false
    grid:
      input.size: [48, 64]
      block: [[8, 6], [12, 12], [16, 16], [24, 24]]
      n_components: [null, 1000]
  pcanet-generic: {estimator: fewface.PCANetClassifier, params: {block: [16, 16], n_components: 1000}}
  ltp:
    estimator: fewface.LTPClassifier
    grid: {input.size: [32, 48, 64, 96], threshold: [0.1, 0.2], reach: [3, 6]}
  gradientfaces:
    estimator: fewface.GradientfacesClassifier
    grid: {input.size: [32, 48, 64, 96], sigma: [0.4, 0.55, 0.75, 1.5]}

  # The papers' related work.
  two-step:
    estimator: fewface.TwoStepClassifier
    input: small-pixels
    grid: {ridge: [0.01, 0.1], keep: [0.1, 0.25, 0.5, 0.75], original_weight: [0.6, 0.85]}
  improved-nn:
    estimator: fewface.ImprovedNNClassifier
    grid: {input.size: [32, 64], ridge: [0.001, 0.01, 0.1, 1]}
  lgc:
    estimator: fewface.LGCClassifier
    input: small-pixels
    params: {sparsity: 0.03}
    grid: {n_variations: [4, 12]}
  ls-mpcrc:
    estimator: fewface.MultiPhaseCRCClassifier
    grid:
      - {input.size: [48, 64], ridge: [0.001, 0.01, 0.1], n_phases: 1}
      - {input.size: 48, ridge: [0.001, 0.01], n_phases: 2}
  fuzzy-margin:
    estimator: fewface.FuzzyMarginClassifier
    input: small-pixels
    grid: {n_components: [20, 40, 80, 160], compactness: [1, 10], n_neighbors: [3, 10]}
  autoencoder:
    estimator: fewface.AutoencoderClassifier
    input: small-pixels
    grid: {equalize: [true, false], layers: [[1024], [1024, 1024]]}
  jcr:
    estimator: fewface.JointCRClassifier
    grid: {variation_ridge: [0.005, 0.1], agreement: [0.005, 0.5]}
  kd-tree:
    estimator: fewface.KDTreeClassifier
    input: hog
    grid: {input.cell: [10, 16], n_candidates: [1, 10]}

  # The ablation. Each variant changes one part of robust CNR.
  robust-plain-gradients: {variant_of: robust-cnr, params: {light_invariant: false}}
  robust-coarse-only: {variant_of: robust-cnr, params: {scales: coarse}}
  robust-fine-only: {variant_of: robust-cnr, params: {scales: fine}}
  robust-no-alignment: {variant_of: robust-cnr, params: {max_shift: 0}}
  robust-no-mirror: {variant_of: robust-cnr, params: {mirror: false}}
  robust-no-coding: {variant_of: robust-cnr, params: {coding: false}}
  robust-locality: {variant_of: robust-cnr, params: {locality: 0.3}}
  robust-equal-weights: {variant_of: robust-cnr, params: {reliability: false}}
  robust-no-shared-light: {variant_of: robust-cnr, params: {shared_light: 0}}
