"""The guests' disk image: Debian 12 on the old kernel, with no driver and in no cluster."""

from __future__ import annotations

import shutil
from pathlib import Path

from .. import cache, downloads, host
from . import disk, packages
from .downloads import Debian
from .next_release import NextRelease

KUBELET = "/usr/local/lib/kubelet"

_OVERLAY = Path(__file__).parent / "root"

# Runs in the tree. Most of it removes work that would cost seconds under emulation and that a guest has no use for.
_CONFIGURE = """
rm /etc/hostname /etc/resolv.conf
touch /etc/resolv.conf
printf '127.0.0.1 localhost\\n' > /etc/hosts
cd /usr/share/initramfs-tools/hooks && rm fsck keymap resume thermal
if [ -d /tmp/lvm ]; then dpkg --install /tmp/lvm/*.deb; rm -r /tmp/lvm; else rm dmsetup; fi
cd /etc/grub.d && chmod -x 05_debian_theme 20_linux_xen 30_os-prober 30_uefi-firmware
systemctl enable lab-network lab-panic
systemctl disable containerd
systemctl set-default multi-user.target
systemctl mask getty@tty1 getty-static serial-getty@ttyS0 e2scrub_reap systemd-binfmt systemd-pstore \\
    proc-sys-fs-binfmt_misc.automount modprobe@.service systemd-update-utmp dev-hugepages.mount dev-mqueue.mount \\
    sys-kernel-tracing.mount apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
openssl req -new -x509 -nodes -days 36500 -subj '/CN=DKMS module signing key' -newkey rsa:2048 \\
    -keyout /var/lib/dkms/mok.key -outform DER -out /var/lib/dkms/mok.pub
dpkg --install /tmp/kernel/*.deb
rm -r /tmp/kernel
if dpkg --status linux-image-amd64 > /dev/null; then apt-mark auto 'linux-image-6*' 'linux-headers-6*'; fi
"""


def disk_image(debian: Debian, next_release: NextRelease | None = None) -> Path:
    """Return the image. That of a guest which can move to the next release has its root on LVM."""
    kubelet = downloads.kubernetes_programs() / "kubelet"
    overlay = {f"/{path.relative_to(_OVERLAY)}": path.read_bytes() for path in _OVERLAY.rglob("*") if path.is_file()}
    files = {**overlay, **packages.apt_source()}

    def build(directory: Path) -> None:
        tree = directory / "tree"
        host.run(["cp", "--archive", debian.tree, tree])
        for name, content in files.items():
            host.write(tree / name.lstrip("/"), content, 0o755 if content[:2] == b"#!" else 0o644)
        shutil.copy(kubelet, tree / KUBELET.lstrip("/"))
        shutil.copytree(debian.directory / debian.old.release, tree / "tmp/kernel")
        if next_release:
            shutil.copytree(next_release.lvm, tree / "tmp/lvm")
        enter = 'mount -t proc proc "$1/proc" && exec chroot "$1" sh -ec "$2"'
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND": "noninteractive"}
        host.run_isolated(["sh", "-c", enter, "sh", tree, _CONFIGURE], env=environment)
        (disk.build_with_lvm if next_release else disk.build)(tree, debian.old.release, directory / "disk.raw")
        shutil.rmtree(tree)

    recipe = (_CONFIGURE, Path(disk.__file__).read_text())
    return cache.artefact("vm-disk", (debian, next_release, kubelet, sorted(files.items()), recipe), build) / "disk.raw"
