"""One run of one contender: the process that `measure` starts."""

import pickle
import sys
from pathlib import Path

from .clock import Clock
from .workload import discover

if __name__ == "__main__":
    key, contender, cap = sys.argv[1:]
    workloads = {group.key(each): each for group in discover() for each in group.workloads}
    with open("problem.pickle", "rb") as file:
        problem = pickle.load(file)
    answer = workloads[key].contenders[contender](problem, Clock(float(cap), Path("clock.json")))
    Path("answer.pickle").write_bytes(pickle.dumps(answer))
