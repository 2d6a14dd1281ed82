"""The actions that burn-in gives to ROCm Validation Suite, each for one GPU.

They follow the files in ROCm/ROCmValidationSuite@21584e1 rvs/conf. A release ignores keys that it does not know.
"""

from __future__ import annotations

from .catalogue import RvsProblems

Action = dict[str, object]

# The only kind of problem for which RVS has a target on MI350X and MI355X.
_BF16: Action = {
    **{"data_type": "bf16_r", "out_data_type": "bf16_r", "compute_type": "fp32_r", "blas_source": "hipblaslt"},
    **{"matrix_size_a": 8192, "matrix_size_b": 8192, "matrix_size_c": 16384, "rotating": 512},
}
_NT: Action = {"transa": 0, "transb": 1}


def _square(kind: str, size: int) -> Action:
    sides = ("matrix_size_a", "matrix_size_b", "matrix_size_c", "lda", "ldb", "ldc")
    return {"ops_type": kind, **dict.fromkeys(sides, size)}


_PROBLEMS = {  # by their names in the catalogue
    "dgemm": _square("dgemm", 8192),
    "dgemm-nt": _square("dgemm", 8192) | _NT,
    "bf16": _BF16,
    "sgemm": _square("sgemm", 3072),
    "sgemm-nt": _square("sgemm", 4000) | _NT,
}


def _gst(seconds: int, problem: Action) -> Action:
    """Return a stress action with no target: burn-in applies the floor, so that a near miss is retried.

    With RVS's own beta, results would pile up.
    """
    times = {"duration": 1000 * seconds, "log_interval": max(500, 10 * seconds)}
    common = {"transa": 1, "transb": 0, "alpha": 1, "beta": 0, "matrix_init": "trig", "copy_matrix": False}
    return {"module": "gst", **times, **common, "target_stress": 0, **problem}


def load(problems: RvsProblems, seconds: int) -> Action:
    """Keep the GPU busy. The self-check is off, since the GPU waits while the host compares results."""
    return _gst(seconds, _PROBLEMS[problems.load] | {"hot_calls": 100})


def self_check_seconds(seconds: int) -> int:
    return max(1, min(seconds // 4, 120))


def self_check(_: RvsProblems, seconds: int) -> Action:
    """Compare each result with the one before, as gst_selfcheck.conf does."""
    checking: Action = {"matrix_init": "rand", "hot_calls": 1, "self_check": True}
    return _gst(self_check_seconds(seconds), _square("dgemm", 3072) | checking)


def gemm(problems: RvsProblems, seconds: int) -> Action:
    """Sample sgemm and report the best. Where RVS has no target, the problem is that of AMD's acceptance guide."""
    return _gst(min(seconds, 15), _PROBLEMS[problems.gemm] | {"hot_calls": 100})


def memory(*_: object) -> Action:
    """Write patterns to 128 MiB, as mem.conf does. RVS counts the bytes in 32 bits, so it cannot cover a GPU."""
    sizes = {"mem_blocks": 128, "num_passes": 500, "thrds_per_blk": 64, "num_iter": 50000}
    return {"module": "mem", "mapped_memory": False, "stress": True, "exclude": "9 10", **sizes}


def hbm_bandwidth(*_: object) -> Action:
    """Stream through three arrays of 2 GiB, as AMD's acceptance guide does. No cache holds those.

    With the guide's 50 rounds, RVS up to 7.0 would take the rounding of a large sum for an error.
    """
    kernels = dict.fromkeys(("copy", "mul", "add", "triad", "dot"), True)
    return {"module": "babel", "array_size": 1 << 28, "test_type": 2, "num_iter": 500, "mibibytes": False, **kernels}


def host_bandwidth(_: RvsProblems, seconds: int) -> Action:
    """Copy blocks of 64 MiB from the host to the GPU."""
    ways = {"host_to_device": True, "device_to_host": False}
    return {"module": "pebb", "duration": 1000 * min(seconds, 10), "block_size": 64 << 20, "link_type": 2, **ways}
