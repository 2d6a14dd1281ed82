"""Debian's real stress-ng, and stand-ins for the vendors' load tools as packages and as an image."""

from __future__ import annotations

import re
from pathlib import Path

from .. import amd_packages, cache, debian_archive, downloads, host, rpm_systems, rpms
from ..debs import Files, Package, shell, standin
from ..images import REGISTRY, Image
from ..os_packages import SYSTEMS
from ..repository import Suite
from . import rpm

IMAGE = f"{REGISTRY}/rocm/test-runner:v1"
SITE_PACKAGE = "site-burn-in-tools"  # what a site builds from source


def _programs(directory: str, *names: str) -> Files:
    return {f"{directory}/{name}": standin("burn_in/load.py") for name in names}


def _rvs(directory: str, rocm: str) -> Files:
    series = tuple(map(int, rocm.split(".")[:2]))
    return {f"{directory}/rvs": re.sub(r"(?m)^ROCM = .*", f"ROCM = {series}", standin("burn_in/load.py"))}


def _dcgm() -> list[Package]:
    """NVIDIA/DCGM@72fa3fe cmake/packaging.cmake, and the closed packages that Azure/azhpc-images@8e9d055f installs.

    The memory bandwidth plugin is not among the open ones in nvvs/plugin_src. Nothing depends on its package.
    """
    name, version = "datacenter-gpu-manager-4", "1:4.5.2-1"
    core = Package(f"{name}-core", version, files=_programs("/usr/bin", "dcgmi", "nv-hostengine"))
    packages = [core, Package(f"{name}-proprietary", version, (core.exactly,))]
    for cuda in ("cuda12", "cuda13"):
        directory = f"/usr/libexec/{name}/plugins/{cuda}"
        plugins = ("memory", "pcie", "diagnostic", "targeted_stress", "targeted_power")
        packages += [
            Package(f"{name}-{cuda}", version, (core.exactly,), {f"{directory}/{each}": "" for each in plugins}),
            Package(f"{name}-proprietary-{cuda}", version, (core.exactly,), {f"{directory}/memory_bandwidth": ""}),
        ]
    return packages


def _publish_classic_rvs(www: Path, release: amd_packages.Release) -> None:
    """AMD's repositories have no package of rocblas-bench."""
    core = amd_packages.rocm_packages(release)[0]
    version = f"1.1.0.{core.version.removeprefix(f'{release.rocm}.')}"
    package = Package(
        "rocm-validation-suite", version, (core.name,), _rvs(f"/opt/rocm-{release.rocm}/bin", release.rocm)
    )
    root = www / f"radeon/rocm/apt/{release.rocm.removesuffix('.0')}"
    Suite(root, "jammy", "repo.radeon.com", amd_packages.signing_key()).add([package])


def _publish_sdk_rvs(www: Path, release: amd_packages.Release) -> None:
    """ROCm/ROCmValidationSuite@21584e1 docs/install/installation.rst and CMakeLists.txt.

    RVS has a repository of its own, and depends on names without a series. Each release of the Core SDK has those,
    for its own packages (ROCm/TheRock@89553ce build_package.py), so a solver that is left alone takes the newest.
    """
    key, (major, minor, _) = amd_packages.signing_key(), release.rocm.split(".")
    libraries = []
    for series in (f"{major}.{minor}", f"{major}.99"):
        version = f"{release.rocm}-{release.rocm_build}".replace(f"{major}.{minor}", series, 1)
        needs = (f"amdrocm-runtime{series}",) if series == f"{major}.{minor}" else ()
        blas = Package(f"amdrocm-blas{series}", version, needs, {f"/opt/rocm/core-{series}/lib/librocblas.so.5": ""})
        libraries += [blas, Package("amdrocm-blas", version, (blas.exactly,))]
    for system in ("ubuntu2204", "debian12"):
        Suite(www / f"amd/rocm/packages-multi-arch/{system}", "stable", "AMD ROCm", key).add(libraries)
    files = _rvs(f"/opt/rocm/extras-{major}/bin", release.rocm)
    rvs = Package(f"amdrocm{major}-rvs", "1.5.122-579", ("rocblas | amdrocm-blas",), files)
    Suite(www / "amd/rocm/rvs/packages/deb", "stable", "AMD ROCm", key).add([rvs])


def _stress_ng() -> Package:
    """The real program, with the libraries that a node lacks in a directory of its own."""

    def build(directory: Path) -> None:
        debian_archive.bootstrap("bookworm", directory / "tree", "--variant=extract", "--include=stress-ng")
        tree, base = directory / "tree", downloads.debian_tree()
        listing = host.run(["chroot", tree, "/lib64/ld-linux-x86-64.so.2", "--list", "/usr/bin/stress-ng"]).stdout
        for path in ["/usr/bin/stress-ng", *re.findall(r"=> (/\S+)", listing)]:
            if not (base / path[1:]).exists():
                host.write(directory / Path(path).name, (tree / path[1:]).read_bytes())
        host.run(["rm", "-rf", tree])

    home = "/usr/lib/stress-ng"
    parts = cache.artefact("stress-ng", downloads.debian_tree().name, build)
    files = {f"{home}/{path.name}": path.read_bytes() for path in sorted(parts.iterdir())}
    launcher = shell(f'LD_LIBRARY_PATH={home} exec {home}/stress-ng "$@"')
    scripts = {"postinst": shell(f"chmod 755 {home}/stress-ng")}
    return Package("stress-ng", "0.15.06-2", files={**files, "/usr/bin/stress-ng": launcher}, scripts=scripts)


def _tools() -> list[Package]:
    """List the packages that a system's own repository offers."""
    built = {
        **_programs("/opt/site/bin", "gpu_burn", "all_reduce_perf", "all_reduce_test"),
        "/opt/site/bin/compare.fatbin": "",
        "/opt/site/bin/mpirun": shell("shift 2", 'exec "$@"'),
    }
    return [_stress_ng(), Package(SITE_PACKAGE, "1.0", files=built), *_dcgm()]


def _as_rpm(package: Package) -> rpms.Package:
    """Return a package of the same files for dnf."""
    version = package.version if "-" in package.version else f"{package.version}-1"
    requires = tuple(each.replace("(", "").removesuffix(")") for each in package.depends)
    scripts = {"post": package.scripts["postinst"]} if "postinst" in package.scripts else {}
    return rpms.Package(package.name, version, requires, package.files, scripts)


def _publish_rpms(www: Path) -> None:
    """Offer the tools to the RPM systems as well. RVS is in AMD's repository for EL 9."""
    for system in rpm_systems.SYSTEMS:
        system.repository(www).add(map(_as_rpm, _tools()))
    for release in rpm.RELEASES:
        version = f"1.1.0.{amd_packages.code(release.rocm)}-{release.rocm_build}.el9"
        files = _rvs(f"/opt/rocm-{release.rocm}/bin", release.rocm)
        rvs = rpms.Package("rocm-validation-suite", version, ("rocm-core",), files)
        rpm.amd_repositories(www, release)["rocm"].add([rvs])


def publish(www: Path) -> None:
    packages = _tools()
    for system in SYSTEMS:
        system.suite(www).add(packages)
    for release in amd_packages.RELEASES:
        (_publish_sdk_rvs if release.is_sdk else _publish_classic_rvs)(www, release)


PUBLISH_WITH = {"rpm": _publish_rpms}


def images() -> dict[str, Image]:
    return {IMAGE: Image(("sh",), _programs("/opt/rocm/bin", "rvs"), python=True)}


def variables() -> dict[str, object]:
    return {
        "burn_in_duration": "2s",
        "burn_in_packages": [SITE_PACKAGE],
        "burn_in_paths": ["/opt/site/bin"],
        "burn_in_report_dir": "{{ inventory_dir }}/../reports",
    }
