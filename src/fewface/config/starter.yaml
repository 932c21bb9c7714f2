# The default methods of `fewface evaluate` and `fewface enroll`.
# `fewface evaluate` copies this file from `inputs` on, and writes the rest to suit the dataset.
datasets: [photos]

inputs:
  pixels: {size: 64}
  small-pixels: {kind: pixels, size: 32}
  patches: {size: 32, grid: 2}
  whole-face: {kind: patches, size: 32, grid: 1, symmetric: false, blends: 0}
  hog: {size: 80, cell: 10}
  # A face model is used once it is set up, for example by `fewface models get sface`.
  # The first one that is set up also supplies the face detector.
  sface: {optional: true}
  dlib: {optional: true}
  onnx: {path: $FEWFACE_ONNX, optional: true}  # fewface finds its pixel scaling

# If methods are equally accurate, the one listed first ranks higher.
methods:
  sface: {estimator: fewface.CosineClassifier, input: sface}
  dlib: {estimator: fewface.CosineClassifier, input: dlib}
  onnx: {estimator: fewface.CosineClassifier, input: onnx}
  sface-fusion: {joins: [sface, robust-cnr]}
  dlib-fusion: {joins: [dlib, robust-cnr]}
  onnx-fusion: {joins: [onnx, robust-cnr]}
  robust-cnr: {estimator: fewface.RobustCNRClassifier, input: pixels}
  cnr:
    estimator: fewface.CNRClassifier
    input: patches
    grid:
      ridge: [0.001, 0.1]  # λ
      locality: [0.1, 1]  # σ
  crc:
    estimator: fewface.CNRClassifier
    input: whole-face
    params: {locality: 0, class_score: regularized}
    grid:
      ridge: [0.01, 0.1]
  lbp: {estimator: fewface.LBPClassifier, input: pixels}
  nn: {estimator: fewface.BruteForceClassifier, input: hog}
  eigenfaces: {estimator: fewface.EigenfacesClassifier, input: small-pixels}
