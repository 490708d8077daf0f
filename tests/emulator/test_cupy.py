"""What the CuPy stand-in promises. The tests not marked `planted` must pass with the real CuPy too."""

import gc
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import cupy as cp

planted = pytest.mark.skipif("emulated" not in cp.__version__, reason="a planted fault")


def test_host_and_device_arrays_do_not_mix():
    with pytest.raises(TypeError):
        cp.zeros(3) + np.zeros(3)
    with pytest.raises(TypeError):
        np.asarray(cp.zeros(3))
    with pytest.raises(NotImplementedError if "emulated" not in cp.__version__ else AttributeError):
        cp.maximum.accumulate(cp.zeros(3))
    assert isinstance(cp.arange(4).sum(), cp.ndarray) and int(cp.arange(4)[np.array([3])][0]) == 3


def test_a_pool_limit_raises_out_of_memory():
    pool = cp.get_default_memory_pool()
    pool.set_limit(size=pool.total_bytes() + (1 << 20))
    try:
        with pytest.raises(cp.cuda.memory.OutOfMemoryError):
            cp.zeros(1 << 28, np.uint8)
    finally:
        pool.set_limit(size=0)


@pytest.mark.parametrize(
    "code",
    """
cp.lexsort((a, a))
cp.lexsort(cp.stack([a, a]), axis=0)
cp.sort(a, stable=True)
a.argsort(kind="mergesort")
a[::2].sort()
cp.concatenate([[0], a])
cp.cumsum([1, 2])
cp.ascontiguousarray([1, 2])
cp.asarray([a[0], 1])
a + [1, 2, 3, 4]
cp.where(a > 1, [1, 2, 3, 4], 0)
cp.where(True, a, a)
cp.isin(a, [1, 2])
cp.array_equal(a[0], 0)
cp.searchsorted(a, [1, 2])
cp.searchsorted(a, np.int64(1))
cp.bincount(a, weights=[1, 2, 3, 4])
cp.add.at(a.astype(np.uint8), a, 1)
cp.subtract.at(a, a, 1)
cp.add(a, a, out=a, where=a > 1)
a.max(initial=0)
a.sum(where=a > 1)
cp.unique(a, sorted=True)
cp.take(a, a, mode="clip")
cp.take_along_axis(a, a)
cp.count_nonzero(a, keepdims=True)
cp.clip(a, min=1)
a.astype(float, casting="safe")
a.item(1)
cp.zeros(a.max())
a.reshape(a[2], -1)
cp.split(a, a[1:3])
a[:2] = [1, 2]
a[:2] = np.arange(2)
a.set(np.zeros(4, np.int32))
a.flags.writeable
{a[0]: 1}
np.from_dlpack(a)
cp.from_dlpack(np.zeros(2))
cp.linalg.norm([1.0])
""".strip().splitlines(),
)
def test_numpy_forms_that_cupy_refuses(code):
    with pytest.raises((TypeError, ValueError, AttributeError, RuntimeError, BufferError)):
        exec(code, {"cp": cp, "np": np, "a": cp.arange(4)})


@pytest.mark.parametrize(
    "code",
    """
xp.lexsort(xp.stack([a, a % 3]))
xp.argsort(a % 3, kind="stable")
xp.sort(a.reshape(8, 8).T, axis=None)
xp.cumsum(a > 9)
xp.searchsorted(xp.sort(a), a, side="right") + xp.searchsorted(xp.sort(a), 3)
xp.concatenate(xp.unique(a % 5, return_inverse=True, return_counts=True))
xp.bincount(a % 5, weights=a, minlength=9)
xp.repeat(a, a % 3)
xp.take(a, [1, 2]) + a[[3, 4]] + a[np.array([5, 6])] + a[np.int64(1)]
xp.where(a > 9, a, -1).clip(max=20)
xp.add.reduceat(a.reshape(16, 4) / 2, xp.asarray([0, 3, 3, 9]))
xp.diff(a, prepend=0) + xp.add.accumulate(a) + xp.add.reduce(a)
a[a.min() + 1:a.max()].view(np.uint32)
xp.full((2, 2), a.max()) * xp.asarray([a[0], a[1]])
xp.zeros_like(a, shape=[2, 3]).sum(axis=(0, 1))
divmod(a, 5)[1][a[:0]]
""".strip().splitlines(),
)
def test_forms_that_both_have(code):
    a = np.random.default_rng(0).permutation(64)
    expected, got = (
        eval(code, {"xp": np, "np": np, "a": a}),
        eval(code, {"xp": cp, "np": np, "a": cp.asarray(a)}),
    )
    np.testing.assert_array_equal(got.get(), expected, strict=True)


def test_sorting_is_stable_by_default():
    keys = np.random.default_rng(0).integers(3, size=500)
    assert cp.argsort(cp.asarray(keys)).tolist() == np.argsort(keys, kind="stable").tolist()


def test_scatter():
    counts, a = cp.zeros((2, 3), np.int64), cp.zeros(4)
    cp.add.at(counts, (cp.asarray([0, 1, 1]), cp.asarray([2, 0, 0])), cp.asarray([1.5, 2.5, 3.5]))
    a[[3, 0]] = [1, 2]
    a[a == 0] = np.array([3.0, 4.0])
    assert counts.tolist() == [[0, 0, 1], [5, 0, 0]] and a.tolist() == [2, 3, 4, 1]


def test_an_element_is_a_view_and_a_verdict_is_an_array():
    a = cp.arange(2)
    a[0], a[1] = a[1], a[0]
    assert a.tolist() == [1, 1] and f"{a.mean():.1f}" == "1.0" and str(a[0]) == "1"
    assert isinstance(cp.array_equal(a, a), cp.ndarray) and cp.asarray(a) is a


def test_new_arrays_are_in_c_order():
    a = cp.ones((3, 4), order="F")
    for new in (
        a + 1,
        a[:, cp.arange(2)],
        cp.concatenate([a, a]),
        cp.sort(a),
        cp.asarray(a.get(order="F")[::2]),
    ):
        assert new.flags.c_contiguous
    assert a.astype(np.float32).flags.f_contiguous and cp.asarray(a.get(order="F")).flags.f_contiguous


def test_a_huge_float_spoils_the_later_runs_of_reduceat():
    assert cp.add.reduceat(cp.asarray([1e20, 0, 1, 1]), cp.asarray([0, 2])).tolist() == [1e20, 0]


@planted
def test_what_a_gpu_does_in_another_order_differs_from_numpy():
    x = np.random.default_rng(0).random(1000)
    on_device, groups, last = cp.asarray(x), np.arange(1000) % 10, cp.zeros(10)
    last[cp.asarray(groups)] = on_device
    assert last.tolist() != x[-10:].tolist()
    for got, expected in [
        (cp.cumsum(on_device), np.cumsum(x)),
        (cp.log(on_device), np.log(x)),
        (cp.bincount(cp.asarray(groups), on_device), np.bincount(groups, x)),
    ]:
        np.testing.assert_allclose(got.get(), expected, rtol=1e-13)
        assert got.tolist() != expected.tolist()
    with pytest.raises(ValueError, match="overlapping"):
        on_device[1:] = on_device[:-1]


def test_uploads_copy_and_device_protocols_share():
    host = np.arange(3.0)
    a = cp.asarray(memoryview(host))
    copy = pickle.loads(pickle.dumps(a))
    views = (
        cp.from_dlpack(a),
        cp.asarray(SimpleNamespace(__cuda_array_interface__=a.__cuda_array_interface__)),
    )
    a += 1
    assert host.tolist() == copy.tolist() == [0, 1, 2] and views[0].tolist() == views[1].tolist() == [1, 2, 3]


def test_devices_events_and_pinned_memory():
    with cp.cuda.Device(0) as device:
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        a = cp.arange(3.0)
        end.record()
        end.synchronize()
        pinned = np.frombuffer(cp.cuda.alloc_pinned_memory(a.nbytes), a.dtype, a.size)
        assert a.device == device and cp.cuda.get_elapsed_time(start, end) >= 0
        assert a.get(out=pinned).tolist() == [0, 1, 2]
    cp.get_default_pinned_memory_pool().free_all_blocks()
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError):
        cp.cuda.Device(cp.cuda.runtime.getDeviceCount()).use()


def test_the_pool_counts_whole_blocks_and_not_views():
    pool = cp.get_default_memory_pool()
    gc.collect()
    before = pool.used_bytes()
    view = cp.zeros(513, np.uint8)[::2]
    assert pool.used_bytes() - before == 1024
    del view
    assert pool.used_bytes() == before
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(1 << 50, np.uint8)
