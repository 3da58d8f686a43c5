"""Searches for weights: `init` and `step`, nothing else."""
