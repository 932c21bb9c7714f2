"""The parts of the Haar detector."""
