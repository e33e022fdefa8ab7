"""The benchmark, once bench/run.py has made its environment."""

import sys
from argparse import Namespace

from . import chart, results, tables
from .measure import measure
from .options import parse
from .results import Record
from .workload import Group, Verdict, Workload, discover

QUICK_CAP = 30.0


def select(groups: list[Group], options: Namespace) -> list[tuple[Group, Workload]]:
    every = [(group, workload) for group in groups for workload in group.workloads]
    known = {name for group, workload in every for name in (group.name, group.key(workload))}
    if unknown := set(options.names) - known:
        sys.exit(f"error: no workload is called {', '.join(sorted(unknown))}; see --list")

    def wanted(group: Group, workload: Workload) -> bool:
        in_group = not options.names or group.name in options.names
        return group.key(workload) in options.names or (
            in_group and (workload.quick or not options.quick)
        )

    return [pair for pair in every if wanted(*pair)]


def run(group: Group, workload: Workload, options: Namespace) -> Record:
    problem = workload.load(options.data.resolve())
    names = list(workload.contenders)[: 1 if options.no_peers else None]
    repeats = options.repeats or (1 if options.quick else 3)
    cap = options.cap or (QUICK_CAP if options.quick else group.cap)
    runs = measure(group.key(workload), problem, names, repeats, cap)
    if runs[names[0]].error or runs[names[0]].stopped_in:
        return Record.now(runs, Verdict(False, "did not finish"), cap)
    return Record.now(runs, workload.check(problem, runs), cap)


def publish(groups: list[Group]) -> None:
    saved = results.load()
    tables.write(groups, saved)
    chart.write(groups, saved)


def main() -> int:
    options, groups = parse(), discover()
    chosen = select(groups, options)
    if options.list:
        print("\n".join(f"{group.key(each):32}{each.title}" for group, each in chosen))
        return 0
    if options.rewrite:
        publish(groups)
        return 0

    saves = not (options.quick or options.no_save or options.no_peers)
    records, sound = {}, True
    for group, workload in chosen:
        key = group.key(workload)
        print(key, file=sys.stderr, flush=True)
        try:
            if options.references:
                if workload.reference:
                    workload.reference(workload.load(options.data.resolve()))
                continue
            records[key] = record = run(group, workload, options)
        except FileNotFoundError as missing:
            print(f"  skipped: {missing}", file=sys.stderr)
            sound = False
            continue
        verdict = record.verdict
        print(f"  {'passed' if verdict.passed else 'FAILED'}: {verdict.evidence}", file=sys.stderr)
        sound &= verdict.passed and not any(runs.error for runs in record.runs.values())
        if saves:
            results.save(key, record)
    if saves and records:
        publish(groups)
    for _, title, text in tables.render(groups, records):
        print(f"\n## {title}\n\n{text}")
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
