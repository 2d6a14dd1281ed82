#!/usr/bin/python3
"""mstflint's `query` and `burn`, for an adapter and an image that are JSON files.

It follows Mellanox/mstflint at b9d9e844a14a: QuerySubCommand::printInfo, BurnSubCommand::checkFwVersion and burnFs3 in
flint/subcommands.cpp, and the messages and exit codes in flint/err_msgs.h. A burn lasts while the file `hold` exists.
"""

import argparse
import json
import sys
import time
from pathlib import Path

STATE = Path("/var/lib/lab/mstflint")
BOOT = Path("/proc/sys/kernel/random/boot_id").read_text()
FAILED, BURN_ABORTED = 1, 7


def load(path, kind):
    try:
        return json.loads(path.read_text())
    except (OSError, ValueError):
        print(f"-E- Cannot open {kind}: {path.name}.")
        sys.exit(FAILED)


def query(flash):
    print("Image type:            FS4")
    print(f"FW Version:            {flash['version']}")
    if flash.get("burnt_in_boot") == BOOT:
        print(f"FW Version(Running):   {flash['replaced']}")
    print(f"PSID:                  {flash['psid']}")


def numbers(flash):
    return [int(part) for part in flash["version"].split(".")]


def burn(device, image, says_yes):
    flash = load(device, "Device")
    print(f"\n    Current FW version on flash:  {flash['version']}")
    print(f"    New FW version:               {image['version']}")
    if numbers(flash) >= numbers(image) and not says_yes:
        sys.exit(BURN_ABORTED)
    if flash["psid"] != image["psid"]:
        sys.exit(FAILED)
    while (STATE / "hold").exists():
        time.sleep(0.2)
    device.write_text(json.dumps({**image, "burnt_in_boot": BOOT, "replaced": flash["version"]}))
    print("-I- To load new FW, issue system-level reset or use mstfwreset where applicable.")


def main():
    with (STATE / "calls").open("a") as calls:
        print(*sys.argv[1:], file=calls)
    parser = argparse.ArgumentParser()
    parser.add_argument("-d", "--device", type=STATE.joinpath)
    parser.add_argument("-i", "--image", type=Path)
    parser.add_argument("-y", "--yes", action="store_true")
    parser.add_argument("--no", action="store_true")
    parser.add_argument("command", choices=("query", "burn"))
    given = parser.parse_args()
    if given.command == "burn":
        burn(given.device, load(given.image, "Image"), given.yes)
    else:
        query(load(given.device, "Device") if given.device else load(given.image, "Image"))


main()
