"""Markdown tables from the results, and their places in docs/performance.md."""

import re
import statistics

from . import ROOT, THREADS
from .results import Record, geometric_mean
from .workload import Group, Runs, Table

PAGE = ROOT / "docs" / "performance.md"


def rows_of(group: Group, records: dict[str, Record]) -> dict[str, Record]:
    """The group's measured workloads, by title."""
    keys = {each.title: group.key(each) for each in group.workloads}
    return {title: records[key] for title, key in keys.items() if key in records}


def render(groups: list[Group], records: dict[str, Record]) -> list[tuple[str, str, str]]:
    """The name, title and Markdown of every table that has a measured row."""
    return [
        (table.name, table.title, _markdown(table, rows, whole=len(rows) == len(group.workloads)))
        for group in groups
        if (rows := rows_of(group, records))
        for table in group.tables
    ]


def write(groups: list[Group], records: dict[str, Record]) -> None:
    """Replaces what stands between each table's markers. A new table goes at the page's end."""
    page = PAGE.read_text() if PAGE.exists() else "# Performance\n"
    for name, title, text in [("setting", "Setting", _setting(records)), *render(groups, records)]:
        start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
        block = f"{start}\n\n{text}\n\n{end}"
        if found := re.search(f"{start}.*?{end}", page, re.DOTALL):
            page = page[: found.start()] + block + page[found.end() :]
        else:
            page += f"\n## {title}\n\n{block}\n"
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(page)


def _setting(records: dict[str, Record]) -> str:
    groups: dict[tuple[str, str], set[str]] = {}
    for key, record in records.items():
        groups.setdefault((record.date, record.setting), set()).add(key.split("/")[0])
    return "\n\n".join(
        f"Measured on {date} with {THREADS} threads"
        + (f" ({', '.join(sorted(names))})" if len(groups) > 1 else "")
        + f": {setting}."
        for (date, setting), names in groups.items()
    )


def _markdown(table: Table, rows: dict[str, Record], whole: bool) -> str:
    contenders = list(dict.fromkeys(name for record in rows.values() for name in record.runs))
    lines = []
    for title, record in rows.items():
        cells = {"workload": title}
        for name in contenders:
            cells[name] = _time(record.runs.get(name, Runs()), table.phase, record.cap)
        if table.ratio:
            cells["speed-up"] = f"**{ratio}**" if (ratio := record.ratio(table.phase)) else ""
        cells |= {name: record.verdict.figures.get(name, "") for name in table.figures}
        if table.evidence:
            peaks = [record.runs[name].peak_mb for name in contenders if name in record.runs]
            cells["peak MB"] = " / ".join(f"{peak:,.0f}" if peak else "–" for peak in peaks)
            verdict = record.verdict
            cells["answer"] = ("" if verdict.passed else "**failed:** ") + verdict.evidence
        lines.append(cells)
    ratios = [record.ratio(table.phase) for record in rows.values()]
    if table.mean and whole and all(ratios):
        lines.append({"workload": "geometric mean", "speed-up": f"**{geometric_mean(ratios)}**"})
    header = [name for name in lines[0] if any(line.get(name) for line in lines)]
    grid = [header, ["---"] * len(header), *([line.get(h, "") for h in header] for line in lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in grid)


def _time(runs: Runs, phase: str, cap: float) -> str:
    if not (times := runs.seconds.get(phase)):
        return (
            "failed" if runs.error else f"more than {cap:g} s" if runs.stopped_in == phase else ""
        )
    median = statistics.median(times)
    unit, scale = ("s", 1) if median >= 0.1 else ("ms", 1e3) if median >= 1e-3 else ("µs", 1e6)

    def number(seconds: float) -> str:
        digits = 0 if median * scale >= 100 else 1 if median * scale >= 10 else 2
        return f"{seconds * scale:.{digits}f}"

    spread = "once" if len(times) == 1 else f"{number(min(times))}–{number(max(times))}"
    return f"{number(median)} {unit} ({spread})"
