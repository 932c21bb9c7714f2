# Iqbal et al. (2018): Tables 1 to 3, with more baselines, an ablation and synthetic occlusion.
# The report finds the paper's datasets, protocols and methods by the names used here.
report:
  title: CNR, reproduced
  paper: cnr

datasets:
  orl:
    eye_level: 0.45  # Where synthetic sunglasses go, as a share of the image's height from the top.
    protocols: [neutral, random-photo, occluded]
  yaleb:
    eye_level: 0.22
    protocols: [neutral, more-photos, generic-set, occluded]
  ar:
    optional: true  # AR needs a licence, so it is never downloaded.
    protocols: first-day

protocols:
  neutral:  # The gallery has ORL's first image, or Yale B's frontally lit one.
    gallery: first
    timed: true
    methods: [cnr, crc, ns, 2dpca, virtual-faces, modular-lrc, src, multiscale-crc, eigenfaces, lbp,
              cnr-no-locality, cnr-no-symmetric, cnr-no-blends, cnr-no-virtual, cnr-no-patches, cnr-4x4,
              cnr-sum, cnr-vote, cnr-best-patch, cnr-algorithm-1]
  first-day:  # AR's 13 photos of the first day, with the neutral one as the gallery.
    gallery: first
    only: day-1
    timed: true
    methods: [cnr, crc, ns, 2dpca, virtual-faces, cnr-no-patches, crc-patches, ns-patches]
  random-photo:
    gallery: random
    repeats: 10
    methods: &baselines [cnr, crc, ns, 2dpca, virtual-faces, modular-lrc, src, multiscale-crc, eigenfaces, lbp]
  more-photos:
    gallery: first+random
    gallery_size: [2, 3, 4, 5]
    repeats: 3
    methods: *baselines
  generic-set:  # Eight generic people show how faces vary, and are neither enrolled nor probes.
    gallery: first
    generic_people: 8
    repeats: 3
    methods: [cnr, extended-cnr]
  occluded:
    gallery: first
    occlusion:
      kind: [sunglasses, scarf, block]
      fraction: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
    methods: [cnr, cnr-no-patches, crc, src, modular-lrc, lbp]

inputs:
  pixels: {size: 32}
  larger-pixels: {kind: pixels, size: 64}
  patches: {size: 32, grid: 2}
  no-symmetric: {kind: patches, symmetric: false}
  no-blends: {kind: patches, blends: 0}
  no-virtual: {kind: patches, symmetric: false, blends: 0}
  no-patches: {kind: patches, grid: 1}
  patches-4x4: {kind: patches, grid: 4}
  z-scores: {kind: patches, normalize: zscore}
  whole-face: {kind: patches, grid: 1, symmetric: false, blends: 0}

methods:
  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    params: {class_score: plain, fusion: inverse-sum}
    grid:
      ridge: [0.001, 0.01, 0.1, 1]  # λ. The paper's values end at 0.1.
      locality: [0.001, 0.01, 0.1, 1]  # σ. The paper's values end at 0.1.

  # The paper's baselines.
  crc:
    estimator: fewface.CNRClassifier
    input: whole-face
    params: {locality: 0}
    grid:
      ridge: [0.001, 0.01, 0.1, 1]
      class_score: [plain, regularized]
  crc-patches: {variant_of: crc, input: no-virtual}
  ns: {estimator: fewface.NearestSubspaceClassifier}
  ns-patches: {variant_of: ns, params: {grid: [2, 2]}}
  2dpca:
    estimator: fewface.TwoDPCAClassifier
    grid: {n_components: [4, 8, 16, 32]}
  virtual-faces:
    estimator: fewface.VirtualFacesClassifier
    grid: {n_components: [4, 8, 16, 32]}

  # Methods from the paper's related work, and two classic ones.
  modular-lrc:
    estimator: fewface.ModularLRCClassifier
    grid: {grid: [[2, 2], [4, 2]]}
  src:
    estimator: fewface.SRCClassifier
    grid: {sparsity: [0.001, 0.01]}
  multiscale-crc: {estimator: fewface.MultiScaleCRCClassifier}
  extended-cnr: {estimator: fewface.ExtendedCNRClassifier}
  eigenfaces:
    estimator: fewface.EigenfacesClassifier
    grid: {n_skipped: [0, 3]}
  lbp:
    estimator: fewface.LBPClassifier
    input: larger-pixels
    grid: {grid: [[4, 4], [7, 7]]}

  # The ablation. Each variant inherits CNR's grid of λ and σ.
  cnr-no-locality: {variant_of: cnr, params: {locality: 0}}
  cnr-no-symmetric: {variant_of: cnr, input: no-symmetric}
  cnr-no-blends: {variant_of: cnr, input: no-blends}
  cnr-no-virtual: {variant_of: cnr, input: no-virtual}
  cnr-no-patches: {variant_of: cnr, input: no-patches}
  cnr-4x4: {variant_of: cnr, input: patches-4x4}
  cnr-sum: {variant_of: cnr, params: {fusion: sum}}
  cnr-vote: {variant_of: cnr, params: {fusion: vote}}
  cnr-best-patch: {variant_of: cnr, params: {fusion: best}}
  cnr-algorithm-1:  # This takes the three options of the paper's Algorithm 1.
    variant_of: cnr
    input: z-scores
    params: {class_score: regularized, fusion: vote}
