#!/usr/bin/python3 -I
"""Stand-in for nvidia-smi. It knows

`-q -x`, `--query-gpu`, `-L`, `nvlink --status`, `-pm`, `-mig`, `--gpu-reset` and `mig -cgi`.

The wording and the exit statuses are those of Debian's nvidia-smi 550.163.01, run over a simulated NVML. Like it, this
exits 0 when MIG cannot be turned on, and when there is no GPU to make instances on.
"""

import argparse
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

sys.path.insert(0, "/usr/lib/lab")
from guest.kit_nvidia import Gpu, State, is_from_container, working
from guest.model import Boot

FLAGS = Path("/run/lab/flags")
LIBRARY = Path("/usr/lib/nvidia/version")


def fail(status: int, text: str) -> NoReturn:
    print(text)
    sys.exit(status)


def elements(tree: dict, depth: int = 2) -> str:
    pad = "\t" * depth
    return "".join(
        f"{pad}<{tag}>\n{elements(value, depth + 1)}{pad}</{tag}>\n"
        if isinstance(value, dict)
        else f"{pad}<{tag}>{value}</{tag}>\n"
        for tag, value in tree.items()
    )


def describe(gpu: Gpu, state: State, fabric: bool) -> dict:
    def answer(kind: str, yes: str = "Yes", no: str = "No") -> str:
        return yes if kind in gpu.faults else no

    mig = "Enabled" if str(gpu.index) in state.mig else "Disabled"
    slowdown = answer("thermal-slowdown", "Active", "Not Active")
    reasons = {"gpu_idle": "Active", "sw_power_cap": "Not Active", "hw_slowdown": slowdown}
    reasons |= {"hw_thermal_slowdown": slowdown, "hw_power_brake_slowdown": "Not Active"}
    errors = dict.fromkeys(("sram_correctable", "sram_uncorrectable_parity", "sram_uncorrectable_secded"), 0)
    errors |= {"dram_correctable": 0, "dram_uncorrectable": gpu.uncorrectable}
    return {
        "product_name": gpu.model.product,
        "persistence_mode": "Enabled" if state.persistent else "Disabled",
        "mig_mode": {"current_mig": mig, "pending_mig": mig},
        "serial": f"165{int(gpu.uuid[-8:], 16):010}",
        "uuid": gpu.uuid,
        "minor_number": gpu.index,
        "vbios_version": "96.00.99.00.01",
        # These two as in the capture nvidia-smi/qx-8xh100-580.xml.
        "board_part_number": "692-2G520-0200-000",
        "platformInfo": {"chassis_serial_number": "N/A", "slot_number": "N/A", "module_id": (gpu.index + 4) % 8 + 1},
        "gpu_recovery_action": "None",
        "pci": {
            "pci_device_id": f"{gpu.model.device_id:04X}10DE",
            "pci_bus_id": f"0000{gpu.address.upper()}",
            "pci_gpu_link_info": {
                "pcie_gen": {"max_link_gen": 5, "current_link_gen": 5},
                "link_widths": {"max_link_width": "16x", "current_link_width": f"{gpu.link_width}x"},
            },
            "replay_counter": gpu.replays,
        },
        "clocks_event_reasons": {f"clocks_event_reason_{name}": value for name, value in reasons.items()},
        "fb_memory_usage": {"total": f"{gpu.model.memory} MiB", "used": "0 MiB"},
        "ecc_errors": {"volatile": errors, "aggregate": errors | {"sram_threshold_exceeded": "No"}},
        "remapped_rows": {
            "remapped_row_corr": 0,
            "remapped_row_unc": int("remap-pending" in gpu.faults),
            "remapped_row_pending": answer("remap-pending"),
            "remapped_row_failure": answer("remap-failed"),
        },
        "temperature": {"gpu_temp": f"{gpu.temperature} C", "memory_temp": f"{gpu.temperature + 6} C"},
        "gpu_power_readings": {"instant_power_draw": "68.92 W", "current_power_limit": "700.00 W"},
        "fabric": {"state": "Completed", "status": "Success"} if fabric else {"state": "In Progress", "status": "N/A"},
        "supported_clocks": {"supported_mem_clock": {"value": "2619 MHz", "supported_graphics_clock": "1980 MHz"}},
        "processes": {},
    }


def fabric_manager_runs() -> bool:
    if not is_from_container(Boot.load()):
        return (
            subprocess.run(["systemctl", "is-active", "--quiet", "nvidia-fabricmanager"], check=False).returncode == 0
        )
    for name in Path("/proc").glob("[0-9]*/comm"):
        with suppress(OSError):
            if name.read_text() == "nv-fabricmanage\n":  # the kernel keeps 15 letters
                return True
    return False


def query(gpus: list[Gpu], state: State, version: str) -> None:
    fabric = fabric_manager_runs() and not (FLAGS / "fabric-down").exists()
    print('<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">\n<nvidia_smi_log>')
    print(elements({"driver_version": version, "attached_gpus": len(gpus)}, 1), end="")
    for gpu in gpus:
        print(f'\t<gpu id="0000{gpu.address.upper()}">\n{elements(describe(gpu, state, fabric))}\t</gpu>\n')
    print("</nvidia_smi_log>")


def listing(gpus: dict[int, Gpu], state: State, *, links: bool) -> None:
    for index, gpu in gpus.items():
        print(f"GPU {index}: {gpu.model.product} (UUID: {gpu.uuid})")
        for number, (identity, profile) in enumerate({}.items() if links else state.instances(gpu).items()):
            print(f"  MIG {profile:<11} Device {number:2}: (UUID: {identity})")
        if links and str(gpu.index) in state.mig:
            print("Nvlink queries are not supported for Devices in MIG mode")  # as driver 590 words it
            continue
        for link in range(18 if links else 0):
            down = "nvlink-down" in gpu.faults and link == 3
            print(f"\t Link {link}: {'<inactive>' if down else f'{gpu.model.link_rate} GB/s'}")


def create(gpu: Gpu, state: State, profiles: list[str]) -> None:
    instances = state.mig[str(gpu.index)]
    for profile in profiles:
        if profile not in gpu.model.mig_profiles:
            fail(2, "Failed to create GPU instances: Invalid Argument")
        if sum(int(name[0]) for name in (*instances, profile)) > 7:
            fail(6, "Failed to create GPU instances: Insufficient Resources")
        instances.append(profile)
        state.save()
        print(
            f"Successfully created GPU instance ID {len(instances):2} on GPU {gpu.index:2} using profile MIG {profile}"
        )


def set_mig_mode(gpu: Gpu, state: State, *, on: bool) -> None:
    verb, address = "enable" if on else "disable", f"0000{gpu.address.upper()}"
    if "mig-unsupported" in gpu.faults:
        print(f"Unable to {verb} MIG Mode for GPU {address}: Not Supported\nTreating as warning and moving on.")
        return
    if on:
        state.mig.setdefault(str(gpu.index), [])
    else:
        state.mig.pop(str(gpu.index), None)
    print(f"{verb.title()}d MIG Mode for GPU {address}")


def reset() -> None:
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if str(descriptor.readlink()).startswith("/dev/nvidia"):
                fail(255, "The following GPUs could not be reset:\n  In use by another client")
    State().save()
    os.execv("/usr/lib/lab/refresh", ["refresh", "reset"])


def main() -> None:
    flags = argparse.ArgumentParser(prog="nvidia-smi", allow_abbrev=False)
    flags.add_argument("command", nargs="?", choices=("nvlink", "mig"))
    for names in (("-q",), ("-x",), ("-L",), ("-s", "--status"), ("-C",), ("-r", "--gpu-reset")):
        flags.add_argument(*names, action="store_true")
    for name in ("-i", "-pm", "-mig", "-cgi", "--query-gpu", "--format"):
        flags.add_argument(name)
    options = flags.parse_args()
    if not LIBRARY.exists():  # a driver container's program, run outside its root
        fail(12, "NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.")
    version, library = Boot.load().modules.get("nvidia"), LIBRARY.read_text().strip()
    if not version:
        fail(9, "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n")
    if library != version or (FLAGS / "driver-mismatch").exists():
        fail(18, f"Failed to initialize NVML: Driver/library version mismatch\nNVML library version: {library[:7]}")
    state = State.load()
    gpus = {n: gpu for n, gpu in enumerate(working()) if options.i is None or str(n) in options.i.split(",")}
    if not gpus:
        fail(6, "No devices were found")
    if options.q and options.x:
        query(list(gpus.values()), state, version)
    elif options.query_gpu and options.format in ("csv,noheader", "csv,noheader,nounits"):
        for gpu in gpus.values():
            mask = 0x48 if "thermal-slowdown" in gpu.faults else 0x1
            fields = {"pci.bus_id": f"0000{gpu.address.upper()}", "temperature.gpu": gpu.temperature}
            fields["driver_version"] = version
            fields["clocks_throttle_reasons.active"] = fields["clocks_event_reasons.active"] = f"0x{mask:016X}"
            print(*(fields[name] for name in options.query_gpu.split(",")), sep=", ")
    elif options.L or (options.command == "nvlink" and options.status):
        listing(gpus, state, links=not options.L)
    elif options.command == "mig" and options.cgi and options.C:
        if not (sliced := [gpu for gpu in gpus.values() if str(gpu.index) in state.mig]):
            print("No MIG-enabled devices found.")
        for gpu in sliced:
            create(gpu, state, options.cgi.split(","))
    elif options.gpu_reset:
        reset()
    elif options.pm or options.mig:
        state.persistent = options.pm == "1" if options.pm else state.persistent
        for gpu in gpus.values() if options.mig else ():
            set_mig_mode(gpu, state, on=options.mig == "1")
        state.save()
        print("All done.")
    else:
        fail(2, __doc__)


if __name__ == "__main__":
    main()
