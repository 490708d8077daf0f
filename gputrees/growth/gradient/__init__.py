"""Gradient boosting: a table's columns, runs of rounds, and when to stop."""
