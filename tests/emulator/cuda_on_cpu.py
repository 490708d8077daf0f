"""Make `kernel[grid, block](...)` compile with the real Numba-CUDA and run its LLVM IR on the CPU."""

import ctypes
import hashlib
import math
import re
import subprocess
import tempfile
import threading
from collections import Counter
from functools import cache
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import llvmlite.binding as llvm
import numpy as np
from cuda.bindings import driver
from llvmlite import ir
from numba import cuda
from numba.cuda import cgutils, codegen, compiler, dispatcher, target, types
from numba.cuda.core.callconv import CUDACallConv
from numba.cuda.cudadrv import nvvm

SHARED_LIMIT = 48 * 1024
SHORT_MODULE = 6000  # characters of IR, which a GPU's compiler would inline unasked
PADDING = 128  # bytes around each static shared array
DEVICE = SimpleNamespace(
    id=0,
    name="Emulated GPU",
    compute_capability=(9, 0),
    WARP_SIZE=32,
    MULTIPROCESSOR_COUNT=4,
    MAX_THREADS_PER_BLOCK=1024,
    MAX_SHARED_MEMORY_PER_BLOCK=SHARED_LIMIT,
)
handles = {}  # compiled kernels, as the driver would know them
numbers = count()
accepted = set()  # modules, by NVVM
launches = Counter()  # by kernel name: lets a test assert that work really went through kernels

COLLECTIVE = "declare i32 @emu_collective(i32, i32, i64, i32)\n"
OPERATIONS = """
define {i32, i1} @emu_shfl_sync_i32(i32 %mask, i32 %mode, i32 %value, i32 %by, i32 %clamp) {
  %wide = zext i32 %value to i64
  %got = call i32 @emu_collective(i32 %mask, i32 %mode, i64 %wide, i32 %by)
  %pair = insertvalue {i32, i1} {i32 0, i1 1}, i32 %got, 0
  ret {i32, i1} %pair
}
define {i32, i1} @emu_vote_sync(i32 %mask, i32 %mode, i1 %yes) {
  %op = add i32 %mode, 4
  %wide = zext i1 %yes to i64
  %got = call i32 @emu_collective(i32 %mask, i32 %op, i64 %wide, i32 0)
  %flag = icmp ne i32 %got, 0
  %half = insertvalue {i32, i1} zeroinitializer, i32 %got, 0
  %pair = insertvalue {i32, i1} %half, i1 %flag, 1
  ret {i32, i1} %pair
}
"""
SHIFT = """
define i{bits} @emu_{op}_i{bits}(i{bits} %x, i{bits} %by) {{
  %fits = icmp ult i{bits} %by, {bits}
  %near = {op} i{bits} %x, %by
  %most = {op} i{bits} %x, {last}
  %far = {op} i{bits} %most, 1
  %result = select i1 %fits, i{bits} %near, i{bits} %far
  ret i{bits} %result
}}
"""  # a GPU shifts every bit out when the count reaches the width; a CPU wraps the count
CAST = """
define i{bits} @emu_{op}_{source}_i{bits}({source} %x) {{
  %clamped = call i{bits} @llvm.{op}.sat.i{bits}.f{width}({source} %x)
  %is_nan = fcmp uno {source} %x, %x
  %result = select i1 %is_nan, i{bits} {nan}, i{bits} %clamped
  ret i{bits} %result
}}
"""  # a GPU clamps a float that is out of the integer's range
PRELUDE = """
@emu_dynamic_shared = external global [0 x i8], align 128
declare i32 @emu_lanemask_lt()
declare i32 @emu_dynamic_smem_size()
"""
for bits in (32, 64):
    OPERATIONS += "".join(SHIFT.format(op=op, bits=bits, last=bits - 1) for op in ("shl", "lshr", "ashr"))
    OPERATIONS += "".join(
        CAST.format(
            op=op,
            bits=bits,
            source=source,
            width=width,
            nan=0 if bits == width == 32 else -(1 << bits - 1),
        )
        for op in ("fptosi", "fptoui")
        for source, width in (("float", 32), ("double", 64))
    )
EXACT = "sqrt fabs floor ceil trunc rint round llrint fmax fmin fmod fma copysign nextafter frexp ldexp modf".split()
INEXACT = "log log2 log10 log1p exp exp2 expm1 lgamma tgamma erf erfc tanh sin cos atan cbrt".split()
OPERAND = r'(%"[^"]*"|[^\s,]+)'


def math_source():
    """libdevice by way of libm. A GPU's transcendentals differ in the last bit, so these do too."""
    lines = []
    for ctype, f in (("double", ""), ("float", "f")):
        lines.append(f"static {ctype} nudge{f}({ctype} x) {{ return x == rint(x) ? x : nextafter{f}(x, INFINITY); }}")
        lines += [f"{ctype} __nv_{n}{f}({ctype} x) {{ return nudge{f}({n}{f}(x)); }}" for n in INEXACT]
        lines.append(f"{ctype} __nv_pow{f}({ctype} x, {ctype} y) {{ return nudge{f}(pow{f}(x, y)); }}")
        lines.append(f"{ctype} __nv_powi{f}({ctype} x, int y) {{ return pow{f}(x, y); }}")
        lines.append(f"int __nv_isnan{f or 'd'}({ctype} x) {{ return isnan(x) != 0; }}")
        lines.append(f"int __nv_isinf{f or 'd'}({ctype} x) {{ return isinf(x) != 0; }}")
        for short, sign in (("add", "+"), ("mul", "*"), ("div", "/")):
            lines.append(f"{ctype} __nv_{f or 'd'}{short}_rn({ctype} x, {ctype} y) {{ return x {sign} y; }}")
    # Approximations, about as far off as NVIDIA allows.
    lines.append("float __nv_rsqrtf(float x) { return nudgef(1 / sqrtf(x)); }")
    lines.append("float __nv_fast_log2f(float x) { return nudgef(log2f(x)); }")
    return "\n".join(lines)


def load_runtime():
    source = (Path(__file__).parent / "runtime.c").read_text() + math_source()
    library = Path(tempfile.gettempdir()) / f"cuda-on-cpu-{hashlib.sha256(source.encode()).hexdigest()[:16]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder) / "runtime.so"
            subprocess.run(
                ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", built, "-lm"],
                input=source,
                text=True,
                check=True,
            )
            built.replace(library)
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.load_library_permanently(str(library))
    loaded = ctypes.CDLL(str(library))
    loaded.emu_launch.restype = ctypes.c_char_p
    return loaded


runtime, one_launch_at_a_time = load_runtime(), threading.Lock()


def retarget(text):
    """Rewrite one NVVM module as host IR that calls runtime.c."""
    text = nvvm.llvm_replace(text)
    text = re.sub(r'^(target |!nvvm|@"llvm\.used").*$', "", text, flags=re.M)
    text = re.sub(r"llvm\.nvvm\.([\w.]+)", lambda m: "emu_" + m[1].replace(".", "_"), text)
    text = re.sub(r'asm \w* *"mov.u32 \$0, %(\w+);", "=r"', r"@emu_\1", text)
    text = re.sub(rf"__nv_((?:{'|'.join(EXACT)})f?)\b", r"\1", text)
    text = re.sub(r"= (fadd|fsub|fmul) ", r"= \1 contract ", text)  # for `fuse`
    text = re.sub(
        rf"= (shl|lshr|ashr) (i32|i64) {OPERAND}, {OPERAND}",
        r"= call \2 @emu_\1_\2(\2 \3, \2 \4)",
        text,
    )
    text = re.sub(
        rf"= (fpto[su]i) (float|double) {OPERAND} to (i32|i64)",
        r"= call \4 @emu_\1_\2_\4(\2 \3)",
        text,
    )
    for name in re.findall(r'^(@"[^"]+") = external addrspace\(3\) global', text, flags=re.M):
        text = re.sub(f"^{re.escape(name)} = .*$", "", text, flags=re.M).replace(name, "@emu_dynamic_shared")
    text = re.sub(
        r'^@"(_cudapy_smem[^"]*)" = .*global (.*) undef, align (\d+)$',  # no more aligned than it asks to be
        rf'@"\1.padded" = global <{{\2, [{PADDING} x i8]}}> undef, align {PADDING}\n'
        r'@"\1" = internal alias \2, getelementptr (i8, ptr @"\1.padded", i64 \3)',
        text,
        flags=re.M,
    )
    text = re.sub(r" addrspace\(\d\)", "", text).replace("addrspacecast", "bitcast")
    if assembly := re.search(r' asm \w* *".*', text):
        raise NotImplementedError("inline PTX is not emulated:" + assembly[0])
    used = set(re.findall(r"= call (i32|i64) (@emu_(?:shl|[la]shr|fpto[su]i)_\w+)\((\w+) ", text))
    for result, name, given in used:
        text += f"\ndeclare {result} {name}({given}{f', {given}' * (given == result)})"
    return text.replace('@"vprintf"', "@emu_vprintf") + PRELUDE


def fuse(function):
    """Fuse every multiply-add in one function's IR, even where the product has other uses, as a GPU may."""
    if "fmul contract" not in function:
        return function
    found = re.findall(rf"\n  {OPERAND} = fmul contract \w+ {OPERAND}, {OPERAND}", function)
    products = {p: (a, b) for p, a, b in found}

    def replace(match):
        result, op, t, x, y = match.groups()
        if x not in products and y not in products:
            return match[0]
        terms = [*products[x], y] if x in products else [*products[y], x]
        negation, minus = "", f"%minus{match.start()}"
        if op == "fsub":
            at = 2 if x in products else 0
            negation, terms[at] = f"{minus} = fneg {t} {terms[at]}\n", minus
        listed = ", ".join(f"{t} {term}" for term in terms)
        return f"\n{negation}{result} = call {t} @llvm.fma.f{64 if t == 'double' else 32}({listed})"

    return re.sub(rf"\n  {OPERAND} = (fadd|fsub) contract (float|double) {OPERAND}, {OPERAND}", replace, function)


def new_machine():
    features = llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(llvm.get_host_cpu_name(), features, opt=0, jit=True)


machine = new_machine()
engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), new_machine())


def simplify(module):
    """Enough to bring each product to its sum, for `fuse`. More would take longer than it saves."""
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return module


class Piece:
    """One module of IR. Most serve many kernels, so each becomes machine code once, unless its callers
    take a copy: they do if it is short, or passes floats that `fuse` must see."""

    def __init__(self, text, is_copied=None):
        unique = hashlib.sha256(text.encode()).hexdigest()[:12]
        text = text.replace("_cudapy_smem", f"_cudapy_smem{unique}").replace(" alwaysinline", "")
        self.module = llvm.parse_assembly(text)
        self.shared = {
            g.name: machine.target_data.get_abi_size(g.global_value_type)
            for g in self.module.global_variables
            if "_cudapy_smem" in g.name
        }
        functions = list(self.module.functions)
        self.defined = [f.name for f in functions if not f.is_declaration]
        self.called = [f.name for f in functions if f.is_declaration and not f.name.startswith("llvm.")]
        passes_floats = re.search(r'^define .*[({ ](float|double)([], }]|\* %"\.ret")', text, flags=re.M)
        is_small = len(text) < SHORT_MODULE or passes_floats
        self.is_copied = is_small and not self.shared if is_copied is None else is_copied
        self.is_compiled = False
        if self.is_copied:
            simplify(self.module)
        for function in map(self.module.get_function, self.defined):
            function.linkage = "linkonce_odr" if self.is_copied else "external"
            if self.is_copied:
                function.add_function_attribute("alwaysinline")

    def link(self, module, owners, seen):
        for name in self.called:
            piece = owners.get(name)
            if piece is None and not (llvm.address_of_symbol(name) or hasattr(runtime, name)):
                raise NotImplementedError(f"not emulated: {name}")
            if piece and not piece.is_copied:
                piece.compile(owners)
            elif piece and name not in seen:
                seen.add(name)
                module.link_in(piece.module, preserve=True)
                piece.link(module, owners, seen)

    def compile(self, owners):
        if not self.is_compiled:
            module = self.module.clone()
            self.link(module, owners, set())
            text = str(simplify(module))
            if "fmul contract" in text:
                module = llvm.parse_assembly("\ndefine ".join(map(fuse, text.split("\ndefine "))))
            engine.add_module(module)
            engine.finalize_object()
            self.is_compiled = True


@cache
def piece_of(text):
    return Piece(retarget(text))


operations = [Piece(f"{COLLECTIVE}define {text}", True) for text in OPERATIONS.split("\ndefine ")[1:]]


class HostKernel:
    """Host code for one specialisation of a kernel, which Numba-CUDA has already compiled to PTX."""

    def __init__(self, kernel):
        self.name, self.most_threads, parameters = kernel.facts
        self.n_slots = len(parameters)
        loads = "".join(
            f"%p{i} = getelementptr i64, ptr %packed, i64 {i}\n%a{i} = load {t}, ptr %p{i}\n"
            for i, t in enumerate(parameters)
        )
        call = ", ".join(f"{t} %a{i}" for i, t in enumerate(parameters))
        entry = f"entry{next(numbers)}"
        caller = Piece(
            f'declare void @"{kernel.entry_name}"({", ".join(map(str, parameters))})\n'
            f'define void @{entry}(ptr %packed) {{\n{loads}call void @"{kernel.entry_name}"({call})\nret void\n}}',
            False,
        )
        pieces = [*operations, *map(piece_of, dict.fromkeys(kernel.library.llvm_strs))]
        caller.compile({name: piece for piece in pieces for name in piece.defined})
        sizes = {name: size for piece in pieces if piece.is_compiled for name, size in piece.shared.items()}
        self.entry = ctypes.c_void_p(engine.get_function_address(entry))
        self.shared = (ctypes.c_void_p * len(sizes))(*map(engine.get_global_value_address, sizes))
        self.sizes = (ctypes.c_int * len(sizes))(*sizes.values())
        self.static_bytes = sum(size - PADDING for size in sizes.values())


def host_view(array):
    """The memory of any object with a CUDA array interface, as a NumPy array."""
    if hasattr(array, "_host"):
        return array._host
    return np.asarray(SimpleNamespace(__array_interface__=array.__cuda_array_interface__, owner=array))


def prepare_argument(kernel, kind, value, stream, retr, slots, prepare_other=dispatcher._Kernel._prepare_args):
    if not isinstance(kind, types.Array):
        return prepare_other(kernel, kind, value, stream, retr, slots)
    if not hasattr(value, "__cuda_array_interface__"):
        raise TypeError("a host array was passed to a kernel: a GPU would copy it both ways at each launch")
    a = host_view(value)
    if (a.dtype.name, a.ndim) != (str(kind.dtype), kind.ndim) or (kind.layout != "A" and not a.flags[kind.layout]):
        raise TypeError(f"the signature says {kind}: a GPU would silently misread this array")
    slots += [0, 0, a.size, a.itemsize, a.ctypes.data, *a.shape, *a.strides]


def launch(kernel, arguments, grid, block, stream=0, dynamic_bytes=0):
    slots = []
    for kind, value in zip(kernel.argument_types, arguments, strict=True):
        kernel._prepare_args(kind, value, stream, [], slots)
    packed = b"".join(
        bytes(ctypes.c_int64(int(s)) if isinstance(s, (int, np.bool_)) else s).ljust(8, b"\0") for s in slots
    )
    run(kernel, packed, grid, block, dynamic_bytes)


def bind(kernel):
    if not hasattr(kernel, "facts"):
        parameters = kernel.library.get_function(kernel.entry_name).function_type.args
        most_threads = min(1024, int(np.ravel(kernel.launch_bounds or 1024)[0]))
        kernel.facts = kernel.py_func.__name__, most_threads, list(map(str, parameters))
    kernel.host, handle = HostKernel(kernel), len(handles) + 1
    kernel.library.get_cufunc = lambda: SimpleNamespace(handle=handle)
    handles[handle] = kernel


def reduce_kernel(kernel, reduce=dispatcher._Kernel._reduce_states):
    return reduce(kernel) | {"facts": kernel.facts}


def rebuild_kernel(facts, rebuild=dispatcher._Kernel._rebuild, **states):
    kernel = rebuild(**states)
    kernel.facts = facts
    bind(kernel)
    return kernel


def compile_quickly(modules, compile_ir=nvvm.compile_ir, **options):
    """The PTX is never run: NVVM must only accept each module once, and need not optimise it."""
    kernel, *called = [modules] if isinstance(modules, str) else modules
    ptx = compile_ir([kernel, *(text for text in called if text not in accepted)], **options | {"opt": 0})
    accepted.update(called)
    return ptx


def launch_by_handle(function, gx, gy, gz, bx, by, bz, dynamic_bytes, stream, addresses, extra):
    """`cuLaunchKernel`, which takes the address of each argument."""
    kernel = handles[int(function)]
    listed = np.ctypeslib.as_array((ctypes.c_int64 * kernel.host.n_slots).from_address(addresses))
    if (np.diff(listed) == 8).all():
        packed = ctypes.string_at(int(listed[0]), listed.nbytes)
    else:
        packed = b"".join(ctypes.string_at(address, 8) for address in listed.tolist())
    run(kernel, packed, (gx, gy, gz), (bx, by, bz), dynamic_bytes)
    return (driver.CUresult.CUDA_SUCCESS,)


def run(kernel, packed, grid, block, dynamic_bytes):
    host, name = kernel.host, kernel.host.name
    shared = host.static_bytes + dynamic_bytes
    if (
        min(grid + block) < 1
        or grid[0] >= 2**31
        or max(grid[1:]) > 65535
        or block[2] > 64
        or math.prod(block) > host.most_threads
        or dynamic_bytes < 0
        or shared > SHARED_LIMIT
    ):
        raise RuntimeError(f"{name}: a GPU refuses grid {grid}, block {block}, {shared} shared bytes")
    shape = (ctypes.c_int * 7)(*grid, *block, dynamic_bytes)
    with one_launch_at_a_time:
        launches[name] += 1
        error = runtime.emu_launch(host.entry, packed, shape, host.shared, host.sizes, len(host.sizes))
    if error:
        raise RuntimeError(f"{name}: {error.decode()}")


def report(builder, name, *values):
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    function.attributes.add("noreturn")
    builder.call(function, values)


def check_bounds(context, builder, index, size, axis=None):
    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
        report(builder, "emu_out_of_bounds", index, size)


def checked_pointer(
    context,
    builder,
    aryty,
    ary,
    inds,
    wraparound=False,
    boundscheck=True,
    unchecked=cgutils.get_item_pointer,
):
    pointer = unchecked(context, builder, aryty, ary, inds, wraparound, boundscheck)
    if isinstance(aryty.dtype, (types.Integer, types.Float)):
        start = builder.ptrtoint(ary.data, ir.IntType(64))
        excess = builder.and_(start, start.type(aryty.dtype.bitwidth // 8 - 1))
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, excess)):
            report(builder, "emu_misaligned")
    return pointer


def report_exception(
    convention,
    builder,
    exc,
    exc_args=None,
    loc=None,
    func_name=None,
    end_thread=CUDACallConv.return_user_exc,
):
    text = f"{getattr(exc, '__name__', exc)}{list(exc_args or ())} would silently end the thread"
    report(builder, "emu_raise", convention.context.insert_string_const_addrspace(builder, text))
    end_thread(convention, builder, exc, exc_args, loc, func_name)


def install():
    """Keep Numba-CUDA's own dispatch, typing and argument checks; replace only what needs a driver."""
    cgutils.get_item_pointer, cgutils.do_boundscheck = checked_pointer, check_bounds
    target.CUDATargetContext.enable_boundscheck = property(lambda self: True)
    CUDACallConv.return_user_exc = report_exception
    codegen.CUDACodeLibrary._ensure_cc = lambda self, cc: cc or DEVICE.compute_capability
    dispatcher._Kernel.bind = bind
    driver.cuLaunchKernel = launch_by_handle
    dispatcher._Kernel._prepare_args, dispatcher._Kernel.launch = prepare_argument, launch
    dispatcher._Kernel._reduce_states, dispatcher._Kernel._rebuild = reduce_kernel, staticmethod(rebuild_kernel)
    codegen.JITCUDACodegen.magic_tuple = lambda _: ("emulated", hashlib.sha256(Path(__file__).read_bytes()).hexdigest())
    nvvm.compile_ir = compile_quickly
    dispatcher.ForAll._compute_thread_per_block = lambda self, jitted: (
        self.thread_per_block or next(iter(jitted.overloads.values())).host.most_threads
    )
    dispatcher.get_current_device = compiler.get_current_device = cuda.get_current_device = lambda: DEVICE
    cuda.is_available = lambda: True
    cuda.as_cuda_array = lambda array, sync=True: array
    cuda.synchronize = lambda *_: None
    cuda.external_stream = cuda.default_stream = cuda.legacy_default_stream = lambda *_: 0
