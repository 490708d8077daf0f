"""Importances, and the scores behind a split."""
