# The methods of `fewface evaluate` for a dataset of embeddings.
# It copies this file from `inputs` on, and writes the rest to suit the dataset.
datasets: [vectors]

inputs:
  vectors: {}  # the dataset's own vectors, unchanged

# If methods are equally accurate, the one listed first ranks higher.
methods:
  cosine: {estimator: fewface.CosineClassifier, input: vectors}
  cnr:
    transformers:
      unit: {estimator: sklearn.preprocessing.Normalizer}  # CNR's penalties suit vectors of unit length
    estimator: fewface.CNRClassifier
    input: vectors
    grid:
      ridge: [0.01, 0.1, 1]  # λ
      locality: [0, 0.1, 1]  # σ
