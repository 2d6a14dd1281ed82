#!/usr/bin/python3 -I
"""nccl-tests built with MPI. The ranks really meet through Open MPI; only the figures are made up."""

import argparse
import ctypes
import json
import os
import socket
from pathlib import Path

RECORD = 512


def size(text):
    return int(text[:-1]) << {"K": 10, "M": 20, "G": 30}[text[-1]] if text[-1].isalpha() else int(text)


def gather(mine):
    """This process's rank, and every rank's record."""
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    world, byte = (ctypes.byref(ctypes.c_char.in_dll(mpi, f"ompi_mpi_{name}")) for name in ("comm_world", "byte"))
    rank, count = ctypes.c_int(), ctypes.c_int()
    mpi.MPI_Init(None, None)
    mpi.MPI_Comm_rank(world, ctypes.byref(rank))
    mpi.MPI_Comm_size(world, ctypes.byref(count))
    records = ctypes.create_string_buffer(RECORD * count.value)
    mpi.MPI_Allgather(json.dumps(mine).encode().ljust(RECORD), RECORD, byte, records, RECORD, byte, world)
    mpi.MPI_Finalize()
    return rank.value, [json.loads(records.raw[at : at + RECORD]) for at in range(0, len(records), RECORD)]


def own_record():
    path = Path("/var/lib/lab/faults.json")
    faults = {fault["kind"] for fault in json.loads(path.read_text())} if path.exists() else set()
    named = [name.partition(":") for name in os.environ.get("NCCL_IB_HCA", "").lstrip("=").split(",") if name]
    rates = [Path(f"/sys/class/infiniband/{device}/ports/{port}/rate").read_text() for device, _, port in named]
    over_rdma = 0.93 * sum(float(rate.split()[0]) for rate in rates) / 8
    return {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "speed": over_rdma if over_rdma and "all-reduce-slow" not in faults else 3.15,  # as over IPoIB
        "crowded": "all-reduce-crowded" in faults,
        "wrong": 7 * ("all-reduce-wrong" in faults),
    }


def main():
    parser = argparse.ArgumentParser()
    for flag, default in {"-b": "32M", "-e": "32M", "-f": "2", "-g": "1", "-c": "1", "-n": "20"}.items():
        parser.add_argument(flag, type=size, default=default)
    options = parser.parse_args()
    rank, ranks = gather(own_record())
    if rank:
        return
    print(f"# nThread 1 nGpus {options.g} minBytes {options.b} maxBytes {options.e} step: {options.f}(factor)")
    print("#\n# Using devices")
    for index, each in enumerate(ranks):
        device = [other["host"] for other in ranks[:index]].count(each["host"])
        print(f"#  Rank {index:2} Group  0 Pid {each['pid']:6} on {each['host']:>10} device {device:2} [0x0f] GPU")
    print("#\n#       size         count      type   redop    root" + "     time   algbw   busbw #wrong" * 2)
    bus, wrong = min(each["speed"] for each in ranks), sum(each["wrong"] for each in ranks)
    if len({each["host"] for each in ranks}) > 2 and any(each["crowded"] for each in ranks):
        bus /= 20
    algorithm = bus * len(ranks) / (2 * max(len(ranks) - 1, 1))
    length = options.b
    while length <= options.e:
        figures = f" {length / algorithm / 1e3:8.1f} {algorithm:7.2f} {bus:7.2f} {wrong if options.c else 'N/A':>6}"
        print(f"{length:12} {length // 4:13}     float     sum      -1{figures}{figures}")
        length *= options.f
    print(f"# Out of bounds values : {wrong} {'FAILED' if wrong else 'OK'}\n# Avg bus bandwidth    : {bus:g}\n#")


main()
