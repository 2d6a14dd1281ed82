"""Rocky Linux and openEuler nodes, with AMD's packages for EL 9.

Another kit's profile takes ROCKY or EULER as its system, names this kit beside its own, and sets `kernel_version`.
"""

from __future__ import annotations

from pathlib import Path

from .. import amd_packages, rpm_systems
from ..amd_packages import Release
from ..debs import standin
from ..profiles import Profile
from ..rpm_systems import EULER, ROCKY, RpmSystem
from ..rpms import Package, Repository

__all__ = ["EULER", "ROCKY", "Package", "Repository"]

ROCKY_KERNEL, EULER_KERNEL = (system.release(system.kernels[1]) for system in (ROCKY, EULER))
RELEASES = [release for release in amd_packages.RELEASES if release.rocm in ("6.4.1", "6.4.3", "7.0.2")]
PROFILES = {
    # AMD lists Rocky Linux for the MI300 series only.
    "rocky9-mi210": Profile(
        ROCKY, "mi210", 2, {"kernel_version": ROCKY_KERNEL, "accel_allow_untested": True}, ("rpm",)
    ),
    "openeuler2203-cpu": Profile(
        EULER,
        variables={"kernel_version": EULER_KERNEL, "accel_device_count": 0, "accel_include_cpu_hosts": True},
        kits=("rpm",),
    ),
}


def _driver_packages(release: Release) -> list[Package]:
    """Unlike Debian's, their versions do not hold the release."""
    dkms = f"{release.module}-{release.driver_build}.el9"
    blob = {"/lib/firmware/updates/amdgpu/aldebaran_smc.bin": dkms}
    named = f"{release.driver}.0.{amd_packages.code(release.driver)}00-{release.driver_build}.el9"  # from 30.10 on
    version = dkms if release.driver == release.rocm else named
    firmware = Package("amdgpu-dkms-firmware", f"1:{version}", files=blob, architecture="noarch")
    source = {
        f"/usr/src/amdgpu-{dkms}/{name}": str(text).replace(release.dkms_version, dkms)
        for name, text in amd_packages.module_source(release).items()
    }
    # As AMD's: the module is blacklisted meanwhile, and the package cannot go unless DKMS has its version.
    blacklist = "/etc/modprobe.d/blacklist-amdgpu.conf"
    scripts = {
        "post": f"echo blacklist amdgpu > {blacklist}\n"
        '[ ! -e /run/lab/flags/slow-dpkg ] || sleep "$(cat /run/lab/flags/slow-dpkg)"\n'
        f"/usr/lib/dkms/common.postinst amdgpu {dkms}\nstatus=$?\nrm -f {blacklist}\nexit $status",
        "preun": f"dkms remove -m amdgpu -v {dkms} --all --rpm_safe_upgrade",
    }
    return [firmware, Package("amdgpu-dkms", f"1:{dkms}", ("dkms", firmware.exactly), source, scripts, {}, "noarch")]


def _user_space(release: Release) -> list[Package]:
    code, prefix = amd_packages.code(release.rocm), f"/opt/rocm-{release.rocm}"
    tail = f"{code}-{release.rocm_build}.el9"

    def linked(link: str, target: str) -> dict[str, str]:
        tool, name = "update-alternatives --quiet", Path(link).name
        return {
            "post": f"{tool} --install {link} {name} {target} {code}",
            "postun": f"[ -f {target} -o -f {target}/.info/version ] || {tool} --remove {name} {target}",
        }

    def tool(name: str, version: str, program: str, *requires: str) -> Package:
        path = f"{prefix}/bin/{program}"
        files = {path: standin(f"amd/{program.replace('-', '_')}.py")}
        return Package(name, f"{version}.{tail}", ("rocm-core", *requires), files, linked(f"/usr/bin/{program}", path))

    info = {f"{prefix}/.info/version": f"{release.rocm}-{release.rocm_build}\n"}
    return [
        Package("rocm-core", f"{release.rocm}.{tail}", (), info, linked("/opt/rocm", prefix)),
        Package("hsa-rocr", f"{release.hsa}.{tail}", ("rocm-core", "libdrm-amdgpu")),
        tool("rocminfo", "1.0.0", "rocminfo", "hsa-rocr", "kmod", "pciutils"),
        tool("amd-smi-lib", release.smi, "amd-smi", "python3"),
    ]


def amd_repositories(www: Path, release: Release, system: RpmSystem = ROCKY) -> dict[str, Repository]:
    rocm, driver = release.rocm.removesuffix(".0"), release.driver.removesuffix(".0")
    paths = {"driver": f"amdgpu/{driver}/el/{system.version}/main/x86_64", "rocm": f"rocm/el9/{rocm}/main"}
    paths["graphics"] = paths["driver"] if rocm == driver else f"graphics/{rocm}/el/{system.version}/main/x86_64"
    return {part: Repository(www / "radeon" / path, amd_packages.signing_key()) for part, path in paths.items()}


def publish_rocm(www: Path, release: Release, system: RpmSystem = ROCKY) -> None:
    repositories = amd_repositories(www, release, system)
    libdrm = f"1:2.4.124.{amd_packages.code(release.rocm)}-{release.driver_build}.el9"
    repositories["driver"].add(_driver_packages(release))
    repositories["graphics"].add([Package("libdrm-amdgpu", libdrm)])
    repositories["rocm"].add(_user_space(release))


def publish(www: Path) -> None:
    for system in rpm_systems.SYSTEMS:
        rpm_systems.publish(www, system)
    for release in RELEASES:
        publish_rocm(www, release)
