"""A lab whose only node is a guest."""

from __future__ import annotations

from .. import host, inventory
from ..lab import Lab
from . import image, packages
from .guest import Guest


def guest_of(lab: Lab) -> Guest:
    return Guest(lab.state, lab.cluster)


def up(lab: Lab) -> Guest:
    """Start the lab with the guests' packages and inventory. The guest exists once `create` has been called."""
    if lab.is_up and lab.nodes:
        raise host.LabError(
            f"the lab {lab.name} has light nodes, which need another driver; set ACCEL_LAB to a new name"
        )
    guest = guest_of(lab)
    image.disk_image(guest.debian)
    lab.up(nodes=0)
    packages.publish(lab.web.root, guest.debian)
    variables = {
        "ansible_host": guest.remote.address,
        "ansible_ssh_timeout": guest.remote.connect_timeout,
        "kernel_version": guest.debian.old.release,
    }
    inventory.write(lab.state, {guest.name: variables}, lab.kubeconfig)
    return guest
