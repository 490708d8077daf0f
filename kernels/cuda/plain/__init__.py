"""Grow trees of plain cuts on byte codes, the forests' case, wholly on the GPU.

The trees equal those of the breadth-first engine. `growth.py` has the course of a layer. Numba
widens all integer arithmetic to 64 bits, which costs a GPU double, so these kernels cast indices
back to `uint32`; that also spares the test for negative ones.
"""
