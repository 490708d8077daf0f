"""The one place that imports the GPU libraries."""

import cupy
import numpy as np

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 needs this name, which NumPy 2.5 removed
    vars(np)["row_stack"] = np.vstack

import numba_cuda
from cuda.bindings import driver
from numba import cuda
from numba.cuda import cgutils, codegen, compiler, dispatcher, extending, libdevice, lowering

__all__ = [
    "cgutils",
    "codegen",
    "compiler",
    "cuda",
    "cupy",
    "dispatcher",
    "driver",
    "extending",
    "libdevice",
    "lowering",
    "numba_cuda",
]
