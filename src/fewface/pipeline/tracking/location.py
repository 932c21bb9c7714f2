"""Where MLflow's store is: in the project's own database, or wherever ``MLFLOW_TRACKING_URI`` says."""

import os
from dataclasses import dataclass
from pathlib import Path

from fewface.pipeline.tracking.failures import without_passwords

# These are where `mlflow ui` looks when it is given no options.
DATABASE = Path("mlflow.db")
ARTIFACTS = Path("mlartifacts")
# A server keeps the artifacts under this URI in its ``mlartifacts/``. Only HTTP clients can read them.
PROXIED_ARTIFACTS = "mlflow-artifacts:/"
_SQLITE = "sqlite:///"
_OWN_URI = f"{_SQLITE}{DATABASE}"


@dataclass(frozen=True)
class StoreLocation:
    """An MLflow store. Any but the project's own counts as shared with other projects."""

    uri: str

    @classmethod
    def of(cls, home: Path) -> "StoreLocation":
        """Return the store of the project in `home`. The URI of its own database is relative to `home`."""
        named = cls(os.environ.get("MLFLOW_TRACKING_URI") or _OWN_URI)
        is_own = named.file and named.file.resolve() == (home / DATABASE).resolve()
        return cls(_OWN_URI) if is_own else named

    @property
    def is_own(self) -> bool:
        return self.uri == _OWN_URI

    @property
    def is_database(self) -> bool:
        """Return whether MLflow opens a database itself, and not through a server."""
        return self.uri.partition(":")[0].partition("+")[0] in ("sqlite", "postgresql", "mysql", "mssql")

    @property
    def file(self) -> Path | None:
        """Return the file of an SQLite database, or None for any other store."""
        return (
            Path(self.uri.removeprefix(_SQLITE).partition("?")[0]) if self.uri.startswith(_SQLITE) else None
        )

    def __str__(self) -> str:
        return str(self.file or f"the tracking server at {without_passwords(self.uri)}")
