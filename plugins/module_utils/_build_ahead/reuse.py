"""Proving that a build which was made ahead is the one that DKMS would make now, and handing it to DKMS.

DKMS runs as for any build, with a copy in place of the compiler. So it strips, signs, compresses and installs the
modules itself, and runs the source's own POST_BUILD.
"""

from __future__ import annotations

import hashlib
import shlex
from pathlib import Path
from typing import Mapping, Sequence

from .._system import job
from .._system.commands import read, run, write
from .specification import HOME, KEPT, UNIT, stored_spec

INPUTS = "inputs"  # in KEPT/KERNEL: the digest of what the builds were made from
SYMBOLS = "symbols"  # in KEPT/KERNEL/NAME: the output of `list_symbols`. It is written last
BUILD = "build"  # in KEPT/KERNEL/NAME: the build's directory as the compiler left it
STOP = ("systemctl", "stop", UNIT)
_PROGRAMS = "gcc gcc-* *-gcc *-gcc-[0-9]* cc clang* as *-as ld ld.bfd ld.lld *-ld make pahole dkms"
_LIST_INPUTS = f"""
    set -f
    for directory in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin '/opt/rh/*/root/usr/bin'; do
        for program in {_PROGRAMS}; do programs="$programs $directory/$program"; done
    done
    set +f
    find -L "$@" $programs /usr/lib*/gcc/*/*/cc1 /opt/rh/*/root/usr/libexec/gcc/*/*/cc1 \
        /etc/dkms/*.conf /etc/dkms/framework.conf.d/*.conf /etc/os-release -type f -exec b2sum {{}} +
"""


def source_of(name: str, version: str) -> str:
    return f"/usr/src/{name}-{version}"


def digest_inputs(kernel: str, versions: Mapping[str, str], prefix: Sequence[str] = ()) -> str | None:
    """Return a digest of the modules' sources, the kernel's headers, the compiler, and DKMS with its options.

    It is None if the sources or the headers cannot be read. `prefix` is a command that leads into another root.
    """
    sources, headers = [source_of(*module) for module in versions.items()], f"/lib/modules/{kernel}"
    argv = [*prefix, "sh", "-c", _LIST_INPUTS, "sh", *sources, f"{headers}/build", f"{headers}/source"]
    listing = run(argv, timeout=3600).stdout
    needed = [f"{headers}/build/Makefile", *(f"{source}/dkms.conf" for source in sources)]
    if not all(f"  {path}\n" in listing for path in needed):
        return None
    return hashlib.sha256("\n".join(sorted(listing.splitlines())).encode()).hexdigest()


def list_symbols(kernel: str) -> str:
    """Return a shell command that identifies what other drivers offer a module to link against, as RDMA's does."""
    own = f"\\( -path {shlex.quote(f'*{kernel}*')} -o -path '*/default/*' \\)"
    return f"find -L /usr/src -maxdepth 4 -name Module.symvers {own} -exec sha256sum {{}} + 2>/dev/null | sort"


def _configuration(name: str, version: str, kept: Path) -> str:
    """Return a dkms.conf that is the source's own, but for a copy in place of all that leads up to the modules."""
    return f""". {source_of(name, version)}/dkms.conf
unset MAKE MAKE_MATCH PATCH PATCH_MATCH PRE_BUILD
MAKE[0]="cp -aT --remove-destination {kept / BUILD} $dkms_tree/{name}/{version}/build"
[ -z "$CLEAN" ] || CLEAN=true
"""


def _steps(name: str, version: str, kernel: str) -> list[job.Step]:
    kept, configuration = KEPT / kernel / name, HOME / f"{name}-{kernel}.conf"
    write(configuration, _configuration(name, version, kept))
    title, which = f"signing the {name} {version} that was built ahead for {kernel}", ["-m", name, "-v", version]
    # Only now are the modules before it, and its own POST_BUILD, through.
    discard = shlex.join(["dkms", "remove", *which, "-k", kernel])
    is_unbuilt = f"[ ! -d /var/lib/dkms/{name}/{version}/{kernel} ]"  # DKMS 2.8 then fails to remove it
    compare = f'[ "$({list_symbols(kernel)})" = "$(cat {kept / SYMBOLS})" ] || {is_unbuilt} || {discard}'
    return [
        job.Step(title, ["dkms", "build", "-c", str(configuration), *which, "-k", kernel], optional=True),
        job.Step(title, ["sh", "-c", compare]),
    ]


def steps(kernel: str, versions: Mapping[str, str], due: Sequence[str]) -> dict[str, list[job.Step]]:
    """Return, for each due module whose build can be used, the steps after which DKMS has only to install it.

    `versions` has all the modules for the kernel, since each may read those before it.
    """
    kept = [name for name in due if (KEPT / kernel / name / SYMBOLS).exists()] if stored_spec() else []
    recorded = read(KEPT / kernel / INPUTS) if kept else None
    if not recorded or recorded != digest_inputs(kernel, versions):
        return {}
    return {name: _steps(name, versions[name], kernel) for name in kept}


def afterwards() -> list[Sequence[str]]:
    """Return the commands that throw away all that was built ahead."""
    return [STOP] if HOME.exists() else []
