"""Fit and predict on a Dask cluster."""

from .fitting import fit
from .predicting import predict

__all__ = ["fit", "predict"]
