"""What is measured. Each file with a list `GROUPS` is found by itself; see harness/workload.py.

Import a contender's library inside its function, so that no process loads another's.
"""
