# The methods of `fewface evaluate` for a dataset of embeddings. It replaces all that stands above `inputs`.
datasets: [vectors]

inputs:
  vectors: {}  # the dataset's own rows, unchanged

# Of equally accurate methods, the earlier one ranks first.
methods:
  cosine: {estimator: fewface.CosineClassifier, input: vectors}
  cnr:
    transformers:
      unit: {estimator: sklearn.preprocessing.Normalizer}  # CNR's penalties suit rows of unit length
    estimator: fewface.CNRClassifier
    input: vectors
    grid:
      ridge: [0.01, 0.1, 1]  # λ
      locality: [0, 0.1, 1]  # σ
