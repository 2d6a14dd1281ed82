"""Which published file holds an installer, and where to get it."""

from __future__ import annotations

from fnmatch import fnmatchcase
from urllib.parse import quote

from ....module_utils._errors import Refusal
from ....module_utils._observation import Observation
from ..._core.model import Artifact
from ..._core.settings import Settings
from . import catalogue, chips, state, toolkits

SITE = "https://ascend-repo.obs.cn-east-2.myhuaweicloud.com"
_HEADERS = (("Referer", "https://www.hiascend.com/"),)  # as Huawei's own tools send it


def stack_key(component: str) -> str:
    """The firmware is filed under its driver."""
    return state.KEYS["driver" if component == "firmware" else component]


def _published(
    settings: Settings, family: str, architecture: str, component: str, version: str
) -> tuple[str, list[str]]:
    """The usual folder, and the names under which the component may be there. An unknown chip's name is `*`."""
    is_a3, chip = family == "910C", family.lower() if family in catalogue.FAMILIES else "*"
    if component in ("driver", "firmware"):
        hdk = "Atlas-A3-hdk-npu" if is_a3 else "*-npu" if chip == "*" else f"Ascend-hdk-{chip}-npu"
        tail = f"{version}_linux-{architecture.replace('_', '-')}"
        number = catalogue.firmware(settings, version)
        alone = (
            [f"{hdk}-driver_{tail}.run"] if component == "driver" else [f"{hdk}-firmware_{number}.run"] * bool(number)
        )
        return f"Ascend HDK/Ascend HDK {version.upper()}", [*alone, f"{hdk}_{tail}.zip"]
    if toolkits.is_unified(version):
        kernels = f"Ascend-cann-{'A3' if is_a3 else chip}-ops"
    else:
        kernels = "Atlas-A3-cann-kernels" if is_a3 else f"Ascend-cann-kernels-{chip}"
    site, stem = {
        "toolkit": ("CANN", "Ascend-cann-toolkit"),
        "kernels": ("CANN", kernels),
        "toolbox": ("MindX", "Ascend-mindx-toolbox"),
        "runtime": ("MindX", "Ascend-docker-runtime"),
    }[component]
    endings = [f"-{architecture}.run", f"-{architecture}.zip", *[".run"] * (component == "kernels")]
    return f"{site}/{site} {version}", [f"{stem}_{version}_linux{ending}" for ending in endings]


def _choose(settings: Settings, observed: Observation, component: str, version: str) -> tuple[str, str]:
    """The usual folder, and the name of a file with a known sha256. The inventory's come before the catalogue's."""
    family, architecture = chips.family(observed), observed["platform"]["architecture"]
    folder, names = _published(settings, family, architecture, component, version)
    others = (each for each in catalogue.FAMILIES if each != family)
    theirs = {name for each in others for name in _published(settings, each, architecture, component, version)[1]}
    for known in (settings.cann_checksums, [row.name for row in catalogue.tables(settings)["files"]]):
        for pattern in names:
            found = [name for name in known if name == pattern or (fnmatchcase(name, pattern) and name not in theirs)]
            if len(found) > 1:
                remedy = "Give each pool a cann_checksums with its own chip's files"
                raise Refusal(f"{pattern} matches several files: {', '.join(found)}", "one", remedy)
            if found:
                return folder, found[0]
    needs_number = component == "firmware" and len(names) == 1
    raise Refusal(
        f"No sha256 is known for the {component} of {version}",
        f"one for {' or '.join(names)}",
        "Add it to cann_checksums"
        + needs_number * " (a .run file also needs a row in accel_catalogue.ascend.firmware)",
    )


def artifact(settings: Settings, observed: Observation, component: str, version: str) -> Artifact:
    """`version` is the driver's for the firmware too."""
    folder, name = _choose(settings, observed, component, version)
    rows = {row.name: row for row in catalogue.tables(settings)["files"]}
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
        (stack_key(component), version),
    )


def kept(observed: Observation, component: str, version: str) -> str | None:
    """The path of the node's own copy."""
    other = {"driver": "-npu-firmware_", "firmware": "-npu-driver_"}.get(component)
    paths = [path for path, tags in state.of(observed)["kept"].items() if f"{stack_key(component)}={version}" in tags]
    return next((path for path in paths if not other or other not in path), None)
