"""Robust CNR: CNR on aligned patches of gradient maps, which tolerates harsh light and occlusion.

The steps are numbered as in "How it works" of docs/robust.md:

    `features`            Step 1, the gradient maps, and the shading that step 4 compares.
    `patch_matching`      Steps 2 and 3: finding each patch of a probe, and weighting its matches.
    `scorer`              The order of all steps, and steps 4 to 7: shared light, shortlist, code and score.
    `kernels`             The compiled loops of the last two modules.
    `global_descriptors`  The search of whole faces with which the candidate search of a large gallery begins.
    `learned_metric`      A similarity of whole faces that is learned from generic people.
    `classifier`          The scikit-learn estimator, which builds the scorer.

The constants that shape the scores belong to the method's design, which was chosen on the development half of
ORL, Extended Yale B, faces96 and LFW ("How it was developed", on the same page).
"""
