"""The CPU backend: NumPy arrays, loops compiled by Numba, a thread pool."""
