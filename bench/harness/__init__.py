"""The part of the benchmark that knows no workload: processes, clocks, tables and the chart."""

from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent

# Every contender gets this many, on any machine, so that published figures can be compared.
THREADS = 2
