"""Creating a project's MLflow database, and checking or migrating the schema of one that exists."""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

import mlflow
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.store import db_migrations
from mlflow.store.db.utils import _initialize_tables
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from fewface.pipeline.cache.store import digest
from fewface.pipeline.tracking.failures import START_AFRESH, TrackingError
from fewface.pipeline.tracking.location import ARTIFACTS, DATABASE, PROXIED_ARTIFACTS, StoreLocation


def prepare_database(location: StoreLocation, scratch: Path) -> None:
    """Make sure that MLflow can open a store's database, and will not migrate it unasked.

    Only the project's own database is created or migrated here. `scratch` is a folder for temporary files.
    """
    if location.is_own and not (DATABASE.exists() and DATABASE.stat().st_size):
        _create(scratch)
    elif location.is_database and (revision := _outdated_revision(location)):
        if not location.is_own:
            raise TrackingError(
                f"{location} has the schema of an older MLflow than {mlflow.__version__}, and others may "
                "still need that. Back it up and run `mlflow db upgrade` on it, or install the older MLflow."
            )
        _migrate(revision)


def make_artifact_uris_relative() -> None:
    """Point the project's experiments and runs at ``mlartifacts/`` by a relative path.

    MLflow resolves such a path in the current folder, both in Python and in `mlflow ui`, so the project may
    move. Its API makes any relative path absolute and cannot change a run's, so this uses SQL. The runs of
    experiments that other programs created are left alone.
    """
    names = {"old": PROXIED_ARTIFACTS, "new": ARTIFACTS.name}
    with closing(sqlite3.connect(DATABASE, timeout=20)) as connection, connection:
        connection.execute(
            """update runs set artifact_uri = :new || '/' || ltrim(substr(artifact_uri, length(:old)), '/')
               where artifact_uri like :old || '%' and experiment_id in
                   (select experiment_id from experiments where artifact_location = :old)""",
            names,
        )
        connection.execute(
            "update experiments set artifact_location = :new where artifact_location = :old", names
        )


def _outdated_revision(location: StoreLocation) -> str | None:
    """Return the revision of a database's schema if it is older than MLflow's. Refuse one that is newer."""
    if location.file:
        location.file.parent.mkdir(parents=True, exist_ok=True)
    with sqlalchemy.create_engine(location.uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        if revision is None:  # The database is empty, or dates from before MLflow numbered its schemas.
            return "base" if sqlalchemy.inspect(connection).has_table("runs") else None
    scripts = ScriptDirectory(db_migrations.__path__[0])
    if revision not in {script.revision for script in scripts.walk_revisions()}:
        alternative = START_AFRESH if location.is_own else "set MLFLOW_TRACKING_URI to another store"
        raise TrackingError(
            f"{location} has the schema of a newer MLflow than {mlflow.__version__}, and was left as it is. "
            f"Upgrade MLflow, or {alternative}."
        )
    return None if revision == scripts.get_current_head() else revision


def _create(scratch: Path) -> None:
    """Create the database in `scratch` and then move it here, since a half-created one never opens again."""
    with tempfile.TemporaryDirectory(prefix=f"{digest(DATABASE.name)}.", dir=scratch) as folder:
        new_database = scratch / Path(folder).name / DATABASE.name
        _upgrade_schema(new_database)
        # This adds MLflow's default experiment, in which a user's own scripts log.
        SqlAlchemyStore(f"sqlite:///{new_database}", PROXIED_ARTIFACTS).engine.dispose()
        with closing(sqlite3.connect(new_database)) as connection, connection:
            connection.execute("update experiments set artifact_location = ?", [f"{ARTIFACTS}/0"])
        for journal in Path().glob(f"{DATABASE}-*"):  # A deleted database may have left one behind.
            journal.unlink()
        # The cache may be on another disk, from which a move would not be atomic.
        staged = DATABASE.with_name(f"{DATABASE}.new")
        shutil.copyfile(new_database, staged)
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(DATABASE)


def _migrate(revision: str) -> None:
    """Keep a backup of the database, and migrate it. A copy is migrated, so a failure changes nothing."""
    backups = (DATABASE.with_name(f"{DATABASE}.backup-{number}") for number in count(1))
    backup = next(path for path in backups if not path.exists())
    staged = DATABASE.with_name(f"{DATABASE}.new")
    try:
        staged.unlink(missing_ok=True)
        _copy_database(DATABASE, staged)
        try:
            _upgrade_schema(staged)
        except Exception as error:  # A migration may raise anything.
            reason = str(error).partition("\n")[0]
            raise TrackingError(
                f"{DATABASE} has an older schema ({revision}), which MLflow {mlflow.__version__} failed to "
                f"migrate ({reason}). It was left as it is. Install the MLflow that wrote it, or "
                f"{START_AFRESH}."
            ) from error
        _copy_database(DATABASE, backup)
        shutil.copymode(DATABASE, backup)
        _copy_database(staged, DATABASE)
    finally:
        staged.unlink(missing_ok=True)
    print(
        f"{DATABASE} was migrated to the schema of MLflow {mlflow.__version__}, which an older MLflow "
        f"cannot open. The database as it was is in {backup}.",
        file=sys.stderr,
    )


def _copy_database(source: Path, target: Path) -> None:
    """Copy a database in one transaction, which is safe while another program has either of them open."""
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target)) as writer:
        reader.backup(writer)


def _upgrade_schema(temporary: Path) -> None:
    """Give a temporary database MLflow's current schema, without waiting for the disk after each step."""
    engine = sqlalchemy.create_engine(f"sqlite:///{temporary}", poolclass=sqlalchemy.StaticPool)
    try:
        with engine.connect() as connection:
            connection.exec_driver_sql("pragma synchronous = off")
            connection.exec_driver_sql("pragma journal_mode = memory")
        _initialize_tables(engine)
    finally:
        engine.dispose()
