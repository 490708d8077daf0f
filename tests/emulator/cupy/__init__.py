"""A strict NumPy-backed stand-in for CuPy 14. Importing it also turns on the kernel emulator.

Like the real one it refuses implicit copies to the host, host arrays as operands, and the NumPy functions
and argument forms that CuPy lacks. `empty` is filled with garbage, and memory is capped at EMULATED_GPU_MB.
"""

import sys
from functools import partial
from types import SimpleNamespace

import numpy as np

import cuda_on_cpu

from . import _differences as differences
from . import cuda
from .cuda import is_available, pool  # noqa: F401

__version__ = "14.2.0+emulated"


def owner_of(host):
    while isinstance(host.base, np.ndarray):
        host = host.base
    return host


def wrap(value, keep_order=True):
    if isinstance(value, (np.ndarray, np.generic)):
        is_new = not keep_order and owner_of(value).base is None and id(owner_of(value)) not in pool.owners
        return ndarray(np.asarray(value, order="C" if is_new else None))
    if isinstance(value, (tuple, list)):
        return getattr(value, "_make", type(value))(wrap(item, keep_order) for item in value)
    return value


def unwrap(value):
    if isinstance(value, ndarray):
        return value._here()._host
    if type(value) in (tuple, list):
        return type(value)(map(unwrap, value))
    if hasattr(value, "__array__") and not isinstance(value, (np.generic, type)):
        raise TypeError(f"Unsupported type {type(value)}: copy it to the device with cupy.asarray")
    return value


def on_device(function, name):
    stand_in = differences.STAND_INS.get(function) or differences.STAND_INS.get(name)
    compute = partial(stand_in, function) if stand_in else function

    def call(*arguments, **options):
        hosts, host_options = (
            unwrap(arguments),
            {key: unwrap(value) for key, value in options.items()},
        )
        differences.check(function, name, hosts, host_options)
        try:
            with np.errstate(all="ignore"):
                result = compute(*hosts, **host_options)
        except MemoryError as error:
            raise cuda.OutOfMemoryError(str(error)) from None
        for given in (*arguments, options.get("out")):
            if isinstance(given, ndarray) and given._host is result:
                return given
        wrapped = wrap(result, name in differences.KEEP_ORDER or "order" in options)
        if name in ("empty", "empty_like"):
            result.ravel(order="K").view(np.uint8)[:] = 0xCD
        return wrapped

    if name in differences.AT_DTYPES:
        call.at = lambda a, index, b: differences.at(function, a._host, as_index(index), asarray(b, a.dtype)._host)
    if name in ("add", "multiply"):
        reduce, accumulate = ("sum", "cumsum") if name == "add" else ("prod", "cumprod")
        call.reduce = lambda a, axis=0, *rest, **options: __getattr__(reduce)(a, axis, *rest, **options)
        call.accumulate = lambda a, axis=0, *rest, **options: __getattr__(accumulate)(a, axis, *rest, **options)
    if name == "add":
        call.reduceat = on_device(np.add.reduceat, "reduceat")
    return call


def as_index(index):
    """Host arrays and lists in an index are uploaded, and a slice's bounds may be 0-d arrays."""

    def part(i):
        if isinstance(i, slice):
            return slice(*(int(n) if isinstance(n, ndarray) else n for n in (i.start, i.stop, i.step)))
        return asarray(i)._host if isinstance(i, (ndarray, np.ndarray, list)) and np.shape(i) != (0,) else unwrap(i)

    return tuple(map(part, index if isinstance(index, tuple) else (index,)))


class Flags:
    __slots__ = ("c_contiguous", "f_contiguous", "fnc", "forc", "owndata")

    def __init__(self, flags):
        for name in self.__slots__:
            setattr(self, name, getattr(flags, name))

    __getitem__ = lambda self, name: getattr(self, name.lower())


class ndarray:
    __slots__ = ("__weakref__", "_device", "_host")

    def __init__(self, host):
        if host.dtype.char not in "?bhilqBHILQefdFD" or not host.dtype.isnative:
            raise ValueError(f"Unsupported dtype {host.dtype}")
        if owner_of(host).base is None:
            pool.track(owner_of(host))
            self._device = pool.owners[id(owner_of(host))][0]
        else:
            self._device = pool.device_at(host.ctypes.data)
        self._host = host

    def _here(self):
        if self._device != cuda.current.id:
            raise ValueError(f"The array is on device {self._device}, but the current device is {cuda.current.id}")
        return self

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        function = __getattr__(ufunc.__name__)
        options = {key: value[0] if key == "out" else value for key, value in options.items()}
        return (function if method == "__call__" else getattr(function, method))(*inputs, **options)

    def __array_function__(self, function, types, arguments, options):
        ours = function.__module__ == "numpy" and getattr(sys.modules[__name__], function.__name__, None)
        return ours(*arguments, **options) if ours else NotImplemented

    def __getattr__(self, name):
        if name in differences.ABSENT_METHODS or name.startswith("_"):
            raise AttributeError(f"cupy.ndarray.{name} does not exist or is not emulated")
        found = getattr(self._host, name)
        return partial(on_device(getattr(np.ndarray, name), name), self) if callable(found) else wrap(found)

    def __getitem__(self, index):
        index = as_index(index)
        if any(isinstance(i, np.ndarray) for i in index):
            self._here()
        if not any(i is ... for i in index):
            index += (...,)  # a single element is a view too
        return wrap(self._host[index], keep_order=False)

    def __setitem__(self, index, value):
        unwrap([self, value] if isinstance(value, ndarray) else self)
        index = as_index(index)
        if not any(isinstance(i, (np.ndarray, list)) for i in index):
            if isinstance(value, ndarray):
                target, source = self[index]._host, value._host
                if (
                    target.flags.c_contiguous
                    and (target.dtype, target.strides) == (source.dtype, source.strides)
                    and 0 < abs(target.ctypes.data - source.ctypes.data) < target.nbytes == source.nbytes
                ):
                    raise ValueError("CuPy copies between overlapping slices in no set order: copy the source first")
            elif np.ndim(value):
                raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        with np.errstate(all="ignore"):
            index, value = differences.last_first(self._host, index, getattr(value, "_host", value))
        self._host[index] = value

    def get(self, stream=None, order="C", out=None, blocking=True):
        if out is None:
            return self._host.copy(order=order)
        self._check_twin(out)
        out[...] = self._host
        return out

    def set(self, arr, stream=None):
        self._check_twin(arr)
        if not self.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        self._host[...] = arr

    def _check_twin(self, host):
        if not isinstance(host, np.ndarray) or host.dtype != self.dtype:
            raise TypeError(f"expected a numpy.ndarray of {self.dtype}")
        if host.shape != self.shape:
            raise ValueError(f"Shape mismatch: {self.shape} and {host.shape}")

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (1, 0) and copy is not False:
            return self.get().__dlpack__(max_version=max_version)
        if stream is None:  # only a consumer on the device names a stream
            raise BufferError("Unsupported device in DLTensor.")
        return self._host.__dlpack__(max_version=max_version)

    __cuda_array_interface__ = property(lambda self: {**self._host.__array_interface__, "stream": 1})
    __dlpack_device__ = lambda self: (2, self._device)
    __len__ = lambda self: len(self._host)
    __reduce__ = lambda self: (array, (self.get(order="A"),))
    __iter__ = lambda self: map(self.__getitem__, range(len(self)))
    __format__ = lambda self, spec: format(self._host, spec)
    __hash__ = None
    device = property(lambda self: cuda.Device(self._device))
    data = property(lambda self: SimpleNamespace(ptr=self._here()._host.ctypes.data))  # as for a launch
    flags = property(lambda self: Flags(self._host.flags))


for _op in "add sub mul truediv floordiv mod pow lshift rshift and or xor matmul".split():
    for _name in (f"__{_op}__", f"__r{_op}__", f"__i{_op}__"):
        setattr(ndarray, _name, on_device(getattr(np.ndarray, _name), _name))
for _op in "lt le eq ne gt ge pos neg abs invert divmod rdivmod bool int float repr str".split():
    setattr(ndarray, f"__{_op}__", on_device(getattr(np.ndarray, f"__{_op}__"), f"__{_op}__"))


def all_on_device(value):
    return isinstance(value, ndarray) or (type(value) in (list, tuple) and value and all(map(all_on_device, value)))


def array(obj, dtype=None, copy=True, order="K", *, ndmin=0, blocking=False):
    with np.errstate(all="ignore"):
        if hasattr(obj, "__cuda_array_interface__"):
            view = cuda_on_cpu.host_view(obj)
            device = obj._device if isinstance(obj, ndarray) else pool.device_at(view.ctypes.data)
            host = np.array(view, dtype, copy=copy if device == cuda.current.id else True, order=order, ndmin=ndmin)
            return obj if host is getattr(obj, "_host", None) else ndarray(host)
        if order in (None, "K", "A"):
            order = "F" if isinstance(obj, np.ndarray) and obj.flags.fnc else "C"
        host = np.array(unwrap(obj) if all_on_device(obj) else obj, dtype, order=order, ndmin=ndmin)
    return ndarray(host.astype(host.dtype.newbyteorder("="), copy=False))


def asarray(a, dtype=None, order=None, *, copy=None, blocking=False):
    return array(a, dtype, copy, order)


def from_dlpack(source, *, copy=None):
    if source.__dlpack_device__()[0] != 2:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    exporter = SimpleNamespace(__dlpack__=partial(source.__dlpack__, stream=1))
    return ndarray(np.from_dlpack(exporter, copy=copy))


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return (
        asarray(a).get(order=order, out=out) if hasattr(a, "__cuda_array_interface__") else np.asarray(a, order=order)
    )


asanyarray = asarray
get_default_memory_pool = lambda: pool
get_default_pinned_memory_pool = lambda: SimpleNamespace(free_all_blocks=lambda: None, n_free_blocks=lambda: 0)
get_array_module = lambda *a: sys.modules[__name__] if any(isinstance(x, ndarray) for x in a) else np


def __getattr__(name):
    found = getattr(np, name, np) if name not in differences.ABSENT and not name.startswith("_") else np
    if found is None or isinstance(found, (type, float)):
        return found
    if not callable(found):  # such as the modules `random` and `linalg`, and `r_`
        raise AttributeError(f"cupy.{name} does not exist or is not emulated")
    return on_device(found, name)


cuda_on_cpu.install()
