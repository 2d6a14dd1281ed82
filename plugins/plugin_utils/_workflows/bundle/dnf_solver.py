"""A program for dnf's own Python. dnf's commands solve only for root, and only for the machine's own system.

It reads a question as JSON, and prints the answer as JSON on its last line.
"""

from __future__ import annotations

import json
import sys
from typing import Any


def _sack(question: dict[str, Any]) -> Any:
    import dnf

    base = dnf.Base()
    settings = base.conf
    settings.installroot = settings.persistdir = settings.logdir = question["root"]
    settings.cachedir, settings.zchunk = question["cache"], False
    settings.installonlypkgs, settings.installonly_limit = [*settings.installonlypkgs, "kernel-devel"], 0
    settings.module_platform_id = question["platform"]
    settings.substitutions.update(arch=question["architecture"], basearch=question["architecture"], releasever="0")
    for name, directory, is_planned in question["repositories"]:
        options = {"module_hotfixes": is_planned, "skip_if_unavailable": False, "metadata_expire": -1}
        base.repos.add_new_repo(name, settings, baseurl=[f"file://{directory}"], **options)
    return base.fill_sack(load_system_repo=False)


def _spec(package: Any) -> str:
    return f"{package.name}-{package.evr}.{package.arch}"


def _solve(sack: Any, needed: list[Any], preferred: list[list[Any]]) -> list[Any]:
    """Solve for an empty system, which gets one of each list of `preferred` where that fits."""
    import hawkey

    goal = hawkey.Goal(sack)
    for package in needed:
        goal.install(package)
    for choices in preferred:
        goal.install(select=hawkey.Selector(sack).set(pkg=choices), optional=True)
    if not goal.run(ignore_weak_deps=True):
        raise SystemExit("; ".join(rule for problem in goal.problem_rules() for rule in problem)[:1500])
    return list(goal.list_installs())


def _for_the_stack(
    sack: Any, needed: list[Any], newest: list[Any], present: dict[str, list[Any]], names: set[str]
) -> list[Any]:
    """List what the needed packages bring. `present` has those of the installed ones that are still on offer."""
    as_it_is = _solve(sack, needed, list(present.values()))
    forced = {same[0].name for same in present.values()} - {each.name for each in as_it_is if _spec(each) in present}
    beside, untouched = newest + as_it_is, names - forced
    found = _solve(sack, needed, []) + [each for each in beside if each.name not in untouched]
    sources = {each.sourcerpm for each in found}  # what is installed of these often has to move with them
    return found + [each for each in beside if each.sourcerpm in sources]


def _closure(sack: Any, question: dict[str, Any], offered: dict[str, list[Any]]) -> set[str]:
    """Return what any node with the installed names may need, whichever of their versions it has."""
    sack.add_excludes(sack.query().filter(pkg=[each for spec in question["excluded"] for each in offered[spec]]))
    needed, names = [offered[spec][0] for spec in question["asked"]], set(question["installed"].values())
    present = {spec: offered[spec] for spec in offered.keys() & question["installed"]}
    native = sack.query().filter(arch=[question["architecture"], "noarch"])
    newest = _solve(sack, needed, list(filter(None, (list(native.filter(name=name)) for name in names))))
    found = _for_the_stack(sack, needed, newest, present, names)
    if question["updates"]:
        successors = native.filter(obsoletes=native.filter(name=list(names))).latest()
        found += newest + _solve(sack, needed, [[each] for each in successors])
    builds, moved = {(each.name, each.evr) for each in found}, {each.name for each in found}
    found += [each for each in sack.query().filter(name=question["multilib"]) if (each.name, each.evr) in builds]
    return {*map(_spec, found), *(spec for spec, same in present.items() if same[0].name in moved)}


def main() -> None:
    import hawkey

    with open(sys.argv[1]) as stream:
        question = json.load(stream)
    sack = _sack(question)
    offered: dict[str, list[Any]] = {}
    for package in sack.query().filter(arch__neq="src"):
        offered.setdefault(_spec(package), []).append(package)
    if "asked" in question:
        chosen = [each for spec in sorted(_closure(sack, question, offered)) for each in offered.get(spec, ())]
        if elsewhere := [each for each in chosen if each.baseurl]:
            raise SystemExit(f"its index sends nodes to {elsewhere[0].baseurl} for {elsewhere[0]}")
        digests = (f"{hawkey.chksum_name(each.chksum[0])}:{each.chksum[1].hex()}" for each in chosen)
        rows = [[each.reponame, each.location, each.downloadsize, digest] for each, digest in zip(chosen, digests)]  # noqa: B905
    else:
        rows = [
            [each.reponame, each.name, each.evr, each.arch]
            for same in offered.values()
            for each in same
            if each.arch in (question["architecture"], "noarch")
        ]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
