"""Finding faces and eyes with OpenCV's Haar cascades."""
