"""Kernel arguments through whole runs, on the simulation."""

from tests.simulation.history import Fleet, Run
from tests.unit.plan.test_kernel_args import ACS, CUT_SHORT, PAGES, REPEATED, SWAPPED


def test_arguments_are_set_changed_and_rolled_back_on_a_simulated_node(simulate):
    world = simulate(Fleet(("amd",)))
    (machine,) = world.machines.values()

    def run(playbook, args):
        result = world.run(Run(playbook), check=False, kernel_args=args.split())
        assert result.status == 0, result.output
        lines = (machine.cmdline, machine.grub.next_entry().linux)
        return result.verdicts["n1"], *(" ".join(a for a in line if "huge" in a or "acs" in a) for line in lines)

    first, second = f"{PAGES} {ACS}", f"{SWAPPED} {ACS}"
    assert run("rolling_upgrade", first) == ("verified", first, first)
    assert run("rolling_upgrade", first) == ("ok", first, first)
    assert run("rolling_upgrade", second) == ("verified", second, second)
    assert run("rollback", second) == ("verified", first, first)
    assert run("rolling_upgrade", REPEATED) == ("verified", REPEATED, REPEATED)
    assert run("rolling_upgrade", CUT_SHORT) == ("verified", CUT_SHORT, CUT_SHORT)
    assert run("rolling_upgrade", REPEATED) == ("verified", REPEATED, REPEATED)
