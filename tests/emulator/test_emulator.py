"""What the emulator promises. The tests not marked `planted` must pass on a real GPU too."""

import math
import pickle
import subprocess
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numba import cuda, float64, int32, int64, njit, uint8, uint32
from numba.cuda import libdevice
from numba.extending import overload, register_jitable

import cupy as cp

if not hasattr(np, "row_stack"):  # numba-cuda 0.30 needs this name, which NumPy 2.5 removed
    np.row_stack = np.vstack

pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size")
planted = pytest.mark.skipif("emulated" not in cp.__version__, reason="a planted fault")
Pair = namedtuple("Pair", "values scale")
FULL = 0xFFFFFFFF


def test_warp_and_block_collectives():
    @cuda.jit
    def kernel(out):
        t = cuda.threadIdx.x
        out[0, t] = cuda.shfl_down_sync(FULL, t, 3)
        out[1, t] = cuda.shfl_up_sync(FULL, t, 3)
        out[2, t] = cuda.shfl_sync(FULL, t, 7)
        out[3, t] = cuda.popc(int32(cuda.ballot_sync(FULL, t % 4 == 0)))
        out[4, t] = cuda.ffs(int32(cuda.match_any_sync(FULL, t // 8)))
        out[5, t] = cuda.syncthreads_count(int32(t < 5))
        out[6, t] = cuda.any_sync(FULL, t == 40) + 2 * cuda.all_sync(FULL, t < 40)
        cuda.syncwarp()
        out[7, t] = cuda.popc(cuda.lanemask_lt()) + cuda.laneid

    out, t = cp.zeros((8, 64), np.int64), np.arange(64)
    kernel[1, 64](out)
    lane = t % 32
    expected = [
        np.where(lane < 29, t + 3, t),
        np.where(lane >= 3, t - 3, t),
        t - lane + 7,
        0 * t + 8,
        lane // 8 * 8 + 1,
        0 * t + 5,
        np.where(t < 32, 2, 1),
        2 * lane,
    ]
    np.testing.assert_array_equal(out.get(), expected)


def test_tuples_strides_local_arrays_and_shared_cpu_functions():
    double = njit(lambda x: 2 * x)

    @cuda.jit(launch_bounds=64)
    def kernel(pair, negate, total):
        scratch = cuda.local.array(2, np.float64)
        i = cuda.grid(1)
        if i < pair.values.size:
            scratch[i % 2] = math.sqrt(double(pair.values[i]) * pair.scale)
            cuda.atomic.add(total, 0, -scratch[i % 2] if negate else scratch[i % 2])
            cuda.atomic.max(total, 1, scratch[i % 2])

    total = cp.zeros(2)
    kernel[2, 64](Pair((cp.arange(200.0) ** 2)[::2], np.float32(0.5)), True, total)
    assert total.get().tolist() == [-9900.0, 198.0]


def test_multiply_add_is_fused():
    @cuda.jit
    def kernel(x, out):
        out[0] = x[0] * x[0] - x[1]

    x, out = np.array([1 + 2.0**-30, 1 + 2.0**-29]), cp.zeros(1)
    kernel[1, 1](cp.asarray(x), out)
    assert x[0] * x[0] - x[1] == 0 and out.get()[0] == 2.0**-60


def test_log_is_close_to_the_cpus_but_not_identical():
    @cuda.jit
    def kernel(x, out):
        out[cuda.grid(1)] = math.log(x[cuda.grid(1)])

    x, out = np.linspace(0.5, 3, 1 << 16), cp.zeros(1 << 16)
    kernel[256, 256](cp.asarray(x), out)
    on_cpu = np.array([math.log(v) for v in x])
    np.testing.assert_allclose(out.get(), on_cpu, rtol=1e-15)
    assert (out.get() != on_cpu).any()


@planted
def test_a_missing_barrier_gives_a_wrong_answer():
    @cuda.jit
    def kernel(out):
        shared, t = cuda.shared.array(64, int32), cuda.threadIdx.x
        shared[t] = t
        out[t] = shared[63 - t]

    out = cp.zeros(64, np.int32)
    kernel[1, 64](out)
    assert out.get().tolist() != list(range(63, -1, -1))


@planted
@pytest.mark.parametrize("atomic", [False, True])
def test_out_of_bounds_is_reported(atomic):
    @cuda.jit
    def kernel(out, atomic):
        if atomic:
            cuda.atomic.add(out, cuda.threadIdx.x, 1)
        else:
            out[cuda.threadIdx.x] = 1

    with pytest.raises(RuntimeError, match="index 8 is out of bounds for size 8"):
        kernel[1, 9](cp.zeros(8, np.int32), atomic)


@planted
def test_a_shuffle_that_some_lanes_skip_is_reported():
    @cuda.jit
    def kernel(out):
        if cuda.threadIdx.x < 16:
            out[0] = cuda.shfl_xor_sync(FULL, 1, 1)
        cuda.syncthreads()

    with pytest.raises(RuntimeError, match="deadlock"):
        kernel[1, 32](cp.zeros(1, np.int64))


@planted
@pytest.mark.parametrize("shape", [(0, 32), (1, 2048), ((1, 70_000), 32), (1, 32, 0, 50_000), (1, (1, 1, 65))])
def test_launches_that_a_gpu_refuses(shape):
    with pytest.raises(RuntimeError, match="refuses"):
        cuda.jit(lambda out: None)[shape](cp.zeros(1))


def run(function, *arguments, shape=(1, 1), **options):
    """Launch a kernel on copies of the host arrays, and return the first argument as a list."""
    arguments = [cp.asarray(a) if isinstance(a, np.ndarray) else a for a in arguments]
    cuda.jit(**options)(function)[shape](*arguments)
    return arguments[0].tolist()


def product(a, b):
    return a * b


overload(product, target="cpu")(lambda a, b: lambda a, b: a * b)
overload(product, target="cuda")(lambda a, b: lambda a, b: libdevice.dmul_rn(a, b))
NEAR_ONE = np.array([1 + 2.0**-30, 1 + 2.0**-29])


def test_a_shared_rule_with_dmul_rn_gives_the_same_bits_on_both_devices():
    rule = njit(lambda a, b: product(a, a) - b)

    def kernel(out, x):
        out[0] = rule(x[0], x[1])

    assert [rule(*NEAR_ONE)] == run(kernel, np.ones(1), NEAR_ONE) == [0]


@planted
def test_a_product_with_other_uses_is_fused_too():
    def kernel(out, x):
        square = x[0] * x[0]
        out[0], out[1], out[2] = square - x[1], x[1] - square, square

    assert run(kernel, np.zeros(3), NEAR_ONE) == [2.0**-60, -(2.0**-60), NEAR_ONE[1]]


@planted
@pytest.mark.parametrize("decorate", [njit, register_jitable])
def test_shared_functions_are_bounds_checked_in_kernels_only(decorate):
    fifth = decorate(lambda a: a[4])

    def kernel(out):
        out[0] = fifth(out)

    with pytest.raises(RuntimeError, match="out of bounds"):
        run(kernel, np.zeros(4))
    assert njit(lambda a: fifth(a))(np.arange(9)[:4]) == 4


def test_bit_operations():
    def kernel(out, x, small):
        out[0] = libdevice.double_as_longlong(x[0]) - float64(x[0]).view(int64)
        out[1] = libdevice.longlong_as_double(float64(x[0]).view(int64))
        out[2] = cuda.brev(uint32(x[0]))
        out[3] = libdevice.clzll(int64(x[0])) + libdevice.popcll(int64(x[0]))
        out[4] = libdevice.mul64hi(int64(x[0]) << 32, 1 << 33)
        out[5] = math.ldexp(small[0], math.frexp(small[0])[1])

    assert run(kernel, np.ones(6, np.int64), np.array([12.0]), np.float32([3])) == [
        0,
        12,
        3 << 28,
        62,
        24,
        12,
    ]


def test_long_shifts_and_large_casts_saturate():
    def kernel(out, n, x):
        out[0], out[1], out[2] = n[0] << n[1], -n[0] >> n[1], int64(x[0])
        out[3], out[4], out[5] = int32(x[0]), uint32(-x[0]), int64(x[1])

    got = run(kernel, np.ones(6, np.int64), np.array([12, 64]), np.array([1e30, np.nan]))
    assert got == [0, -1, 2**63 - 1, 2**31 - 1, 0, -(2**63)]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.uint32])
def test_integer_atomics(dtype):
    def kernel(out, x, turns):
        cuda.atomic.add(out, 0, x[1])
        cuda.atomic.or_(out, 1, x[1])
        cuda.atomic.exch(out, 2, x[1])
        cuda.atomic.cas(out, 3, x[0], x[1])
        cuda.atomic.inc(turns, 0, uint32(2))
        cuda.atomic.dec(turns, 1, uint32(2))

    turns = cp.zeros(2, np.uint32)
    assert run(kernel, np.zeros(4, dtype), np.array([0, 5], dtype), turns, shape=(1, 4)) == [
        20,
        5,
        5,
        5,
    ]
    assert turns.tolist() == [1, 2]


def carve(out, start):
    raw = cuda.shared.array(0, uint8)
    reals, counts = raw[start : start + 16].view(np.float64), raw[start + 16 :].view(np.int32)
    reals[1], counts[0] = 2.5, 3
    out[0], out[1] = reals[1] + counts[0], counts.size + counts[counts.size :].size


def test_two_arrays_in_dynamic_shared_memory():
    assert run(carve, np.zeros(2), 0, shape=(1, 1, 0, 32)) == [5.5, 4]


@planted
def test_misaligned_views_are_reported():
    def static(alignment):
        def kernel(out):
            reals = cuda.shared.array(16, uint8, alignment).view(np.float64)
            reals[1] = 2
            out[0] = reals[1]

        return kernel

    assert run(static(8), np.zeros(1)) == [2]
    with pytest.raises(RuntimeError, match="misaligned"):
        run(static(None), np.zeros(1))
    with pytest.raises(RuntimeError, match="misaligned"):
        run(carve, np.zeros(2), 4, shape=(1, 1, 0, 32))


@planted
def test_an_exception_that_would_silently_end_a_thread_is_reported():
    def kernel(out, i):
        out[0] = (1.0, 2.0)[i]

    with pytest.raises(RuntimeError, match="IndexError"):
        run(kernel, np.zeros(1), 2)


def store(out, value):
    out[0] = value


@pytest.mark.parametrize("value", [None, "gini", np.float32, Pair(1, None)])
def test_arguments_that_cannot_be_launched(value):
    with pytest.raises(NotImplementedError):
        run(lambda out, value: None, np.zeros(1), value)


def test_a_cupy_stream_is_not_a_numba_stream():
    stream = cp.cuda.get_current_stream()
    assert run(store, np.zeros(1), 2, shape=(1, 1, cuda.external_stream(stream.ptr))) == [2]
    with pytest.raises(TypeError):
        run(store, np.zeros(1), 2, shape=(1, 1, stream))


def test_explicit_signatures_and_forall():
    out = cp.zeros(1)
    cuda.jit("void(float64[::1], float32)", max_registers=32)(store)[1, 1](out, 0.1)
    assert out.item() == float(np.float32(0.1))
    cuda.jit(store).forall(1)(out, np.True_)
    assert out.item() == 1


@planted
@pytest.mark.parametrize("make", [lambda: cp.zeros(2, np.int64), lambda: cp.zeros(4)[::2]])
def test_an_array_that_breaks_the_signature_is_refused(make):
    with pytest.raises(TypeError, match="misread"):
        cuda.jit("void(float64[::1], float32)")(store)[1, 1](make(), 1)


def test_a_kernel_that_captures_a_device_array_cannot_be_cached():
    table = cp.arange(3.0)

    def kernel(out):
        out[0] = table[2]

    assert run(kernel, np.zeros(1)) == [2]
    with pytest.raises(pickle.PicklingError):
        run(kernel, np.zeros(1), cache=True)


def test_launches_from_several_threads():
    @cuda.jit
    def kernel(out, value):
        cuda.syncthreads()
        cuda.atomic.add(out, 0, value)

    def work(i):
        out = cp.zeros(1, [np.int32, np.int64][i % 2])
        kernel[3, 64](out, i)
        return out.item()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(40))) == [192 * i for i in range(40)]


def test_print_with_numba_imported_before_cupy():
    script = """
from numba import cuda
import numpy as np
np.row_stack = np.vstack
kernel = cuda.jit(lambda x: print("100%", x.size, x[0], x[0] > 0))
import cupy
kernel[1, 1](cupy.ones(2))
cuda.synchronize()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.stdout == "100% 2 1.000000 True\n", done.stderr
