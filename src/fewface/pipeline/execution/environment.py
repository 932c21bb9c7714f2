"""Settings that keep the libraries off the network, out of the terminal, and quick to start."""

import atexit
import gc
import os

DEFAULTS = {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
_OBJECTS = 100_000  # new ones between collections. At Python's 700, imports take a fifth longer


def prepare_environment() -> None:
    """Apply the settings that the user has not made, to this process and its children."""
    gc.set_threshold(_OBJECTS)
    atexit.register(gc.freeze)  # the system frees the libraries' objects faster than a last collection does
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
