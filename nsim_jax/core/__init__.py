"""Pure functions of arrays: attraction, constraints, loss, metrics, resampling."""
