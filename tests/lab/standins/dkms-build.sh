#!/bin/sh
# How each vendor's build.sh begins. Its arguments start with KERNEL and VERSION.
set -e
kernel=$1 version=$2

# compile ERROR: fail as a compiler would, where the lab has ordered it.
compile() {
    test -f "/lib/modules/$kernel/build/Makefile"
    [ -e /usr/lib/lab/dkms-build-fails ] || return 0
    while IFS=, read -r bad_kernel bad_version; do
        case "$kernel,$version" in "$bad_kernel"*,"$bad_version"*) echo "$1" >&2; exit 2; esac
    done < /usr/lib/lab/dkms-build-fails
}

# module NAME FIELD=VALUE...: assemble an object that holds a description and no code.
module() {
    file=$1.ko own_name=$(echo "$1" | tr - _)
    shift
    {
        echo '.section .modinfo, "a"'
        printf '.asciz "%s"\n' "$@" depends= "name=$own_name" "vermagic=$kernel SMP preempt mod_unload modversions "
        printf '.text\n.globl init_module\ninit_module:\n'
    } | as -o "$file"
}
