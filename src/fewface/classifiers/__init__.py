"""The scikit-learn classifiers: CNR, robust CNR, score fusion, and the methods that CNR is compared with."""
