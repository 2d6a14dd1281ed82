"""Which failures of a build ahead refuse a node. The logs are synthetic, worded as gcc, make and DKMS print them."""

import pytest
from ansible_collections.accel.nodes.plugins.module_utils._build_ahead import failures

BAD_STATUS = "Error! Bad return status for module build on kernel: 6.8 (x86_64)"
END = "\nmake[2]: *** [scripts/Makefile.build:243: /var/lib/dkms/gpu/2.0/build/gpu.o] Error 1\n"
OF_THE_SOURCE = [
    "gpu.c:42:9: error: implicit declaration of function 'drm_dev_alloc'",
    "gpu.c:3:10: fatal error: drm/drm_legacy.h: No such file or directory",
    "gcc: error: unrecognized command-line option '-ftrivial-auto-var-init=zero'",
    "ERROR: modpost: GPL-incompatible module gpu.ko uses GPL-only symbol '__rcu_read_lock'",
]
OF_THE_SURROUNDINGS = [
    "gcc-12: fatal error: Killed signal terminated program cc1",
    "cc1: out of memory allocating 65536 bytes after a total of 13168640 bytes",
    "gpu.c:900:1: fatal error: error writing to /tmp/cc5x.s: No space left on device",
    "/bin/sh: 1: gcc-12: not found",
    "./configure: line 4: autoconf: command not found",
    "gcc: fatal error: cannot execute 'cc1': vfork: Resource temporarily unavailable",
    "make[1]: cc: No such file or directory",
    "cc1: fatal error: /usr/src/gpu-2.0/x.h: Permission denied",
]


@pytest.mark.parametrize("line", OF_THE_SOURCE)
def test_the_compilers_error_is_the_proof(line):
    assert failures.proof(BAD_STATUS, f"  CC [M]  gpu.o\n{line}{END}") == line


@pytest.mark.parametrize("line", OF_THE_SURROUNDINGS)
def test_nothing_is_proven_once_the_surroundings_have_failed(line):
    assert failures.proof(BAD_STATUS, f"{line}\n{OF_THE_SOURCE[0]}{END}") is None
    assert failures.proof(f"{line}\n{BAD_STATUS}", f"{OF_THE_SOURCE[0]}{END}") is None  # as from PRE_BUILD


def test_a_failure_without_a_compilers_error_proves_nothing():
    assert failures.proof("Error! Your kernel headers for kernel 6.8 cannot be found", "") is None


def test_a_kernel_that_the_source_excludes_is_refused():
    output = "Warning: The /x/dkms.conf\nfor module gpu/2.0 includes a BUILD_EXCLUSIVE directive\nwhich does not match"
    assert failures.proof(output, "") == "Its dkms.conf excludes this kernel."
