"""Scores of splits, columns and models."""
