"""Two real Debian kernels for the guests, repacked so that installing one is quick under emulation.

The kernel image, the modules that remain and the maintainer scripts are Debian's own. Modules and headers that a
guest never uses are left out, and nothing is compressed.
"""

from __future__ import annotations

import lzma
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import host

_RELEASE = re.compile(r"linux-image-(6\.1\.0-(\d+)-amd64)")
_METAPACKAGES = ("linux-image-amd64", "linux-headers-amd64")

# These stay, with what they depend on. Debian's own amdgpu and drm do not, which leaves their names to the stand-in.
_MODULES = re.compile(
    r"virtio_(pci|blk|net)|virtio-rng|ext4|crc32c_generic|autofs4|configfs|efivarfs|fuse|loop|dm-(mod|snapshot)|softdog"
    r"|overlay|bridge|br_netfilter|veth|ip_tables|nf_tables|nft_(compat|chain_nat)"
    r"|xt_(comment|conntrack|mark|addrtype|MASQUERADE)"
    r"|rdma_rxe|rdma_ucm|ib_uverbs|ib_umad|crc32_generic"
)
_UNUSED_HEADERS = (
    "include/dt-bindings",
    "include/media",
    "include/net",
    "include/rdma",
    "include/scsi",
    "include/soc",
    "include/sound",
    "include/trace/events",
    "include/linux/mfd",
    "include/linux/platform_data",
    "include/config/[A-Z0-9]*",  # one empty file per option, read only by incremental builds
    "arch/[!x]*",
)


@dataclass(frozen=True)
class Kernel:
    release: str  # as uname -r prints it
    version: str  # of its packages
    has_metapackages: bool

    @property
    def packages(self) -> list[str]:
        common = self.release.removesuffix("amd64") + "common"
        names = [f"linux-image-{self.release}", f"linux-headers-{self.release}", f"linux-headers-{common}"]
        return names + list(_METAPACKAGES if self.has_metapackages else ())


def choose(index: str) -> tuple[Kernel, Kernel]:
    """Pick the old and the new kernel from the text of apt's package lists.

    The new one is the newest. The old one is preferably one that a metapackage still points to, because that is how
    a real node got its kernel.
    """
    stanzas = [dict(re.findall(r"^(Package|Version): (.+)$", text, re.MULTILINE)) for text in index.split("\n\n")]
    offered = {(stanza["Package"], stanza["Version"]) for stanza in stanzas if stanza}
    by_abi: dict[int, Kernel] = {}
    for name, version in sorted(offered):
        if match := _RELEASE.fullmatch(name):
            kernel = Kernel(match[1], version, all((meta, version) in offered for meta in _METAPACKAGES))
            if all((package, version) in offered for package in kernel.packages):
                by_abi[int(match[2])] = kernel
    if len(by_abi) < 2:
        raise host.LabError(f"the guests need two 6.1 kernels with headers, and Debian's archive offers {len(by_abi)}")
    *older, new = (by_abi[abi] for abi in sorted(by_abi))
    return next((kernel for kernel in older if kernel.has_metapackages), older[-1]), new


def fetch(tree: Path, destination: Path) -> tuple[Kernel, Kernel]:
    """Put each kernel's packages in `destination/RELEASE`, using the sources and package lists of `tree`."""
    lists = (tree / "var/lib/apt/lists").glob("*_Packages*")
    kernels = choose(host.run(["/usr/lib/apt/apt-helper", "cat-file", *lists]).stdout)
    for kernel in kernels:
        directory = destination / kernel.release
        directory.mkdir(parents=True)
        wanted = [f"{package}={kernel.version}" for package in kernel.packages]
        apt = ["apt-get", "-qq", "-o", f"Dir={tree}", "-o", "APT::Sandbox::User=root"]
        host.run([*apt, "download", *wanted], cwd=directory)
        for package in list(directory.glob(f"linux-*-{kernel.release.removesuffix('amd64')}*.deb")):
            slim(package, kernel.release)
    return kernels


def slim(package: Path, release: str) -> None:
    with tempfile.TemporaryDirectory(dir=package.parent) as scratch:
        root = Path(scratch, "root")
        host.run(["dpkg-deb", "--raw-extract", package, root])
        if package.name.startswith("linux-image"):
            _drop_modules(root, release)
        for pattern in _UNUSED_HEADERS:
            for path in list(root.glob(f"usr/src/*/{pattern}")):
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        sums = root / "DEBIAN/md5sums"
        sums.write_text("".join(line for line in sums.read_text().splitlines(True) if (root / line[34:-1]).exists()))
        host.run(["dpkg-deb", "-Znone", "--build", root, package])


def _drop_modules(root: Path, release: str) -> None:
    (modules,) = root.glob(f"**/lib/modules/{release}/kernel")
    by_name = {path.name.partition(".")[0]: path for path in modules.rglob("*.ko*")}
    pending = [name for name in by_name if _MODULES.fullmatch(name)]
    keep: set[Path] = set()
    while pending:
        module = by_name[pending.pop()]
        keep.add(module)
        content = lzma.decompress(module.read_bytes()) if module.suffix == ".xz" else module.read_bytes()
        for names in re.findall(rb"\0depends=([\w,-]+)\0", content):
            pending += names.decode().split(",")
    for path in sorted(modules.rglob("*"), reverse=True):
        if path.is_file() and path not in keep:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
