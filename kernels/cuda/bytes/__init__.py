"""Search all of a node's byte columns at once, by the node's size, for cuts by gain.

If a tree has no other features, as in a forest, these kernels also write the splits and move the
samples (`growth.py`). Numba widens all integer arithmetic to 64 bits, which costs a GPU double, so
they cast indices back to `uint32`; that also spares the test for negative ones.
"""
