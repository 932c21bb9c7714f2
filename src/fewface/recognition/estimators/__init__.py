"""Building, fitting and querying the scikit-learn estimators that a method consists of."""
