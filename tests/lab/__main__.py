"""The lab's command line. ACCEL_LAB names the lab; the default is `demo`."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from typing import NoReturn

from . import packages, profiles
from .host import LabError, say
from .lab import Lab
from .node import fault_kinds

# These hand the rest of the command line, options included, to another program.
_PASS_THROUGH = {
    "exec": "CMD...: run a command in the lab's network, with KUBECONFIG and the inventory set",
    "ssh": "NODE [CMD...]: log in to a node",
    "kubectl": "ARG...: run kubectl against the lab's cluster",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m tests.lab", description=__doc__)
    command = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser
    up = command("up", help="start the lab")
    up.add_argument("--nodes", type=int, default=3)
    up.add_argument("--profile", default=profiles.DEFAULT, help=f"one or more of {','.join(profiles.every())}")
    command("down", help="stop the lab and discard its nodes")
    command("reset", help="make nodes bare again; by default the whole lab").add_argument("nodes", nargs="*")
    add = command("add", help="start a node that has never joined the cluster, and print its name")
    add.add_argument("--profile", default=profiles.DEFAULT, choices=profiles.every())
    add.add_argument("--join", action="store_true", help="join it after all")
    command("join", help="join a node that `add` has started, as it is now").add_argument("node")
    command("inventory", help="print the path of the inventory")
    fault = command("fault", help="break something on a node")
    fault.add_argument("node")
    fault.add_argument("kind", choices=fault_kinds())
    fault.add_argument("--when-kernel", default="", help="only with a kernel whose release starts so")
    fault.add_argument("--when-driver", default="", help="only with this ROCm release, driver release or DKMS version")
    fault.add_argument("--gpu", type=int, default=-1, help="which GPU, from 0; by default the last")
    fault.add_argument("--seconds", type=int, default=30, help="the delay of slow-dpkg")
    fault.add_argument("--value", default="", help="the number or name that some faults take")
    fault.add_argument("--until", default="", choices=("reset", "reboot"), help="what ends it, beside a repair")
    command("use", help="add a kit of stand-ins to the lab").add_argument("kit")
    repair = command("repair", help="end a node's faults")
    repair.add_argument("node")
    repair.add_argument("kind", nargs="?", choices=fault_kinds())
    swap = command("swap", help="replace a GPU by one with another serial number")
    swap.add_argument("node")
    swap.add_argument("--gpu", type=int, default=-1, help="which GPU, from 0; by default the last")
    publish = command("publish", help="offer newer packages; by default of every kind")
    publish.add_argument("what", nargs="?", choices=packages.PUBLISHABLE)
    publish.add_argument("version", nargs="?", help="for rocm; by default every release")
    withdraw = command("withdraw", help="take a ROCm release or a kernel off the server")
    withdraw.add_argument("what", choices=packages.WITHDRAWABLE)
    withdraw.add_argument("version")
    for name, text in _PASS_THROUGH.items():
        command(name, help=text)
    return parser


def _pass_through(lab: Lab, command: str, words: list[str]) -> NoReturn:
    if not words:
        raise LabError(f"usage: {command} {_PASS_THROUGH[command]}")
    if command == "ssh":
        argv = lab.node(words[0]).remote.command(*words[1:])
    else:
        argv = lab.network.command(["kubectl", *words] if command == "kubectl" else words)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvpe(argv[0], argv, lab.environment())


def _carry_out(lab: Lab, options: argparse.Namespace) -> None:
    match options.command:
        case "up":
            lab.up(options.nodes, options.profile)
            say(f"{lab.name} is up, with simulated hardware; its inventory is {lab.inventory}")
        case "down":
            lab.down()
        case "reset":
            lab.reset(*options.nodes)
        case "add":
            print(lab.add(options.profile, joined=options.join).name)
        case "join":
            lab.join(options.node)
        case "inventory":
            print(lab.inventory)
        case "use":
            lab.use(options.kit)
        case "fault":
            details = {
                name: getattr(options, name)
                for name in ("when_kernel", "when_driver", "gpu", "seconds", "value", "until")
            }
            lab.node(options.node).fault(options.kind, **details)
        case "repair":
            lab.node(options.node).repair(options.kind)
        case "swap":
            lab.node(options.node).swap(options.gpu)
        case "publish":
            print(*lab.publish(options.what, options.version), sep="\n")
        case "withdraw":
            lab.withdraw(options.what, options.version)


def main(arguments: list[str]) -> int:
    try:
        if arguments and arguments[0] in _PASS_THROUGH:
            _pass_through(Lab(), arguments[0], arguments[1:])
        options = _parser().parse_args(arguments)
        _carry_out(Lab(), options)
    except LabError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
