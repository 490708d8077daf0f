"""Gradient boosting's formulas. Each device has its own way to fill a round's histograms."""
