"""Process settings that stop the libraries' telemetry and chatter, and make them quick to import."""

import atexit
import gc
import os

DEFAULT_VARIABLES = {
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
# The number of new objects between garbage collections. At Python's default of 700, imports take 20% longer.
_GC_THRESHOLD = 100_000


def prepare_environment() -> None:
    """Make garbage collection rare, and set the environment variables that the user has left unset."""
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)  # At exit, the system frees memory faster than a last collection does.
    for name, value in DEFAULT_VARIABLES.items():
        os.environ.setdefault(name, value)
