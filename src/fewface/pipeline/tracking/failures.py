"""Turning whatever MLflow raises into a message that gives the cause, and what the user can do about it."""

import errno
import re
from collections.abc import Iterator

from fewface.errors import InputError

_MAX_ERROR_LENGTH = 160  # The characters of MLflow's own error that are shown.
START_AFRESH = "move it away, and the next run starts a new one with that run's results"


class TrackingError(InputError):
    """MLflow could not be brought up to date. The message gives the cause and some advice."""


def explain(error: BaseException, store: str) -> TrackingError:
    """Return the error to raise for a failure of the store that the words in `store` name."""
    chain = list(_causes(error))
    cause = next((link.orig for link in chain if hasattr(link, "orig")), error)  # The database's own error.
    detail = without_passwords(str(cause)).partition("\n")[0][:_MAX_ERROR_LENGTH]
    problem, advice = _diagnose([*chain, cause])
    return TrackingError(f"{store} {problem} ({type(cause).__name__}: {detail}). {advice}")


def without_passwords(text: str) -> str:
    """Remove the user name, the password and the query from any URL in a text.

    >>> without_passwords("http://me:p@ss@host/a and postgresql://host/db?password=x")
    'http://host/a and postgresql://host/db'
    """
    return re.sub(r"(://[^\s?]*)\?\S*", r"\1", re.sub(r"://(?!/)\S*@", "://", text))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, then the one that led to it, and so on."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _diagnose(chain: list[BaseException]) -> tuple[str, str]:
    """Return what is wrong with a store, and the advice. Only a passing fault is cured by trying again."""
    signs = {kind.__name__ for error in chain for kind in type(error).__mro__}
    for error in chain:
        signs.add("_".join(getattr(error, "sqlite_errorname", "").split("_")[:2]))  # Without its subtype.
        signs.add(errno.errorcode.get(getattr(error, "errno", None) or 0, ""))
        signs.add(str(getattr(error, "error_code", "")))
        signs.update(
            f"HTTP {code}" for code in re.findall(r"(?:error code|too many) (\d{3})\b", str(error)[:1000])
        )
    if signs & {"SQLITE_NOTADB", "SQLITE_CORRUPT"}:
        return "is damaged, or is not a database", f"Restore it from a backup, or {START_AFRESH}."
    if signs & {"SQLITE_FULL", "ENOSPC", "EDQUOT"}:
        return "is on a full disk", "Free some space, and run the command again."
    if signs & {"SQLITE_BUSY", "SQLITE_LOCKED"}:
        return "is locked by another program", "Run the command again when that has finished."
    if signs & {"SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "EACCES", "EPERM", "EROFS"}:
        return "cannot be written", (
            "Get permission to write to the database, its folder and its artifacts, "
            "or set MLFLOW_TRACKING_URI to another store."
        )
    if signs & {"PERMISSION_DENIED", "UNAUTHENTICATED", "HTTP 401", "HTTP 403"}:
        return "refused permission", (
            "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN, "
            "or ask its administrator for access."
        )
    if "SSLError" in signs:
        return "gave no trusted connection", (
            "Check the address in MLFLOW_TRACKING_URI, and the certificate in "
            "MLFLOW_TRACKING_SERVER_CERT_PATH."
        )
    if signs & {"ConnectionError", "Timeout", "TimeoutError", "HTTP 502", "HTTP 503", "HTTP 504"}:
        return "cannot be reached", (
            "Check the address in MLFLOW_TRACKING_URI, and run the command again when the server is up."
        )
    return "failed", "Fix that, or choose another store by setting or unsetting MLFLOW_TRACKING_URI."
