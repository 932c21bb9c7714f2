"""The recognizer that galleries and evaluations share: preprocessing, scoring and calibration."""
