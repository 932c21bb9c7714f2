"""Each paper's tables and claims, as report sections."""
