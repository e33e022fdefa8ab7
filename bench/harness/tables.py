"""Markdown tables from the results, and their places in docs/performance.md."""

import re
import statistics

from . import ROOT
from .results import Record, geometric_mean
from .workload import Group, Runs, Table

PAGE = ROOT / "docs" / "performance.md"
README = ROOT / "README.md"
PEER = "peer"
# The tables that the README sums up, with what it calls their work and their peer.
HEADLINES = {
    "search": ("a grid search of 550 fits", "scikit-learn"),
    "fit": ("one fit, 8,000 to 50,000 rows", "the faster of AOCL-DA and oneDAL"),
    "everyday": ("one fit, everyday tables", "the same"),
    "predict": ("prediction", "the same"),
}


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
        if f"<!-- bench:{name} -->" not in page:
            page += f"\n## {title}\n\n<!-- bench:{name} -->\n<!-- /bench:{name} -->\n"
        page = filled(page, f"bench:{name}", text)
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(page)
    README.write_text(filled(README.read_text(), "bench:headline", _headline(groups, records)))


def filled(page: str, marker: str, text: str) -> str:
    """The page with `text` between a pair of markers."""
    start, end = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    block = f"{start}\n\n{text}\n\n{end}"
    return re.sub(f"{start}.*?{end}", lambda _: block, page, flags=re.DOTALL)


def _headline(groups: list[Group], records: dict[str, Record]) -> str:
    """The mean speed-up of each headline table, with its lowest row and its highest."""
    tables = {table.name: (group, table) for group in groups for table in group.tables}
    lines = ["| work | against | faster by | from | to |", "|---" * 5 + "|"]
    for name, (work, peer) in HEADLINES.items():
        group, table = tables[name]
        found = [record.ratio(table.phase) for record in rows_of(group, records).values()]
        ratios = sorted(filter(None, found), key=lambda ratio: ratio.value)
        if len(ratios) == len(group.workloads):
            mean = geometric_mean(ratios)
            lines.append(f"| {work} | {peer} | **{mean}** | {ratios[0]} | {ratios[-1]} |")
    return "\n".join(lines)


def _setting(records: dict[str, Record]) -> str:
    """Each processor, with the tables that were measured on it. The versions are in the results."""
    groups: dict[str, set[str]] = {}
    for key, record in records.items():
        groups.setdefault(record.setting.split(", Python")[0], set()).add(key.split("/")[0])
    *others, usual = sorted(groups, key=lambda processor: len(groups[processor]))
    lines = [f"- {processor}: {', '.join(sorted(groups[processor]))}." for processor in others]
    return "\n".join([*lines, f"- {usual}: {'the others' if others else 'all'}."])


def _markdown(table: Table, rows: dict[str, Record], whole: bool) -> str:
    lines = [_cells(table, title, record) for title, record in rows.items()]
    _name_fastest_peers(table, lines, list(rows.values()))
    ratios = [record.ratio(table.phase) for record in rows.values()]
    if table.mean and whole and all(ratios):
        lines.append({"workload": "geometric mean", "speed-up": f"**{geometric_mean(ratios)}**"})
    header = [name for name in lines[0] if any(line.get(name) for line in lines)]
    body = (f"| {' | '.join(line.get(name, '') for name in header)} |" for line in lines)
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *body])


def _cells(table: Table, title: str, record: Record) -> dict[str, str]:
    """A row of our time and the fastest peer's. The others, and a passed check, are left out."""
    name, ours = next(iter(record.runs.items()))
    cells = {
        "workload": title if table.describes else title.split(",")[0],
        name: _time(ours, table.phase, record.cap),
    }
    peer = _fastest_peer(record, table.phase)
    cells[PEER] = _time(record.runs[peer], table.phase, record.cap) if peer else ""
    if not record.verdict.passed:
        cells["speed-up"] = f"**failed:** {record.verdict.evidence}"
    else:
        ratio = table.ratio and record.ratio(table.phase)
        cells["speed-up"] = f"**{ratio}**" if ratio else ""
    cells |= {name: record.verdict.figures.get(name, "") for name in table.figures}
    if table.memory:
        cells["peak MB"] = f"{ours.peak_mb:,.0f}"
    return cells


def _fastest_peer(record: Record, phase: str) -> str | None:
    _, *peers = record.runs.items()
    times = {name: runs.median(phase) for name, runs in peers if phase in runs.seconds}
    times |= {name: record.cap for name, runs in peers if runs.stopped_in == phase}
    return min(times, key=times.__getitem__, default=None)


def _name_fastest_peers(table: Table, lines: list[dict[str, str]], records: list[Record]) -> None:
    """Heads the peers' column by the usual one, and names any other in its own cell."""
    names = [_fastest_peer(record, table.phase) for record in records]
    usual = statistics.mode([name for name in names if name] or [PEER])
    for at, name in enumerate(names):
        if name not in (None, usual):
            lines[at][PEER] += f", {name}"
        lines[at] = {usual if key == PEER else key: cell for key, cell in lines[at].items()}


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
