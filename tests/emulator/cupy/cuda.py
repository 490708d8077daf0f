"""Two devices that are not peers, one memory pool for both, and streams and events that have nothing to wait for."""

import contextlib
import os
import sys
import threading
import time
import weakref
from types import SimpleNamespace
from typing import ClassVar

from cuda_on_cpu import DEVICE, SHARED_LIMIT


class OutOfMemoryError(MemoryError):
    pass


class CUDARuntimeError(RuntimeError):
    pass


def rounded(size):
    return -(-size // 512) * 512


class Current(threading.local):
    id = 0


N_DEVICES, current = 2, Current()


class MemoryPool:
    capacity, limit, used, peak = int(os.environ.get("EMULATED_GPU_MB", 8192)) << 20, 0, 0, 0
    owners, lock = {}, threading.RLock()  # the device and addresses of each block, by its id

    def track(self, owner):
        size = rounded(owner.nbytes)
        with self.lock:
            if id(owner) not in self.owners:
                if self.used + size > min(self.limit or self.capacity, self.capacity):
                    raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
                self.owners[id(owner)] = current.id, range(owner.ctypes.data, owner.ctypes.data + owner.nbytes)
                self.used += size
                self.peak = max(self.peak, self.used)
                weakref.finalize(owner, self.release, id(owner), size)

    def release(self, owner, size):
        with self.lock:
            del self.owners[owner]
            self.used -= size

    def device_at(self, address):
        with self.lock:
            return next((device for device, block in list(self.owners.values()) if address in block), current.id)

    def set_limit(self, size=None, fraction=None):
        self.limit = int(fraction * self.capacity) if fraction else size or 0

    get_limit = lambda self: self.limit
    used_bytes = total_bytes = lambda self: self.used
    free_bytes = n_free_blocks = free_all_blocks = lambda self: 0


class Device(contextlib.AbstractContextManager):
    compute_capability = "90"
    attributes: ClassVar = {
        "MultiProcessorCount": DEVICE.MULTIPROCESSOR_COUNT,
        "MaxSharedMemoryPerBlock": SHARED_LIMIT,
    }
    mem_info = property(lambda self: (pool.capacity - pool.used, pool.capacity))

    def __init__(self, device=None):
        self.id, self._earlier = current.id if device is None else int(device), []

    def checked(self):
        if self.id >= N_DEVICES:
            raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        return self

    def use(self):
        current.id = self.checked().id
        return self

    def __enter__(self):
        self._earlier.append(current.id)
        return self.use()

    def __exit__(self, *_):
        current.id = self._earlier.pop()

    synchronize = lambda self: None
    __int__ = lambda self: self.id
    __eq__ = lambda self, other: isinstance(other, Device) and self.id == other.id


class Event:
    done = True

    def __init__(self, block=False, disable_timing=False, interprocess=False):
        pass

    def record(self, stream=None):
        self._time = time.perf_counter()

    synchronize = lambda self: None


class Stream(contextlib.AbstractContextManager):
    ptr, done = 0, True

    def __init__(self, null=False, non_blocking=False, ptds=False):
        pass

    def record(self, event=None):
        event = event or Event()
        event.record()
        return event

    __exit__ = use = synchronize = wait_event = lambda self, *_: None


pool, Stream.null = MemoryPool(), Stream()
is_available = lambda: True
get_current_stream = lambda: Stream.null
get_elapsed_time = lambda start, end: 1000 * (end._time - start._time)
alloc_pinned_memory = lambda size: bytearray(b"\xcd") * rounded(size)
memory = sys.modules["cupy.cuda.memory"] = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = sys.modules["cupy.cuda.runtime"] = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDeviceCount=lambda: N_DEVICES,
    getDevice=lambda: current.id,
    pointerGetAttributes=lambda address: SimpleNamespace(device=pool.device_at(address)),
    setDevice=lambda device: Device(device).use(),
    deviceSynchronize=lambda: None,
    memGetInfo=lambda: Device().mem_info,
    runtimeGetVersion=lambda: 13000,
    driverGetVersion=lambda: 13000,
    getDeviceProperties=lambda device: (
        Device(device).checked()
        and {
            "name": DEVICE.name.encode(),
            "multiProcessorCount": DEVICE.MULTIPROCESSOR_COUNT,
            "totalGlobalMem": pool.capacity,
            "major": 9,
            "minor": 0,
        }
    ),
)
