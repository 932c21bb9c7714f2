"""The check that another package has not replaced the OpenCV that fewface needs."""

import cv2

from fewface.errors import InputError


def require_opencv_4() -> None:
    """Raise `InputError` under OpenCV 5, which has neither Haar cascades nor HOG."""
    if int(cv2.__version__.partition(".")[0]) > 4:
        raise InputError(
            f"fewface needs OpenCV 4, and another package has installed OpenCV {cv2.__version__} over it. "
            "Run `pip uninstall opencv-python opencv-contrib-python opencv-contrib-python-headless`, "
            'and then `pip install --force-reinstall "opencv-python-headless<5"`.'
        )
