"""Deploying a method: enrolling people into a gallery file, and identifying new photos with it."""
