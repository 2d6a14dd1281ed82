#!/usr/bin/python3
"""Stand-in for npu-smi: `info`, `info -l`, `info -m`, `info -t board|ecc|health` and `set -t reset`."""

import json
import os
import re
import sys
from pathlib import Path

STATE = Path("/sys/devices/virtual/ascend/chips.json")


def fields(*pairs, width=31):
    for key, value in pairs:
        print(f"\t{key:<{width}}: {value}")


def table(chips):
    info = Path("/usr/local/Ascend/driver/version.info").read_text()
    version = re.search(r"^Version=(.*)", info, re.MULTILINE)[1]
    has_hbm = not chips[0]["name"].startswith("310")
    second = "Device" if not has_hbm else "Phy-ID" if chips[0]["name"] == "Ascend910" else ""

    def border(mark):
        print(f"+{mark * 27}+{mark * 15}+{mark * 52}+")

    def row(first, middle, last):
        print(f"| {first:<26}| {middle:<14}| {last:<51}|")

    print(f"+{'-' * 96}+\n| {f'npu-smi {version:<25}Version: {version}':<95}|")
    border("-")
    row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)")
    row(f"Chip  {second}", "Bus-Id", "AICore(%)   Memory-Usage(MB)" + "  HBM-Usage(MB)" * has_hbm)
    for chip in chips:
        border("-" if chip["chip"] else "=")
        power = "NA" if not has_hbm else "-" if chip["chip"] else chip["power"]
        row(f"{chip['card']:<6}{chip['name']}", chip["health"], f"{power:<12}{chip['temperature']:<18}0    / 0")
        usage = "0    / 0          " * has_hbm + f"3133 / {chip['memory_mib']}"
        row(f"{chip['chip']:<6}{chip['logic_id'] if second else ''}", chip["pci_address"].upper(), f"{0:<12}{usage}")
    border("=")
    border("-")
    row("NPU     Chip", "Process id", "Process name             | Process memory(MB)")
    border("=")
    for card in sorted({chip["card"] for chip in chips}):
        print(f"| {f'No running processes found in NPU {card}':<95}|")
        border("=")


def mapping(chips):
    physical = chips[0]["name"] == "Ascend910"
    rows = [["NPU ID", "Chip ID", "Chip Logic ID", *["Chip Phy-ID"] * physical, "Chip Name"]]
    for card in sorted({chip["card"] for chip in chips}):
        own = [chip for chip in chips if chip["card"] == card]
        name = own[0]["name"] if physical else f"Ascend {own[0]['name']}"
        rows += [[card, chip["chip"], *[chip["logic_id"]] * (1 + physical), name] for chip in own]
        rows.append([card, len(own), *"-" * (1 + physical), "Mcu"])
    for cells in rows:
        print("\t" + "".join(f"{cell:<31}" for cell in cells).rstrip())


def board(state, chips):
    first = chips[0]
    # The slot as in the capture npu-smi/board-910a.txt, and the product name as in outputs that users have published.
    fields(("NPU ID", first["card"]), ("Product Name", "IT21HMDC_Bin5"), ("Slot ID", first["card"]))
    fields(("Manufacturer", "Huawei"), ("Serial Number", first["serial"]))
    fields(("Software Version", state["driver"]), ("Firmware Version", state["firmware"]), ("Compatibility", "OK"))
    fields(("PCIe Bus Info", first["pci_address"].upper()), ("PCI Vendor ID", "0x19E5"))
    fields(("PCI Device ID", f"0x{first['device_id']:04X}"), ("Chip Count", len(chips)))


def ecc(chips):
    fields(("NPU ID", chips[0]["card"]), ("Chip Count", len(chips)), width=41)
    memory = "DDR" if chips[0]["name"].startswith("310") else "HBM"
    for chip in chips:
        print()
        for counter in ("Error Count", "Aggregate Total Err Cnt", "Isolated Pages Count"):
            single, double = (f"{memory} {bits} Bit {counter}" for bits in ("Single", "Double"))
            fields((single, 0), (double, chip["double_bit_errors"]), width=41)
        fields(("Chip ID", chip["chip"]), width=41)


def main():
    arguments = sys.argv[1:]
    state = json.loads(STATE.read_text()) if STATE.exists() else {"chips": []}
    if not state["chips"]:
        print("dcmi module initialize failed. ret is -8005")
        return 1
    if arguments == ["info"]:
        return table(state["chips"])
    if arguments == ["info", "-m"]:
        return mapping(state["chips"])
    cards = [chip["card"] for chip in state["chips"]]
    if arguments == ["info", "-l"]:
        fields(("Total Count", len(set(cards))))
        for card in sorted(set(cards)):
            print()
            fields(("NPU ID", card), ("Chip Count", cards.count(card)))
        return 0
    options = {arguments[at]: arguments[at + 1] for at in range(1, len(arguments) - 1, 2)}
    chips = [chip for chip in state["chips"] if str(chip["card"]) == options.get("-i")]
    if not chips:
        print("Invalid card id.\nError parameter of -i")
        return 1
    if arguments[0] == "set" and options.get("-t") == "reset" and "-c" in options:
        if input("Resetting a chip interrupts what runs on it. Continue? (y/n)\n") != "y":
            return 1
        os.execv("/usr/lib/lab/refresh", ["refresh", "reset"])
    if options.get("-t") == "board":
        return board(state, chips)
    if options.get("-t") == "ecc":
        return ecc(chips)
    if options.get("-t") == "health" and "-c" in options:
        health = chips[int(options["-c"])]["health"]
        code, text = ("NA", "NA") if health == "OK" else ("80E01801", "node type=HBM, sensor type=RAS State")
        return fields(("Health Status", health), ("Error Code", code), ("Error Information", text))
    print("Error parameter of -t")
    return 1


if __name__ == "__main__":
    sys.exit(main())
