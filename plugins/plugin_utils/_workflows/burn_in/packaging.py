"""Where the load tools come from on each stack: their packages, their repository and their directories."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ....module_utils._observation import Observation
from ..._core.model import Package, Repository
from ..._core.settings import Settings
from ..._core.versions import within

Stack = Mapping[str, str]

ASCEND = "/usr/local/Ascend"
_ASCEND_PATHS = (f"{ASCEND}/toolbox/latest/Ascend-DMI/bin", f"{ASCEND}/ascend-toolkit/latest/tools/hccl_test/bin")
_DCGM = "datacenter-gpu-manager-4"
# Installed packages which show that a program is the vendor's, and so has to suit the stack.
VENDORS_OWN = {"rvs": r"rocm-validation-suite|amdrocm\d+-rvs", "dcgmi": f"{_DCGM}-core"}
# From the repository of a Core SDK to that of its RVS, which has the same host and key. ROCm 7:
# ROCm/ROCmValidationSuite@21584e1 docs/install/installation.rst. Later: ROCm/TheRock@89553ce docs/rfcs/RFC0012.
_RVS_PLACES = (
    (r"/rocm/packages-multi-arch/\w+/x86_64/?$", "/rocm/rvs/packages/rpm/x86_64"),
    (r"/rocm/packages-multi-arch/\w+/?$", "/rocm/rvs/packages/deb"),
    (r"/rocm/core/packages/", "/rocm/extras/rvs/packages/"),
)


def sdk_series(stack: Stack) -> tuple[str, str] | None:
    """The major and minor version of ROCm, if it is the Core SDK."""
    if "rocm" not in stack or not within(stack["rocm"], "7.9.."):
        return None
    major, minor, *_ = stack["rocm"].split(".")
    return major, minor


def _sdk_roots(stack: Stack) -> list[str]:
    series = sdk_series(stack)
    return [f"/opt/rocm/extras-{series[0]}", f"/opt/rocm/core-{'.'.join(series)}"] if series else []


def paths(settings: Settings, stack: Stack) -> list[str]:
    """The directories that come before PATH. The Core SDK has no /opt/rocm/bin unless all of it is installed."""
    rocm = [f"{root}/bin" for root in (*_sdk_roots(stack), "/opt/rocm", "/opt/rocm/core")]
    return [*settings.burn_in_paths, *rocm, *_ASCEND_PATHS]


def environment(stack: Stack) -> dict[str, str]:
    """The variables with which RVS finds the libraries of the Core SDK, as its installation guide sets them."""
    if not (roots := _sdk_roots(stack)):
        return {}
    extras, core = roots
    return {"ROCM_PATH": core, "LD_LIBRARY_PATH": f"{extras}/lib:{core}/lib:{core}/lib/llvm/lib"}


def rvs_repositories(repositories: Sequence[Repository]) -> tuple[Repository, ...]:
    """RVS's own repository, if one of these is AMD's for the Core SDK."""
    return tuple(
        replace(repository, name="rvs", url=re.sub(pattern, place, repository.url))
        for repository in repositories
        for pattern, place in _RVS_PLACES
        if re.search(pattern, repository.url)
    )


def _dcgm(observed: Observation, stack: Stack, *, closed: bool) -> list[Package]:
    """DCGM has a build for each CUDA. CUDA 13 needs driver 580, and has dropped Volta.

    The memory bandwidth test is in the closed packages, on which nothing depends. All have to be of one version.
    """
    driver = re.match(
        r"\d+", stack.get("nvidia") or str((observed["modules"].get("nvidia") or {"loaded": ""})["loaded"])
    )
    volta = any("V100" in device["model"] for device in observed["accelerators"])
    cuda = "cuda13" if driver and int(driver[0]) >= 580 and not volta else "cuda12"
    parts = [cuda, *(("proprietary", f"proprietary-{cuda}") if closed else ())]
    return [Package(f"{_DCGM}-{part}", observed["packages"]["versions"].get(f"{_DCGM}-core", "*")) for part in parts]


def packages(program: str, observed: Observation, stack: Stack, level: str) -> list[Package]:
    """The packages that a program needs on that stack. There are none for what a site has to build."""
    if program == "dcgmi":
        return _dcgm(observed, stack, closed=level != "quick")
    series = sdk_series(stack)
    rvs = f"amdrocm{series[0]}-rvs" if series else "rocm-validation-suite"
    name = {"rvs": rvs, "stress-ng": "stress-ng", "ib_write_bw": "perftest"}.get(program)
    return [Package(name)] if name else []
