"""A lab with one QEMU guest. ACCEL_LAB names the lab; the default is `vm`."""

from __future__ import annotations

import argparse
import os
import sys

from ..host import LabError, say
from ..lab import Lab
from .lab import guest_of, up


def _start(lab: Lab) -> None:
    was_up = lab.is_up
    try:
        guest = up(lab)
        guest.create()
    except BaseException:
        if not was_up:
            lab.down()
        raise
    say(f"{guest.name} runs {guest.debian.old.release}, and {guest.debian.new.release} is on offer")
    say(f"the inventory is {lab.inventory}, and the console is in {guest.machine.serial_log}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.lab.vm", description=__doc__)
    command = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    command("up", help="start the lab with a new guest")
    command("ssh", help="log in to the guest, or run a command there").add_argument("words", nargs=argparse.REMAINDER)
    command("down", help="stop the lab and discard the guest")
    options = parser.parse_args()
    try:
        lab = Lab(os.environ.get("ACCEL_LAB") or "vm")
        if options.command == "up":
            _start(lab)
        elif options.command == "down":
            lab.down()
        else:
            argv = guest_of(lab).remote.command(*options.words)
            os.execvp(argv[0], argv)
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
