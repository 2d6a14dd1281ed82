"""Labs whose only nodes are guests."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from .. import host, inventory
from ..lab import Lab
from . import image, packages
from .guest import Guest


def guest_of(lab: Lab, *, on_lvm: bool = False) -> Guest:
    return Guest(lab.state, lab.cluster, on_lvm=on_lvm)


def up(lab: Lab, *, on_lvm: bool = False) -> Guest:
    """Start the lab with the guests' packages and inventory. The guest exists once `create` has been called."""
    if lab.is_up and lab.nodes:
        raise host.LabError(
            f"the lab {lab.name} has light nodes, which need another driver; set ACCEL_LAB to a new name"
        )
    guest = guest_of(lab, on_lvm=on_lvm)
    image.disk_image(guest.debian, guest.next_release)
    lab.up(nodes=0)
    packages.publish(lab.web.root, guest.debian)
    if guest.next_release:
        packages.publish_next_release(lab.web.root, guest.next_release)
    inventory.write(lab.state, {guest.name: _variables(guest)}, lab.kubeconfig)
    return guest


def up_with_soft_roce(lab: Lab) -> list[Guest]:
    """Boot two guests that share a network and nothing else. The lab has no cluster and no package server."""
    guests = [Guest(lab.state, lab.cluster, number) for number in (1, 2)]
    image.disk_image(guests[0].debian)
    lab.down()
    lab.network.up()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Guest.create_bare, guests))
    inventory.write(lab.state, {guest.name: _variables(guest) for guest in guests}, lab.kubeconfig)
    return guests


def _variables(guest: Guest) -> dict[str, object]:
    return {
        "ansible_host": guest.remote.address,
        "ansible_ssh_timeout": guest.remote.connect_timeout,
        "kernel_version": guest.debian.old.release,
    }
