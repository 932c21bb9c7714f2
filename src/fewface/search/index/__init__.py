"""`ChiSquareIndex`: exact or approximate search in large galleries, without a distance matrix."""
