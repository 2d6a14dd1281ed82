#!/bin/sh
# build.sh KERNEL DKMS_VERSION SRCVERSION: assemble an object that holds a module's description and no code.
set -e
kernel=$1 version=$2 srcversion=$3
test -f "/lib/modules/$kernel/build/Makefile"
if [ -e /run/lab/flags/dkms-build-fails ]; then
    while IFS=, read -r bad_kernel bad_version; do
        case "$kernel,$version" in "$bad_kernel"*,"$bad_version"*)
            echo "amdgpu_drv.c:42:9: error: implicit declaration of function 'drm_dev_alloc'" >&2
            exit 2
        esac
    done < /run/lab/flags/dkms-build-fails
fi
as -o amdgpu.ko <<END
.section .modinfo, "a"
.asciz "version=${version%%-*}"
.asciz "license=GPL and additional rights"
.asciz "description=AMD GPU"
.asciz "srcversion=$srcversion"
.asciz "depends="
.asciz "name=amdgpu"
.asciz "vermagic=$kernel SMP preempt mod_unload modversions "
.asciz "dkms_version=$version"
.text
.globl init_module
init_module:
END
