"""The built-in face detectors. Each module has a function `load`, and is named as users name it."""
