"""Definitions of the built-in methods, inputs and report terms, for a reader who has only the page."""

ESTIMATORS = {
    "AutoencoderClassifier": (
        "Stacked supervised autoencoders, trained on people outside the gallery to map each photo of a "
        "person to their neutral one, followed by sparse representation of the codes"
    ),
    "BruteForceClassifier": "Exact nearest neighbour, which compares the probe with every gallery photo",
    "ChiSquareIndex": "Nearest neighbour by χ² distance, through an index made for large galleries",
    "ClusterTreeClassifier": "Approximate nearest neighbour, which descends a tree of K-means clusters",
    "CNRClassifier": (
        "Collaborative neighbour representation (CNR), which codes the probe as a combination of all gallery "
        "samples, favouring near ones, and picks the person whose samples reconstruct it best"
    ),
    "CosineClassifier": "Nearest neighbour by cosine similarity",
    "DEMClassifier": (
        "Directed enumeration (DEM), an approximate nearest-neighbour search that continues from the nearest "
        "gallery photo found so far"
    ),
    "DMLANNClassifier": (
        "D-ML-ANN, an approximate nearest-neighbour search that divides the gallery into K clusters, and in "
        "each iteration checks the photo of each cluster that is most likely to match"
    ),
    "EigenfacesClassifier": "Eigenfaces: nearest neighbour on the gallery's principal components",
    "ExtendedCNRClassifier": (
        "Collaborative neighbour representation (CNR) that also codes the probe with the variations between "
        "photos of people outside the gallery"
    ),
    "FusionClassifier": (
        "A fusion of several methods' scores, which follows the first method where it is confident, and "
        "otherwise any method that scores one person far above the rest"
    ),
    "FuzzyMarginClassifier": (
        "Fuzzy maximum margin embedding: nearest neighbour after a projection that separates similar photos "
        "of different people"
    ),
    "GradientfacesClassifier": "Gradientfaces: nearest neighbour by each pixel's gradient direction",
    "ImprovedNNClassifier": (
        "Improved nearest neighbour, which codes the probe as a combination of all gallery photos, and picks "
        "the photo whose weighted contribution is nearest to the probe"
    ),
    "JointCRClassifier": (
        "Joint collaborative representation (JCR), which codes all regions of the probe jointly with the "
        "gallery and the variations of people outside it, here on principal-component filter responses"
    ),
    "KDTreeClassifier": "Nearest neighbour by χ² distance among the candidates that a kd-tree finds",
    "LBPClassifier": "Nearest neighbour on histograms of local binary patterns (LBP)",
    "LGCClassifier": (
        "Learn, generate, classify (LGC): sparse representation on a gallery that is extended with "
        "variations learnt from people outside it"
    ),
    "LTPClassifier": (
        "Nearest neighbour on local ternary patterns (LTP), after Tan-Triggs illumination normalization"
    ),
    "ModularLRCClassifier": (
        "Modular linear regression classification (LRC), which regresses each block of the probe on each "
        "person's photos, and decides by the block with the smallest residual"
    ),
    "MultiPhaseCRCClassifier": (
        "Local-structure multi-phase collaborative representation (LS-MPCRC), in which blocks of the probe "
        "vote, and each phase drops unlikely people"
    ),
    "MultiScaleCRCClassifier": (
        "Multi-scale collaborative representation (CRC), which codes patches of several sizes as "
        "combinations of all gallery samples"
    ),
    "NearestSubspaceClassifier": (
        "Nearest subspace (NS), which regresses the probe on each person's photos, and picks the smallest "
        "residual"
    ),
    "PatchCNRClassifier": (
        "Collaborative neighbour representation (CNR) on the patches of a gallery that is extended with "
        "mirrored and blended faces"
    ),
    "PCANetClassifier": "PCANet: nearest neighbour after two stages of principal-component filters",
    "RobustCNRClassifier": (
        "Robust collaborative neighbour representation (CNR), which aligns patches of illumination-invariant "
        "gradients, and relies on the patches that shift together"
    ),
    "SRCClassifier": (
        "Sparse representation classification (SRC), which codes the probe as a combination of few gallery "
        "samples"
    ),
    "TwoDPCAClassifier": "Nearest neighbour after two-dimensional principal component analysis (2DPCA)",
    "TwoStepClassifier": (
        "Two-step representation, which codes the probe with all gallery samples and then with those of the "
        "nearest people, on original and on mirrored faces"
    ),
    "VirtualFacesClassifier": (
        "Two-dimensional principal component analysis (2DPCA) on a gallery that is extended with mirrored "
        "and blended faces"
    ),
}
# `CNRClassifier` with `locality=0` is this older method.
CRC = (
    "Collaborative representation (CRC), which codes the probe as a combination of all gallery samples, and "
    "picks the person whose samples reconstruct it best"
)
# `DMLANNClassifier` with one cluster and a random start is this older method.
ML_ANN = (
    "ML-ANN, an approximate nearest-neighbour search that starts at a random gallery photo, and in each "
    "iteration checks the photo that is most likely to match"
)

INPUTS = {
    "dlib": "the embeddings of dlib's face network",
    "hog": "histograms of oriented gradients (HOG)",
    "onnx": "the embeddings of an ONNX network",
    "pixels": "grey pixels",
    "sface": "the embeddings of the SFace network",
    "vectors": "the dataset's own vectors",
}

PARAMETERS = {
    "ridge": "λ (ridge) is the penalty on all coefficients of the probe's code.",
    "locality": "σ (locality) is the penalty on the coefficients of gallery samples far from the probe.",
    "n_clusters": "K (n_clusters) is the number of clusters into which a search divides the gallery.",
    "threshold": (
        "ρ₀ (threshold) is the distance below which a search stops; 'calibrated' means that it is set from "
        "the gallery."
    ),
    "max_iter": "max_iter is a search's iteration limit.",
}

# These three paragraphs stand under the finding, each if the study has such cases.
IDENTIFICATION_TERMS = (
    "The gallery holds the photos of the enrolled people, and a probe is another photo that is to be "
    "identified. Accuracy is the share of probes identified correctly (rank-1), and points are percentage "
    "points. A setting is one combination of a method's hyperparameter values. Results are cross-validated: "
    "the people are divided into folds, and each fold's probes are scored at the setting that did best on "
    "the other folds. A lead is statistically significant if its p-value is under 0.05, in a paired test by "
    "person that is corrected for comparing all pairs of methods."
)
OPEN_SET_TERMS = (
    "A stranger is a person who is not in the gallery. With strangers, a probe is accepted if its best score "
    "exceeds a threshold, and otherwise rejected. The true-positive identification rate (TPIR) is the share "
    "of enrolled people's probes that are accepted and identified correctly. The false-positive "
    "identification rate (FPIR) is the share of strangers' probes that are accepted. A deployed rate is that "
    "of a real gallery, which sets its threshold without seeing any stranger. Closed-set accuracy is the "
    "accuracy when no probe is rejected."
)
VERIFICATION_TERMS = (
    "Verification asks whether the two photos of a pair show one person (a genuine pair) or two (an impostor "
    "pair), and accepts the pair if its score reaches a threshold. A false match, or false accept, is an "
    "accepted impostor pair, and a false non-match is a rejected genuine pair. Accuracy on pairs is the mean "
    "of the shares of genuine pairs accepted and of impostor pairs rejected. The threshold, and the setting "
    "of a method's hyperparameters, are cross-validated. A lead, in percentage points, is statistically "
    "significant if its p-value is under 0.05, in a paired test that is corrected for comparing all pairs of "
    "methods."
)

# The definition of a column stands under the first table that has a column with this heading.
COLUMNS = {
    "EER %": "the equal error rate, at which the false-match and false-non-match rates are equal.",
    "AUC %": "the area under the ROC curve: how often a genuine pair outscores an impostor pair.",
    "± over folds": "the standard error of the folds' accuracies, as LFW's protocol reports it.",
    "rank-1 %": "the share of enrolled people's probes whose best match is the right person.",
    "ms per pair": (
        "milliseconds on one thread to extract the second photo's features and score it, without enrolling "
        "the first."
    ),
    "false matches %": "the false-match rate (FMR): the share of the group's impostor pairs accepted.",
    "false non-matches %": (
        "the false-non-match rate (FNMR): the share of the group's genuine pairs that are rejected, or in "
        "which no face was found."
    ),
    "no face %": "the share of the group's photos in which no face was found.",
    "95% interval": "the confidence interval of the result before it, for other people of the same kind.",
    "p-value against first": (
        "the corrected p-value of the difference from the first-ranked method. Under 0.05, the difference is "
        "statistically significant."
    ),
    "measured FPIR %": "the share of strangers' probes that were accepted. It can differ from the target.",
    "deployed TPIR %": (
        "the true-positive identification rate of a real gallery: the share of enrolled people's probes that "
        "it identifies correctly at its own threshold."
    ),
    "deployed FPIR %": (
        "the false-positive identification rate of a real gallery: the share of strangers' probes that it "
        "accepts at its own threshold."
    ),
    "closed-set accuracy %": "the share of enrolled people's probes whose best match is the right person.",
    "distances per probe": "the mean number of distances to gallery photos that a search computes.",
    "ms per probe": "the mean time for one probe, in milliseconds on one thread.",
    "best on the test set %": (
        "the result of the setting that did best on the reported probes themselves. It is biased upwards, so "
        "do not quote it."
    ),
    "selected by cross-validation": (
        "the settings behind the cross-validated result. Each fold is scored at the setting that did best on "
        "the other folds."
    ),
    "synthetic occluder": (
        "the object drawn over each probe. A percentage is the share of the face that it hides. One that is "
        "marked on-photo is drawn before the face is detected, and any other on the aligned face."
    ),
    "variant": "a method that differs from its base method in one respect, to show that change's effect.",
}
