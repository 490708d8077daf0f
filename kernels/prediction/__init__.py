"""Kernels that read fitted trees."""
