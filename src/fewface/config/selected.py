"""`selected.yaml`: a params file with each method of a run pinned at its selected setting, best first."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruamel.yaml import YAML

from fewface.errors import InputError

if TYPE_CHECKING:
    from fewface.config.params import ParamsFile

SELECTED = "selected.yaml"
_HEADER = """\
# Each method at the setting that this run selected, best first. `fewface enroll --params` takes this file.
# Relative paths start from `folder`, on the last line, so change that if you move the file.
"""


def template_of(file: "ParamsFile") -> dict[str, Any]:
    """Return the file's settings with each method written out in full, but without its grid."""
    methods = {
        name: method.model_dump(mode="json", exclude_defaults=True, exclude={"grid", "variant_of"})
        for name, method in file.params.methods.items()
    }
    settings = {key: value for key, value in file.as_written.items() if key != "folder"}
    return settings | {"methods": methods, "selected_from": _digest(file), "folder": file.params.folder}


def selected_yaml(template: dict[str, Any], selection: Mapping[str, dict[str, Any]]) -> str:
    """Return the file's text. `selection` has the grid point of each method that has results, best first."""
    methods, members = {}, {}
    for name, point in selection.items():
        method = template["methods"][name]
        joins, remaining = [], dict(point)
        for member in method.get("joins", ()):  # A fusion may do best with another setting of a member.
            keys = [key for key in remaining if key.startswith(f"{member}.")]
            setting = {key.removeprefix(f"{member}."): remaining.pop(key) for key in keys}
            joins.append(member if selection.get(member) == setting else f"{member} in {name}")
            if joins[-1] != member:
                members[joins[-1]] = _pinned(template["methods"][member], setting)
        methods[name] = _pinned(method | {"joins": joins} if joins else method, remaining)
    settings = json.loads(json.dumps(template | {"methods": methods | members}))
    _drop_absent_methods(settings, template["methods"].keys() - methods.keys())
    folder, text = settings.pop("folder"), io.StringIO()
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style, yaml.sort_base_mapping_type_on_output = None, False  # type: ignore[assignment]
    yaml.dump(settings, text)
    return f"{_HEADER}{text.getvalue()}folder: {json.dumps(folder)}\n"


def relocated(text: bytes, origin: Path, destination: Path) -> bytes:
    """Return the text for the folder `destination`, given that its params file is in the folder `origin`."""
    head, key, folder = text.rpartition(b"folder: ")
    start = os.path.relpath((origin / json.loads(folder)).resolve(), destination.resolve())
    return head + key + json.dumps(Path(start).as_posix()).encode() + b"\n"


def finished_run_of(file: "ParamsFile") -> "ParamsFile | None":
    """Return the `selected.yaml` of a run of these very settings, if one is here or beside the file."""
    if file.params.selected_from:
        return None
    from fewface.config.params import ParamsFile  # Publishing a report needs this module, but not the schema.

    digest = _digest(file)
    for reports in (Path("reports"), file.path.parent / "reports"):
        for path in [reports / SELECTED, *sorted(reports.glob(f"*/{SELECTED}"))]:
            with suppress(InputError):
                selected = ParamsFile(path)
                if (selected.params.selected_from, selected.folder) == (digest, file.folder):
                    return selected
    return None


def _digest(file: "ParamsFile") -> str:
    settings = {key: value for key, value in file.as_written.items() if key != "report"}
    return "sha256-" + hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:20]


def _pinned(method: dict[str, Any], point: dict[str, Any]) -> dict[str, Any]:
    params = method.get("params", {}) | point
    pinned = method | ({"input": params.pop("input")} if "input" in params else {}) | {"params": params}
    return {key: value for key, value in pinned.items() if key != "params" or value}


def _drop_absent_methods(settings: dict[str, Any], absent: set[str]) -> None:
    """Remove the mentions of methods that gave no result, such as face models that are not set up."""
    protocols = settings.get("protocols")
    for protocol in protocols.values() if isinstance(protocols, dict) else ():
        if protocol and (listed := protocol.get("methods")):
            names = listed if isinstance(listed, list) else [listed]
            protocol["methods"] = [name for name in names if name not in absent] or None
    for name in absent:
        ((settings.get("report") or {}).get("names") or {}).pop(name, None)
