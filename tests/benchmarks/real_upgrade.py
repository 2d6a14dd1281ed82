"""How long a kernel upgrade keeps a node with NVIDIA's real module unschedulable, with and without building ahead."""

from __future__ import annotations

import os
import time
from functools import partial

from tests.lab import Lab, LabError, host, profiles, real_debian

from .harness import own_lab, unschedulable_seconds

_PROFILE = "debian12-real"


def _play(lab: Lab, playbook: str, **variables: object) -> None:
    host.say(" ".join([f"{playbook}.yml", *(f"{name}={value}" for name, value in variables.items())]))
    lab.run(lab.playbook_command(playbook, **variables), check=True)


def _upgrade(lab: Lab, kernel: str, *, ahead: bool) -> tuple[float, float]:
    """Return the seconds out of service and those of the whole playbook, for a kernel that has no build yet."""
    node = lab.nodes[0]
    parts = node.run("dkms status; ls /usr/src /boot/vmlinuz-*").stdout.splitlines()
    if left := [part for part in parts if kernel in part]:
        raise LabError(f"the node has {', '.join(left)} before the upgrade")
    started = time.monotonic()
    away = unschedulable_seconds(
        lab, partial(_play, lab, "rolling_upgrade", kernel_version=kernel, kernel_build_ahead=ahead)
    )
    if node.run("uname -r").stdout.strip() != kernel:
        raise LabError(f"the node does not run {kernel} after the upgrade")
    return away, time.monotonic() - started


def main() -> None:
    with own_lab("real", 1, _PROFILE) as lab:
        parts = real_debian.parts(profiles.find(_PROFILE).system)
        _play(lab, "node_setup")
        times = {"under drain": _upgrade(lab, parts.new_kernel, ahead=False)}
        _play(lab, "rollback")
        times["ahead"] = _upgrade(lab, parts.new_kernel, ahead=True)
    cores = len(os.sched_getaffinity(0))
    print(f"NVIDIA's open modules {parts.driver}, from {parts.old_kernel} to {parts.new_kernel}, on {cores} cores")
    for name, (away, whole) in times.items():
        print(f"{name}: unschedulable for {away:.1f} s, in a run of {whole:.0f} s")
    print(f"ahead/under drain: {times['ahead'][0] / times['under drain'][0]:.2f}")


if __name__ == "__main__":
    main()
