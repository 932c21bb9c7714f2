"""D-ML-ANN, the maximum-likelihood search of Aghazadeh and Amirmazlaghani, and its forerunner DEM."""
