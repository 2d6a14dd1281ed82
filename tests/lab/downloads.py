"""What the lab fetches: a Debian root tree, dnf for it, and the Kubernetes programs."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path

from . import cache, conda, debian_archive, host

KUBERNETES_VERSION = "1.34.3"

NODE_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "udev", "openssh-server", "sudo", "ca-certificates", "python3", "python3-apt"),
    *("iproute2", "iptables", "procps", "kmod", "pciutils", "containerd", "runc", "containernetworking-plugins"),
    *("grub-common", "grub2-common"),
)
_STANDIN_PACKAGES = (
    *("dkms", "make"),
    "tcc",  # satisfies the need of dkms for a C compiler at a hundredth of the size of gcc
    *("busybox-static", "python3-h2"),  # what the container images are made of
)
_DPKG_OPTIONS = ("force-unsafe-io", *(f"path-exclude=/usr/share/{name}/*" for name in ("doc", "man", "locale")))
_CONDA_SPECS = (*(f"kubernetes-{part}=={KUBERNETES_VERSION}" for part in ("server", "node", "client")), "etcd")
_PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl")


def tree_options(packages: Sequence[str]) -> list[str]:
    """Return mmdebstrap's options for a small system that has these packages."""
    return ["--variant=apt", f"--include={','.join(packages)}", *(f"--dpkgopt={each}" for each in _DPKG_OPTIONS)]


def root_tree(suite: str, packages: Sequence[str]) -> Path:
    """Return a root file system of a Debian suite that has these packages, and nothing of the lab."""
    options = tree_options(packages)
    return cache.artefact(suite, options, lambda directory: debian_archive.bootstrap(suite, directory, *options))


def debian_tree(suite: str = "bookworm") -> Path:
    """Return the root file system of the nodes whose kernels and drivers are stand-ins."""
    return root_tree(suite, (*NODE_PACKAGES, *_STANDIN_PACKAGES))


def dnf_layer() -> Path:
    """An overlay layer that gives RPM nodes Debian's dnf and rpm, and cpio, which dracut would bring."""
    tree = debian_tree()
    script = """
        mkdir layer work root && chmod 755 layer
        mount -t overlay overlay -o "lowerdir=$1,upperdir=layer,workdir=work" root
        mount -t proc -o ro proc root/proc
        mount --bind /dev root/dev
        cat /etc/resolv.conf > root/etc/resolv.conf
        DEBIAN_FRONTEND=noninteractive chroot root sh -ec '
            apt-get update
            apt-get install -y --no-install-recommends dnf dnf-plugins-core rpm cpio
            apt-get clean
            rm -r /var/lib/apt/lists/*
        '
    """

    def build(directory: Path) -> None:
        host.run_isolated(["sh", "-ec", script, "build", tree], cwd=directory, umask=0o022)

    return cache.artefact("dnf", (tree.name, script), build) / "layer"


def kubernetes_programs() -> Path:
    """A directory with etcd, the control plane, kubelet and kubectl, from conda-forge."""
    return conda.programs("kubernetes", _CONDA_SPECS, _PROGRAMS)


def locales(*names: str) -> Path:
    """An archive of compiled UTF-8 locales, with the translations of the programs whose output could be read."""
    packages = "locales,libc-bin,gzip,apt,dpkg,coreutils,grub-common,systemd,util-linux-locales,passwd"
    options = ["--variant=extract", f"--include={packages}"]

    def build(directory: Path) -> None:
        tree = directory / "tree"
        debian_archive.bootstrap("bookworm", tree, *options)
        for name in names:
            where = f"/usr/lib/locale/{name}.utf8"
            host.run(["chroot", tree, "/usr/bin/localedef", "--no-archive", "-i", name, "-f", "UTF-8", where])
        texts = [f"usr/share/locale/{each}" for name in names for each in (name, name[:2])]
        members = ["usr/lib/locale", *(path for path in texts if (tree / path).exists())]
        host.run(["tar", "-cf", directory / "locales.tar", "-C", tree, *members])
        shutil.rmtree(tree)

    return cache.artefact("locales", (options, names), build) / "locales.tar"
