"""From cann_version to exact versions and the published files that hold their installers, and what is installed."""

from __future__ import annotations

from fnmatch import fnmatchcase
from urllib.parse import quote

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Artifact
from ..._core.settings import Settings
from . import catalogue, installers, state

SITE = "https://ascend-repo.obs.cn-east-2.myhuaweicloud.com"
_HEADERS = (("Referer", "https://www.hiascend.com/"),)  # as Huawei's own tools send it
_ANY_MODEL = catalogue.AscendModel(name="*", hdk="*-npu", source="none")  # whose files have patterns for names


def installed(observed: Observation) -> dict[str, str]:
    """Return the installed versions, by their keys of the stack."""
    found = state.installed(observed) if "ascend" in observed["vendors"] else {}
    return {state.KEYS[component]: version for component, version in found.items()}


def wanted_versions(settings: Settings) -> dict[str, str]:
    """Return the version of each managed component. The firmware goes with the driver."""
    row, cann = catalogue.nearest_release(settings), settings.cann_version or ""
    if not (driver := settings.cann_driver_version or next(iter(row.drivers), "")):
        raise Refusal(f"The catalogue names no driver for CANN {cann}", "", "Set cann_driver_version")
    known = {"runtime": row.runtime, "toolkit": cann, "kernels": cann, "toolbox": row.toolbox}
    chosen = {name: version for name, version in known.items() if name in settings.cann_components}
    if unknown := [name for name, version in chosen.items() if not version]:
        raise Refusal(
            f"The catalogue names no {' and no '.join(unknown)} for CANN {cann}",
            "a version of each of cann_components",
            "Add them to that release in accel_catalogue.ascend.releases, or take them out of cann_components",
        )
    return {"driver": driver, **chosen}


def _stack_key(component: str) -> str:
    """Return a component's key of the stack. The firmware is filed under its driver."""
    return state.KEYS["driver" if component == "firmware" else component]


def _published(
    settings: Settings, model: catalogue.AscendModel, architecture: str, component: str, version: str
) -> tuple[str, list[str]]:
    """Return the usual folder, and the names under which the component may be there."""
    chip = model.name.lower()
    if component in ("driver", "firmware"):
        hdk = model.hdk or f"Ascend-hdk-{chip}-npu"
        tail = f"{version}_linux-{architecture.replace('_', '-')}"
        names = [f"{hdk}_{tail}.zip"]
        if component == "driver":
            names.insert(0, f"{hdk}-driver_{tail}.run")
        elif number := catalogue.firmware(settings, version):
            names.insert(0, f"{hdk}-firmware_{number}.run")
        return f"Ascend HDK/Ascend HDK {version.upper()}", names
    if installers.is_unified(version):
        kernels = model.ops or f"Ascend-cann-{chip}-ops"
    else:
        kernels = model.kernels or f"Ascend-cann-kernels-{chip}"
    site, stem = {
        "toolkit": ("CANN", "Ascend-cann-toolkit"),
        "kernels": ("CANN", kernels),
        "toolbox": ("MindX", "Ascend-mindx-toolbox"),
        "runtime": ("MindX", "Ascend-docker-runtime"),
    }[component]
    endings = [f"-{architecture}.run", f"-{architecture}.zip"]
    if component == "kernels":
        endings.append(".run")
    return f"{site}/{site} {version}", [f"{stem}_{version}_linux{ending}" for ending in endings]


def _choose(settings: Settings, observed: Observation, component: str, version: str) -> tuple[str, str]:
    """Return the usual folder, and the name of a file with a known sha256.

    The inventory's come before the catalogue's.
    """
    family, architecture = state.family(observed), observed["platform"]["architecture"]
    models = catalogue.confirmed(catalogue.load(settings).models)
    folder, names = _published(settings, models.get(family, _ANY_MODEL), architecture, component, version)
    others = (each for each in models.values() if each.name != family)
    theirs = {name for each in others for name in _published(settings, each, architecture, component, version)[1]}
    for known in (settings.cann_checksums, [row.name for row in catalogue.load(settings).files]):
        for pattern in names:
            found = [name for name in known if name == pattern or (fnmatchcase(name, pattern) and name not in theirs)]
            if len(found) > 1:
                remedy = "Give each pool a cann_checksums with its own chip's files"
                raise Refusal(f"{pattern} matches several files: {', '.join(found)}", "one", remedy)
            if found:
                return folder, found[0]
    remedy = "Add it to cann_checksums"
    if component == "firmware" and len(names) == 1:
        remedy += " (a .run file also needs a row in accel_catalogue.ascend.firmware)"
    raise Refusal(f"No sha256 is known for the {component} of {version}", f"one for {' or '.join(names)}", remedy)


def artifact(settings: Settings, observed: Observation, component: str, version: str) -> Artifact:
    """Return the file that holds a component's installer. `version` is the driver's for the firmware too."""
    folder, name = _choose(settings, observed, component, version)
    rows = {row.name: row for row in catalogue.load(settings).files}
    if settings.cann_installer_dir:
        source = f"{settings.cann_installer_dir.rstrip('/')}/{name}"
    else:
        path = quote(f"{rows[name].folder if name in rows else folder}/{name}")
        source = f"{(settings.cann_repo_url or SITE).rstrip('/')}/{path}"
    return Artifact(
        name,
        source,
        settings.cann_checksums.get(name) or rows[name].sha256,
        f"{'cann_installer_dir' if settings.cann_installer_dir else 'cann_repo_url'} or cann_checksums",
        _HEADERS,
        (_stack_key(component), version),
    )


def kept(observed: Observation, component: str, version: str) -> str | None:
    """Return the path of the node's own copy of an installer, if it has one."""
    other = {"driver": "-npu-firmware_", "firmware": "-npu-driver_"}.get(component)
    paths = [path for path, tags in state.of(observed)["kept"].items() if f"{_stack_key(component)}={version}" in tags]
    return next((path for path in paths if not other or other not in path), None)
