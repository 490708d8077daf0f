"""The GPU backend: CuPy arrays and Numba-CUDA kernels. Imported only when a GPU is used."""
