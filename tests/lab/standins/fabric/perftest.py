#!/usr/bin/python3 -I
"""perftest's four RDMA programs, by the name that it is called with. The two sides meet over TCP, as the real ones do.

A pod cannot see the node's stand-in sysfs. It asks the node, where `--describe-to-pods` has to be running.

It follows linux-rdma/perftest@00b55b6 src/: perftest_parameters.c for the options that exclude each other, write_bw.c
and write_lat.c for the sweep, and perftest_communication.c for the addresses and for what both ends must agree on.
"""

import argparse
import json
import os
import random
import socket
import struct
import sys
from pathlib import Path

RULE = "-" * 87
NODE = Path("/var/lib/lab")
DESCRIPTION_PORT = 7471
PROGRAM = Path(sys.argv[0]).name
BANDWIDTH = PROGRAM.endswith("_bw")
HEALTHY = {"ib_write_bw": 0.975, "ib_read_bw": 0.96, "ib_write_lat": 1.6, "ib_read_lat": 3.2}  # of the rate, or us
SWEEP = [1 << power for power in range(1, 24)]
LONG_NAMES = {"-s": "--size", "-n": "--iters", "-x": "--gid-index", "-q": "--qp", "-t": "--tx-depth", "-a": "--all"}
FACTORS = {"port-lags": 0.6, "port-latency": 4.0}


def fail(*lines):
    sys.stdout.flush()
    sys.exit("\n".join(lines))


def node_ports():
    path = NODE / "faults.json"
    faults = [
        (fault["kind"], *fault["value"].partition("="))
        for fault in (json.loads(path.read_text()) if path.exists() else [])
    ]
    ports = {}
    for port in Path("/sys/class/infiniband").glob("*/ports/*"):
        device = port.parents[1].name
        ports[f"{device}:{port.name}"] = {
            **{name: (port / name).read_text().strip() for name in ("state", "rate", "link_layer")},
            "faults": {
                kind: float(factor or FACTORS.get(kind, 1)) for kind, name, _, factor in faults if name in ("", device)
            },
        }
    return ports


def visible_ports():
    if NODE.exists():
        return node_ports()
    if not list(Path("/dev/infiniband").glob("uverbs*")):
        return {}
    routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    gateway = next(socket.inet_ntoa(struct.pack("<I", int(row[2], 16))) for row in routes if row[1] == "00000000")
    on_the_host = any(row[0] == "host0" for row in routes)
    with socket.create_connection(("127.0.0.1" if on_the_host else gateway, DESCRIPTION_PORT)) as node:
        return json.load(node.makefile())


def describe_to_pods():
    with socket.create_server(("", DESCRIPTION_PORT)) as server:
        while True:
            with server.accept()[0] as pod:
                pod.sendall(json.dumps(node_ports()).encode())


def arguments():
    parser = argparse.ArgumentParser(PROGRAM)
    parser.add_argument("server", nargs="?")
    parser.add_argument("-d", dest="device", default="mlx5_0")
    numbers = {"-i": 1, "-p": 18515, "-x": None, "-s": 65536 if BANDWIDTH else 2, "-D": 0, "-t": 128, "-q": 1}
    for flag, default in {**numbers, "-n": 5000 if PROGRAM == "ib_write_bw" else 1000, "--tclass": 0}.items():
        parser.add_argument(*{flag, LONG_NAMES.get(flag, flag)}, dest=flag.strip("-"), type=int, default=default)
    for flag in ("-F", "--report_gbits", "-a"):
        parser.add_argument(*{flag, LONG_NAMES.get(flag, flag)}, dest=flag.strip("-"), action="store_true")
    short = {long: flag for flag, long in LONG_NAMES.items()}
    given = [word.partition("=")[0] for word in sys.argv[1:] if word.startswith("-")]
    given = [short.get(flag, flag) for flag in given]
    if twice := [flag for flag in given if given.count(flag) > 1]:
        fail(f" Duplicated argument: {twice[0]} ", " Parser function exited with Error")
    options = parser.parse_args()
    if options.a and options.D:
        print(RULE)
        fail("Duration mode currently doesn't support running on all sizes.")
    if options.a:
        options.s = SWEEP[-1]
    return options


def meet(options):
    try:
        if options.server:
            return socket.create_connection((options.server, options.p))
        print(f"\n{'*' * 36}\n* Waiting for client to connect... *\n{'*' * 36}", flush=True)
        with socket.create_server(("", options.p)) as server:
            return server.accept()[0]
    except OSError:
        cause = f"connect to {options.server}:{options.p}" if options.server else f"listen to port {options.p}"
        return fail(f"Couldn't {cause}", "Unable to open file descriptor for socket connection")


def print_address(options, side, end):
    print(f" {side} address: LID 0x01 QPN {end['qpn']:#06x} PSN 0x5b1c3e RKey 0x1fff00 VAddr 0x007f2a4c000000")
    if options.x is not None:
        print(f" GID: {'00:' * 10}255:255:10:77:00:{end['qpn'] % 256:02}")


def print_header(options, port, theirs):
    verb = "RDMA_Write" if "write" in PROGRAM else "RDMA_Read"
    print(RULE, f"{' ' * 20}{verb} {'BW' if BANDWIDTH else 'Latency'} Test", sep="\n")
    print(f" Dual-port       : OFF\t\tDevice         : {options.device}")
    print(f" Number of qps   : {options.q}\t\tTransport type : IB\n Connection type : RC\t\tUsing SRQ      : OFF")
    print(f" Mtu             : 4096[B]\n Link type       : {port['link_layer'].replace('InfiniBand', 'IB')}")
    if options.x is not None:
        print(f" GID index       : {options.x}")
    print(f" rdma_cm QPs\t : OFF\n Data ex. method : Ethernet\n{RULE}")
    print_address(options, "local", {"qpn": os.getpid()})
    print_address(options, "remote", theirs)
    print(RULE)
    if BANDWIDTH:
        unit = "Gb/sec" if options.report_gbits else "MB/sec"
        print(f" #bytes     #iterations    BW peak[{unit}]    BW average[{unit}]   MsgRate[Mpps]")
    else:
        columns = ("t_min", "t_max", "t_typical", "t_avg", "t_stdev", "99% percentile", "99.9% percentile")
        print(" #bytes #iterations    " + "    ".join(f"{name}[usec]" for name in columns))


def print_row(options, size, ends):
    figure = HEALTHY[PROGRAM] * random.uniform(0.997, 1.003)
    if BANDWIDTH:
        figure *= min(float(end["rate"].split()[0]) * end["faults"].get("port-lags", 1) for end in ends)
        figure *= min(1, size / 65536)
        messages = figure * 1e9 / 8 / size
        shown = figure if options.report_gbits else figure * 1e9 / 8 / 2**20
        count, peak = (int(messages * options.D / 2), 0) if options.D else (options.n, shown)
        print(f" {size:<7}    {count:<10}       {peak:<7.2f}            {shown:<7.2f}\t\t   {messages / 1e6:.6f}")
    else:
        figure *= max(end["faults"].get("port-latency", 1) for end in ends) * (1 + size / 50000)
        row = "        ".join(f"{figure * share:<7.2f}" for share in (0.96, 2.4, 0.99, 1, 0.03, 1.08, 2.4))
        print(f" {size:<7} {options.n}          {row}")


def count_errors(options):
    counter = Path(f"/sys/class/infiniband/{options.device}/ports/{options.i}/counters/symbol_error").resolve()
    writable = Path("/run/lab") / counter.relative_to("/")
    draft = writable.with_name(f".{os.getpid()}")
    draft.write_text(f"{int(counter.read_text()) + 40}\n")
    draft.replace(writable)


def main():
    options = arguments()
    port = visible_ports().get(f"{options.device}:{options.i}")
    if port is None:
        fail(f"IB device {options.device} not found", " Unable to find the Infiniband/RoCE device")
    if "ACTIVE" not in port["state"]:
        fail(f" Port number {options.i} state is Down", " Couldn't get context for the device")
    mine = {**port, "qpn": os.getpid(), "test": [PROGRAM, options.s, options.n, options.D, options.q, options.a]}
    with meet(options) as link:
        link.sendall(json.dumps(mine).encode() + b"\n")
        theirs = json.loads(link.makefile().readline() or "{}")
    if (theirs.get("test"), theirs.get("link_layer")) != (mine["test"], mine["link_layer"]):
        fail("ethernet_read_keys: Couldn't read remote address", " Unable to read to socket/rdma_cm")
    print_header(options, port, theirs)
    if "port-errors" in port["faults"] and NODE.exists():
        count_errors(options)
    if any("port-retries" in end["faults"] for end in (mine, theirs)):
        fail(" Completion with error at client", " Failed status 12: wr_id 0 syndrom 0x81", "scnt=128, ccnt=0")
    if options.server or PROGRAM != "ib_read_lat":  # that server is passive, and has nothing to tell
        # A bandwidth server only repeats the last row, which its client sends it.
        for size in SWEEP if options.a and (options.server or not BANDWIDTH) else [options.s]:
            print_row(options, size, (mine, theirs))
        print(RULE)


if sys.argv[1:] == ["--describe-to-pods"]:
    describe_to_pods()
else:
    main()
