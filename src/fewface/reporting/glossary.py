"""What the built-in methods, the inputs and a report's terms mean, for a reader who has only the page."""

ESTIMATORS = {
    "BruteForceClassifier": "Exact nearest neighbour, which compares the probe with every gallery photo",
    "ChiSquareIndex": "Nearest neighbour by χ² distance, through an index made for large galleries",
    "ClusterTreeClassifier": "Approximate nearest neighbour, which descends a tree of K-means clusters",
    "CNRClassifier": (
        "Collaborative neighbour representation (CNR), which rebuilds the probe from the whole gallery, "
        "favouring near photos, and names the person who explains it best"
    ),
    "CosineClassifier": "Nearest neighbour by cosine similarity",
    "DEMClassifier": (
        "Directed enumeration (DEM), an approximate nearest-neighbour search that goes on from the nearest "
        "photo so far"
    ),
    "DMLANNClassifier": (
        "D-ML-ANN, an approximate nearest-neighbour search that checks the likeliest gallery photos of K "
        "clusters in turn"
    ),
    "EigenfacesClassifier": "Eigenfaces, or nearest neighbour among the gallery's principal components",
    "ExtendedCNRClassifier": "CNR that also borrows the variations of people outside the gallery",
    "LBPClassifier": "Nearest neighbour among histograms of local binary patterns (LBP)",
    "ModularLRCClassifier": (
        "Modular linear regression (LRC), which fits each block of the probe to each person and trusts the "
        "best block"
    ),
    "MultiScaleCRCClassifier": (
        "Multi-scale collaborative representation (CRC), which rebuilds patches of several sizes from the "
        "whole gallery"
    ),
    "NearestSubspaceClassifier": "Nearest subspace (NS), which fits the probe to each person's photos",
    "PatchCNRClassifier": "CNR on the patches of a gallery that is extended with mirrored and blended faces",
    "RobustCNRClassifier": (
        "Robust CNR, which aligns patches of light-invariant gradients and trusts those that move together"
    ),
    "SRCClassifier": "Sparse representation (SRC), which rebuilds the probe from few gallery photos",
    "TwoDPCAClassifier": "Nearest neighbour after two-dimensional principal component analysis (2DPCA)",
    "VirtualFacesClassifier": "2DPCA on a gallery that is extended with mirrored and blended faces",
}
CRC = (
    "Collaborative representation (CRC), which rebuilds the probe from the whole gallery and names the "
    "person who explains it best"
)
"""What `CNRClassifier` is without its locality."""

INPUTS = {
    "dlib": "the embeddings of dlib's face network",
    "hog": "histograms of oriented gradients (HOG)",
    "onnx": "the embeddings of an ONNX network",
    "pixels": "grey pixels",
    "vectors": "the dataset's own vectors",
}

PARAMETERS = {
    "ridge": "λ (ridge) shrinks all coefficients.",
    "locality": "σ (locality) shrinks those of gallery photos far from the probe.",
    "n_clusters": "K (n_clusters) is the number of clusters that a search starts from.",
    "threshold": "A search stops at a distance under ρ₀ (threshold); if calibrated, the gallery sets it.",
    "max_iter": "max_iter limits a search's iterations.",
}

BASICS = (
    "The gallery is the known photos, and a probe is another photo to be identified. Accuracy is the share "
    "of probes named rightly, and points are differences between such percentages. A lead is more than "
    "chance if its p, from a paired test by person corrected for all pairs of methods, is under 0.05."
)

COLUMNS = {
    "95% interval": "where the accuracy would probably lie with other people of the same kind.",
    "p against first": "the corrected p of the gap to the first row. Under 0.05 it is more than chance.",
    "strangers named %": "the share of strangers' probes that wrongly got a name.",
    "closed-set %": "the accuracy when nobody is turned away.",
    "distances a probe": "how many comparisons with gallery photos a search makes.",
    "ms a probe": "milliseconds on one thread.",
    "optimistic %": "the best of the settings tried, picked on the very probes scored. Do not quote it.",
    "chosen on other people": (
        "the people are dealt into folds, and each fold is scored at the setting that is best on the others. "
        "These settings give the accuracy."
    ),
    "synthetic occluder": "what is drawn over each probe, and how much of the face it covers.",
    "variant": "a method with one part changed or left out, to show what that part is worth.",
}
"""Each is shown under the first table that has the column."""
