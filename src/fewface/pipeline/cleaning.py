"""Removing cached work that no params file refers to."""

import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fewface.config.params import ParamsFile
from fewface.errors import InputError
from fewface.experiment.project import PACKAGE
from fewface.pipeline.plan import Plan, make_plan
from fewface.pipeline.project import Project
from fewface.pipeline.specs import Crop, Features, Fetch
from fewface.pipeline.store import KEY_PATTERN, Store

STEPS = [path.stem for path in (PACKAGE / "pipeline" / "steps").glob("*.py")]
AREAS = [*STEPS, "results", "jobs", "logs", "tmp", "photos", "checks"]  # not `sources`, which holds downloads


def params_files(project: Project) -> list[Path]:
    """The files that have been run here and still exist, and ./params.yaml."""
    known = [Path("params.yaml"), *project.store.remembered_params()]
    return list({path.resolve(): path for path in known if path.is_file()}.values())


def unused(project: Project, files: list[Path]) -> list[Path]:
    """What the cache holds beyond the needs of these files. Raises `InputError` if one cannot be planned."""
    plans = []
    for path in files:
        try:
            plans.append(make_plan(ParamsFile(path), project, download=False))
        except InputError as error:
            raise InputError(
                f"Nothing was removed, since it is unclear what {path} needs.\n{error}"
            ) from None
    return list(_unused(project.store, plans))


def _unused(store: Store, plans: list[Plan]) -> Iterator[Path]:
    jobs = [job for plan in plans for job in plan.jobs.values()]
    keys = {job.key for job in jobs} | {
        key for plan in plans for keys in plan.results.values() for key in keys
    }
    caches = {store.root / job.spec.cache for job in jobs if isinstance(job.spec, Crop | Features)}
    for area in AREAS:
        for path in sorted((store.root / area).glob("*")):
            ours = re.match(rf"\.?({KEY_PATTERN})(\.|$)", path.name)
            if ours and path not in caches and (ours[1] not in keys or path.suffix == ".tmp"):
                yield path
    listings = (job.spec.listing for job in jobs if isinstance(job.spec, Fetch))
    photos = {record.sha256 for listing in listings for record in listing.records}
    for cache in caches:
        yield from (
            path for path in cache.rglob("*") if path.is_file() and path.name.partition(".")[0] not in photos
        )


def size_of(path: Path) -> int:
    return sum(file.lstat().st_size for file in [path, *path.rglob("*")] if not file.is_dir())


def delete(path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
