"""The one way to grow a tree, for both devices. `steps.py` has the course of a node.

All is written for a *team*: a thread on the CPU, and a warp or a block on the GPU.
"""
