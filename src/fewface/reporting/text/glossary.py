"""What the built-in methods, the inputs and a report's terms mean, for a reader who has only the page."""

ESTIMATORS = {
    "AutoencoderClassifier": (
        "Stacked supervised autoencoders, trained on other people to turn a varied face into the neutral "
        "one, with sparse representation on their codes"
    ),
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
    "FusionClassifier": (
        "Fusion, which believes the first of several methods where it is sure, and else whichever sees "
        "someone stand out"
    ),
    "FuzzyMarginClassifier": (
        "Fuzzy maximum margin embedding, or nearest neighbour after a projection that parts near photos of "
        "different people"
    ),
    "GradientfacesClassifier": "Gradientfaces, or nearest neighbour by each pixel's gradient direction",
    "ImprovedNNClassifier": (
        "Improved nearest neighbour, which rebuilds the probe from the whole gallery and names the photo "
        "whose share is nearest to it"
    ),
    "JointCRClassifier": (
        "Joint collaborative representation (JCR), which rebuilds all regions together from the gallery and "
        "other people's variations, here on principal-component filters"
    ),
    "KDTreeClassifier": "Nearest neighbour by χ² among the candidates that a kd-tree finds",
    "LBPClassifier": "Nearest neighbour among histograms of local binary patterns (LBP)",
    "LGCClassifier": (
        "Learn, generate, classify (LGC): sparse representation on a gallery that is extended with "
        "variations learned from other people"
    ),
    "LTPClassifier": "Nearest neighbour by local ternary patterns (LTP), after Tan-Triggs light correction",
    "ModularLRCClassifier": (
        "Modular linear regression (LRC), which fits each block of the probe to each person and trusts the "
        "best block"
    ),
    "MultiPhaseCRCClassifier": (
        "Local-structure multi-phase collaborative representation (LS-MPCRC), in which blocks vote and "
        "unlikely people are dropped in phases"
    ),
    "MultiScaleCRCClassifier": (
        "Multi-scale collaborative representation (CRC), which rebuilds patches of several sizes from the "
        "whole gallery"
    ),
    "NearestSubspaceClassifier": "Nearest subspace (NS), which fits the probe to each person's photos",
    "PatchCNRClassifier": "CNR on the patches of a gallery that is extended with mirrored and blended faces",
    "PCANetClassifier": "PCANet, or nearest neighbour after two stages of principal-component filters",
    "RobustCNRClassifier": (
        "Robust CNR, which aligns patches of light-invariant gradients and trusts those that move together"
    ),
    "SRCClassifier": "Sparse representation (SRC), which rebuilds the probe from few gallery photos",
    "TwoDPCAClassifier": "Nearest neighbour after two-dimensional principal component analysis (2DPCA)",
    "TwoStepClassifier": (
        "Two-step representation, which rebuilds the probe from everyone and then from the nearest people, "
        "on original and on mirrored faces"
    ),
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
    "sface": "the embeddings of the SFace network",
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

PAIR_BASICS = (
    "Verification asks whether the two photos of a pair show one person (a genuine pair) or two (an impostor "
    "pair), and accepts it if its score reaches a threshold. A false match, or false accept, is an impostor "
    "pair accepted, and a false non-match is a genuine pair refused. Accuracy on pairs is the mean of the "
    "two kinds' shares decided rightly, at a threshold set on other folds. A lead is more than chance if its "
    "p, from a paired test corrected for all pairs of methods, is under 0.05."
)

COLUMNS = {
    "EER %": "the equal error rate, where false matches and false non-matches are equally common.",
    "AUC %": "the area under the ROC curve: how often a genuine pair outscores an impostor pair.",
    "± over folds": "the standard error of the folds' accuracies, as LFW's protocol reports it.",
    "rank-1 %": "the share of known people's probes whose best match is the right person.",
    "ms a pair": "milliseconds on one thread for the probe's features and its score, without enrolment.",
    "false matches %": "the share of the group's impostor pairs that are accepted (FMR).",
    "false non-matches %": "the share of its genuine pairs that are refused or lack a face (FNMR).",
    "no face %": "the share of its photos in which no face was found.",
    "95% interval": "where the accuracy would probably lie with other people of the same kind.",
    "p against first": "the corrected p of the gap to the first row. Under 0.05 it is more than chance.",
    "strangers named %": "the share of strangers' probes that wrongly got a name.",
    "deployed TPIR %": (
        "the true-positive identification rate of a real gallery: the share of enrolled people's probes that "
        "it identifies correctly at its own threshold."
    ),
    "deployed FPIR %": "its false-positive identification rate: the share of strangers' probes accepted.",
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
