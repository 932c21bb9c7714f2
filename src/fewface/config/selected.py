"""Writing and finding `selected.yaml`: a params file with each method at its selected setting, best first."""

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

SELECTED_YAML = "selected.yaml"
_HEADER = """\
# Each method at the setting that this run selected, best first. `fewface enroll --params` takes this file.
# Relative paths start from `folder`, on the last line, so change that if you move the file.
"""


def selected_yaml_template(file: "ParamsFile") -> dict[str, Any]:
    """Return the settings that `selected.yaml` starts from: each method in full, but without its grid."""
    methods = {
        name: method.model_dump(
            mode="json", exclude_defaults=True, exclude={"grid", "ranges", "samples", "variant_of"}
        )
        for name, method in file.params.methods.items()
    }
    settings = {key: value for key, value in file.as_written.items() if key != "folder"}
    return settings | {
        "methods": methods,
        "selected_from": _settings_digest(file),
        "folder": file.params.folder,
    }


def render_selected_yaml(template: dict[str, Any], selection: Mapping[str, dict[str, Any]]) -> str:
    """Return the text of `selected.yaml`.

    `selection` has the selected grid point of each method that has results, best first.
    """
    methods = {}
    member_copies = {}
    for name, point in selection.items():
        method = template["methods"][name]
        joins = []
        remaining = dict(point)
        for member in method.get("joins", ()):
            keys = [key for key in remaining if key.startswith(f"{member}.")]
            setting = {key.removeprefix(f"{member}."): remaining.pop(key) for key in keys}
            if selection.get(member) == setting:
                joins.append(member)
            else:  # The fusion does best with another setting of this member, so it gets a copy.
                copy_name = f"{member} in {name}"
                joins.append(copy_name)
                member_copies[copy_name] = _pin_method(template["methods"][member], setting)
        if joins:
            method = method | {"joins": joins}
        methods[name] = _pin_method(method, remaining)
    settings = json.loads(json.dumps(template | {"methods": methods | member_copies}))  # A deep copy.
    _drop_absent_methods(settings, template["methods"].keys() - methods.keys())
    folder = settings.pop("folder")
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    yaml.dump(settings, text)
    return f"{_HEADER}{text.getvalue()}folder: {json.dumps(folder)}\n"


def relocate_selected_yaml(text: bytes, origin: Path, destination: Path) -> bytes:
    """Return the text of `selected.yaml` with its `folder` adjusted for a copy in `destination`.

    `origin` is the folder of the params file that was run.
    """
    head, key, folder = text.rpartition(b"folder: ")
    start = os.path.relpath((origin / json.loads(folder)).resolve(), destination.resolve())
    return head + key + json.dumps(Path(start).as_posix()).encode() + b"\n"


def find_selected_params(file: "ParamsFile") -> "ParamsFile | None":
    """Return the `selected.yaml` of a finished run of exactly these settings, or None.

    It is looked for under `reports/`, in the current folder and beside the params file.
    """
    if file.params.selected_from:
        return None
    from fewface.config.params import ParamsFile  # Publishing a report needs this module, but not the schema.

    digest = _settings_digest(file)
    for reports in (Path("reports"), file.path.parent / "reports"):
        for path in [reports / SELECTED_YAML, *sorted(reports.glob(f"*/{SELECTED_YAML}"))]:
            with suppress(InputError):
                selected = ParamsFile(path)
                if (selected.params.selected_from, selected.folder) == (digest, file.folder):
                    return selected
    return None


def _settings_digest(file: "ParamsFile") -> str:
    """Return a hash of the file's settings, apart from its `report` section."""
    settings = {key: value for key, value in file.as_written.items() if key != "report"}
    return "sha256-" + hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:20]


def _pin_method(method: dict[str, Any], point: dict[str, Any]) -> dict[str, Any]:
    """Return a method's settings with the values of a grid point as its fixed parameters."""
    pinned = dict(method)
    params = method.get("params", {}) | point
    if "input" in params:
        pinned["input"] = params.pop("input")
    if params:
        pinned["params"] = params
    else:
        pinned.pop("params", None)
    return pinned


def _drop_absent_methods(settings: dict[str, Any], absent: set[str]) -> None:
    """Remove the mentions of methods that gave no result, such as face models that are not set up."""
    protocols = settings.get("protocols")
    for protocol in protocols.values() if isinstance(protocols, dict) else ():
        if protocol and (listed := protocol.get("methods")):
            names = listed if isinstance(listed, list) else [listed]
            protocol["methods"] = [name for name in names if name not in absent] or None
    report = settings.get("report") or {}
    display_names = report.get("names") or {}
    for name in absent:
        display_names.pop(name, None)
