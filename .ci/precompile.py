"""Compile the kernels of every default estimator into a folder, for processors that may be absent.

Each estimator is first run, on this CPU and in the GPU emulator, to list the kernels and the types
that it needs. Each target then compiles that list, in a process of its own.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType, SimpleNamespace

from numba.core.serialize import dumps  # which takes lambdas too

ROOT = Path(__file__).resolve().parents[1]
OLDEST_GPU = (7, 5)  # that CUDA 13 compiles for


def compilers(device):
    if device == "cpu":
        from gputrees.kernels.runtime.cpu_compiler import COMPILER

        return {0: COMPILER}
    from gputrees.kernels.runtime.cuda_compiler import COMPILERS

    return COMPILERS


def record(device, path):
    if device == "cuda":
        sys.path.insert(0, str(ROOT / "tests" / "emulator"))
    from gputrees.cli.models import MODELS, class_name, exists
    from gputrees.cli.warm import exercise

    entries = {}
    for number, compiler in compilers(device).items():

        def entry(*arguments, _number=number, _entry=compiler.entry, **options):
            found = _entry(*arguments, **options)
            entries.setdefault(found, (_number, arguments, options))
            return found

        compiler.entry = entry
    for name in MODELS:
        for classifies in filter(lambda task: exists(name, task), (True, False)):
            seconds = exercise(name, classifies, [], device)
            print(f"{device}: ran {class_name(name, classifies)} in {seconds:.0f} s", flush=True)
    Path(path).write_bytes(dumps([(*call, found.signatures) for found, call in entries.items()]))


def without_a_gpu():
    """Numba-CUDA needs the driver only to ask for the card's kind, and to load the code."""
    sys.modules["cupy"] = ModuleType("cupy")
    from numba.cuda.cudadrv.runtime import runtime

    from gputrees.kernels.cuda.toolkit import codegen, compiler, dispatcher
    from gputrees.kernels.runtime import cuda_compiler

    card = SimpleNamespace(compute_capability=OLDEST_GPU)
    dispatcher.get_current_device = compiler.get_current_device = lambda: card
    codegen.CUDACodeLibrary._ensure_cc = lambda *_: OLDEST_GPU
    codegen.JITCUDACodegen.magic_tuple = lambda _: cuda_compiler.ANY_GPU
    dispatcher._Kernel.bind = lambda kernel: kernel.library.get_asm_strs()
    reduce = cuda_compiler.reduce_kernel
    cuda_compiler.reduce_kernel = lambda kernel: reduce(kernel) | {"toolkit": runtime.get_version()}


def replay(device, path):
    if device == "cuda":
        without_a_gpu()
    for number, arguments, options, signatures in pickle.loads(Path(path).read_bytes()):
        for signature in signatures:
            compilers(device)[number].entry(*arguments, **options).compile(signature)


def build(folder):
    from gputrees.kernels.runtime.cpu_helpers import LEVELS

    def run(step, device, work, **environment):
        command = [sys.executable, __file__, step, device, work / f"{device}.list"]
        subprocess.run(command, env=os.environ | environment, check=True)

    def compile_for(target, work):
        device = "cuda" if target == "cuda" else "cpu"
        listed[device].result()
        level = {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": ""} if device == "cpu" else {}
        run("replay", device, work, NUMBA_CACHE_DIR=str(work / "cache"), **level)

    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        listed = {
            device: pool.submit(run, "record", device, Path(work)) for device in ("cuda", "cpu")
        }
        for done in [pool.submit(compile_for, target, Path(work)) for target in (*LEVELS, "cuda")]:
            done.result()
        shutil.copytree(Path(work, "cache", "gputrees"), folder)


if __name__ == "__main__":
    {"build": build, "record": record, "replay": replay}[sys.argv[1]](*sys.argv[2:])
