"""The built-in face detectors. A module's name is its detector's, and its function `load` creates it."""
