"""The command line's workflows, on frames."""
