"""D-ML-ANN, the maximum-likelihood search of Aghazadeh and Amirmazlaghani, and its forerunner DEM.

The paper is *A Distributed Approximate Nearest Neighbor Method for Real-Time Face Recognition*. The numbers
of equations and steps in this package are the paper's. ``docs/dmlann-paper.md`` lists where it is ambiguous,
and which reading is used.

=======================  ==========================  ===================================================
in the paper             in the code                 meaning
=======================  ==========================  ===================================================
X, the input image       a row of `probes`           The probe. It is x in docstrings.
X_r, a reference image   ``gallery[r]``              A gallery image.
ρ(X, X_r)                `rho`                       Their distance (eq. 2).
ρ₀                       `threshold`                 The search stops at a smaller distance (eq. 1).
P                        `P`                         The distances between all gallery images.
K                        `n_clusters`                The number of clusters (eq. 7).
centroid_i               ``seeds[i]``                The first image to check in a cluster (eq. 8).
queue_i                  `checked`, `queue_sizes`    The images that have been compared with the probe.
weight_i                 ``weights[i]``              How many images a cluster checks next (eq. 11).
Σ φ_μ(r_i) − ln p_μ      ``cost[mu]``                It is least for the most likely image μ (eq. 12).
=======================  ==========================  ===================================================

`classifier` has the preliminary step of Algorithm 1 (step 1), and `kernels` has the search (steps 2 to 9).
"""
