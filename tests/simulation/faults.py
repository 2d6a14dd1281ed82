"""What can go wrong during a run. Each function does one kind of harm, and returns False if it found no way to."""

from __future__ import annotations

from .history import HOOKS, Fault, Run
from .node import PROFILES

CONFIG = "/etc/containerd/config.toml"


def _kill(_world, controller, _machine, _size) -> bool:
    controller.alive = False
    return True


def _lose_ssh(world, _controller, machine, size) -> bool:
    world.ssh_lost_until[machine.name] = world.timeline.now + (15, 200, 4000)[size]
    return True


def _cut_power(_world, _controller, machine, _size) -> bool:
    if machine.is_off:  # it would stay so
        return False
    machine.power_cut()
    return True


def _spoil_kernel(spoiled: set[str], world, controller, machine, size) -> bool:
    """Spoil a kernel that the run may boot, but not the one that the node depends on now."""
    targets = world.targets(machine.name)
    wanted = (controller.variables.get(machine.name, targets[0]), *targets)
    kernels = [each["kernel_version"] for each in wanted if each["kernel_version"] != machine.stack()["kernel"]]
    kernel = kernels[0 if size else -1]
    if kernel in spoiled or not machine.up:
        return False
    spoiled.add(kernel)
    if not machine.starts(machine.grub.default_entry()):
        spoiled.remove(kernel)
    return kernel in spoiled


def _panic(world, controller, machine, size) -> bool:
    return _spoil_kernel(machine.panics, world, controller, machine, size)


def _hang(world, controller, machine, size) -> bool:
    return _spoil_kernel(machine.hangs, world, controller, machine, size)


def _stick_device(world, controller, machine, _size) -> bool:
    machine.needs_cold_boot = True
    return _lose_device(world, controller, machine, 2)


def _lose_bmc(world, _controller, machine, size) -> bool:
    if bmc := world.bmcs.get(machine.name):
        bmc.down_until = world.timeline.now + (15, 200, 4000)[size]
    return bool(bmc)


def _update_firmware(world, _controller, machine, size) -> bool:
    """Someone flashes through the BMC. It takes an hour, now or in the next boot."""
    if not (bmc := world.bmcs.get(machine.name)) or machine.is_off:
        return False
    bmc.service.tasks.flash_seconds = 3600
    task = bmc.service.start_update("bios", "next", at_next_boot=bool(size))
    task.ends = task.ends if size else world.timeline.now + 3600
    return True


def _fail_upgrade(_world, _controller, machine, size) -> bool:
    """A package of the next release does not unpack. If it is Python, no module runs afterwards."""
    if machine.releases:
        machine.releases.failing_package = "python3" if size == 2 else "base-files"
    return bool(machine.releases)


def _lose_network(_world, _controller, machine, _size) -> bool:
    if is_due := bool(machine.releases) and machine.releases.booted == machine.releases.old:
        machine.releases.has_no_network = True
    return is_due


def _fill_snapshot(_world, _controller, machine, _size) -> bool:
    lvm = machine.releases and machine.releases.lvm
    if is_open := bool(lvm and lvm.snapshot) and not machine.read("/boot/accel-nodes-return.txt"):
        lvm.is_full = True
    return is_open


def _lose_bundle(world, _controller, _machine, size) -> bool:
    if world.bundle:
        world.bundle.down_until = world.timeline.now + (15, 200, 4000)[size]
    return bool(world.bundle)


def _damage_bundle(world, _controller, _machine, _size) -> bool:
    if world.bundle:
        world.bundle.is_damaged = True
    return bool(world.bundle)


def _collect_images(world, _controller, machine, _size) -> bool:
    return bool(machine.images) and machine.images.collect(world.cluster.store.pods_on(machine.name))


def _fail_builds(_world, _controller, machine, size) -> bool:
    machine.failing_builds += (1, 1, 3)[size]
    return True


def _lose_api(world, _controller, _machine, size) -> bool:
    world.api_lost_until = world.timeline.now + (1, 90, 400)[size]
    return True


def _second_controller(world, controller, _machine, size) -> bool:
    """The first one stands still meanwhile, but for its heartbeat. The second one's clock is ten minutes ahead."""
    if not controller.step:
        return False
    playbook = ("rolling_upgrade", "rollback", "recover")[size]
    ahead = (Fault("skewed clock"),) if size != 1 else ()
    world.run(Run(playbook, target=3, elsewhere=size != 1, faults=ahead))
    return True


def _skew(_world, controller, _machine, size) -> bool:
    controller.clock.skew = (600, -600, -7200)[size]
    return True


def _lose_device(world, _controller, machine, size) -> bool:
    machine.lose_device(until_reboot=size < 2)
    world.oracle.nodes[machine.name].broke_at = world.timeline.now
    return True


def _arrive(world, _controller, machine, size) -> bool:
    """Pods for this node: a Deployment, a Job that an eviction would fail, or pods that tolerate the gate."""
    options = (
        {"replicas": 2},
        {"kind": "Job", "backoff_limit": 0, "seconds": 400},
        {"tolerations": [{"operator": "Exists"}]},
    )
    name = f"late{len(world.arrivals)}"
    world.arrivals.append(name)
    world.cluster.deploy(
        name, resource=PROFILES[world.vendors[machine.name]].resource, node=machine.name, **options[size]
    )
    return True


def _cordon(world, _controller, machine, _size) -> bool:
    """A cordon on top of another cannot be seen by anyone, nor one in place of the gate's. Neither is made."""
    node = world.cluster.node(machine.name)
    if not node or node["spec"].get("unschedulable"):
        return False
    facts = world.oracle.nodes[machine.name]
    if (facts.opened_by_hand or facts.opened_by_operator) and "accel.nodes/verified" not in node["metadata"]["labels"]:
        return False
    world.cluster.cordon(machine.name)
    facts.foreign_cordon = True
    return True


def _uncordon(world, _controller, machine, _size) -> bool:
    node = world.cluster.node(machine.name)
    if not (node and node["spec"].get("unschedulable")):
        return False
    world.oracle.nodes[machine.name].opened(world.timeline.now, by_hand=True)
    world.cluster.uncordon(machine.name)
    return True


def _delete_node(world, _controller, machine, _size) -> bool:
    if not world.cluster.node(machine.name):
        return False
    # An operator offers the devices of any Node that registers, so deleting one of its own opens that for good.
    is_operated = bool(world.operator) and machine.name in world.operator.machines
    world.oracle.nodes[machine.name].opened(world.timeline.now, by_hand=is_operated)
    world.cluster.delete_node(machine.name)
    return True


def _hold(world, _controller, machine, size) -> bool:
    package = ("kubelet", "kubeadm", "containerd")[size]
    machine.hold(package)
    world.oracle.nodes[machine.name].foreign_holds.append(package)
    return True


def _edit(world, _controller, machine, _size) -> bool:
    edits = world.oracle.nodes[machine.name].foreign_lines
    if not machine.up or "/etc" in machine.read_only:
        return False
    edits.append(f"# the site's own line {len(edits)}")
    machine.edit(CONFIG, edits[-1])
    return True


def _read_only(_world, _controller, machine, size) -> bool:
    machine.read_only.add("/boot" if size else "/etc")
    return True


def _spoil_hook(_world, controller, _machine, size) -> bool:
    if controller.step not in HOOKS:
        return False
    controller.hook_mishap = ("fails", "cut off", "reboots")[size]
    return True


KINDS = {
    "kill": _kill,
    "lost SSH": _lose_ssh,
    "power cut": _cut_power,
    "panic": _panic,
    "failed build": _fail_builds,
    "API errors": _lose_api,
    "second controller": _second_controller,
    "skewed clock": _skew,
    "lost device": _lose_device,
    "arriving pods": _arrive,
    "foreign cordon": _cordon,
    "foreign uncordon": _uncordon,
    "foreign hold": _hold,
    "foreign edit": _edit,
    "deleted Node": _delete_node,
    "read-only disk": _read_only,
    "hook": _spoil_hook,
    "hang": _hang,
    "stuck device": _stick_device,
    "BMC down": _lose_bmc,
    "firmware update": _update_firmware,
    "failed upgrade": _fail_upgrade,
    "no network": _lose_network,
    "full snapshot": _fill_snapshot,
    "bundle down": _lose_bundle,
    "damaged bundle": _damage_bundle,
    "collected images": _collect_images,
}


class Trigger:
    """Follows a run's calls, and strikes when its fault is due. A call that the step lacks falls to the next steps."""

    def __init__(self, world, fault: Fault) -> None:
        self.world, self.fault = world, fault
        self.turns, self.calls = fault.turn, fault.call
        self.new_step = self.armed = self.done = False

    def step(self, _controller) -> None:
        self.new_step = True

    def contact(self, controller, what: str, after: bool) -> None:
        if self.new_step and not self.armed and controller.step == self.fault.step:
            self.armed, self.turns = not self.turns, self.turns - 1
        self.new_step = False
        if self.armed and not self.done and after == self.fault.after and self.fault.on in what:
            self.done, self.calls = not self.calls, self.calls - 1
            if self.done:
                self.strike(controller, f"{'after' if after else 'before'} {what} in {controller.step}")

    def strike(self, controller, when: str) -> None:
        world, fault = self.world, self.fault
        own = fault.node is None and controller.host
        machine = world.machines[own or world.host(fault.node or 0)]
        position = len(world.log)
        if KINDS[fault.kind](world, controller, machine, fault.size):
            world.log.insert(
                position, (world.timeline.now, f"FAULT {fault.kind} ({fault.size}), {machine.name}, {when}")
            )
            world.struck.append(fault.kind)
