"""Arithmetic, hashes and primitives that all other kernels build on.

Outside `cpu/` and `cuda/`, kernels are plain functions that both devices compile, so that they
cannot disagree. A function whose first argument is an item number is a kernel. The backend calls it
once for each item: on one thread, or on a team if it is marked `team_kernel`. A team is a warp or
a block on the GPU, and one thread on the CPU. No kernel allocates. Sums across threads are
integers, and a product that feeds a sum goes through `product`.
"""
