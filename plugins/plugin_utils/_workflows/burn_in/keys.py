"""What burn-in's steps tell each other through the run's store. Keys without `.of(host)` are for the whole run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..._flow.store import Key
from ..._reports.model import Link, Result
from .figures import Medians
from .training.comparison import Outcome
from .training.runs import Run
from .verdicts import Findings


class Judged(NamedTuple):
    """A host's part of the report."""

    results: Sequence[Result] = ()
    level: str = ""  # in words


class FabricFindings(NamedTuple):
    results: Sequence[Result] = ()
    links: Sequence[Link] = ()
    methods: Mapping[str, str] = {}  # by check: where and with which command it measured
    logs: Mapping[str, Mapping[str, str]] = {}  # by host and file name: what its own side of a bad sample printed


RESUMED_RUN = Key[str]("burn-in resumes")  # the id of the interrupted run that this one takes up
UNLOCKED = Key[list[str]]("burn-in unlocked")  # the schedulers whose lock is given up during the load
ODD_PORTS = Key[Mapping[str, Sequence[Result]]]("burn-in odd ports")  # by host: those behind the ports of like nodes
MEDIANS = Key[Medians]("burn-in medians")  # for the run in burn_in.yml, and of each host in a set-up or an upgrade
WITNESSES = Key[Sequence[Run]]("burn-in witnesses")  # the trainings of hosts that passed before the run was taken up
LINKS = Key[Sequence[Link]]("burn-in links")
LOAD_FINDINGS = Key[Findings]("burn-in findings")  # of each host
FABRIC_RESULTS = Key[Sequence[Result]]("burn-in fabric")  # of each host
TRAINING = Key[Outcome]("burn-in training")  # of each host
JUDGED = Key[Judged]("burn-in results")  # of each host
METHODS = Key[Mapping[str, str]]("burn-in methods")  # by check

# Of each host that failed
ADAPTERS = Key[Mapping[str, dict[str, str]]]("burn-in adapters")
LOGS = Key[Mapping[str, str]]("burn-in logs")
FABRIC_LOGS = Key[Mapping[str, str]]("burn-in fabric logs")

# Between burn-in and the fabric tests, for one wave
FABRIC_HOSTS = Key[list[str]]("fabric hosts")
FABRIC_LEVEL = Key[str]("fabric level")
FABRIC_FINDINGS = Key[FabricFindings]("fabric findings")


def trainings_of(hosts: Iterable[str]) -> list[Run]:
    """List the runs of the training check that these hosts have had so far, also before the run was taken up."""
    every = filter(None, (LOAD_FINDINGS.of(name).get() for name in hosts))
    fresh = [run for found in every for run in found.trainings]
    trained = {run.host for run in fresh}
    return [*fresh, *(run for run in WITNESSES.get() or () if run.host not in trained)]
