"""Estimators: from a table of flows to weights, and from weights to attractions."""
