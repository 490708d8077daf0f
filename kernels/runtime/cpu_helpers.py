"""Compile for the CPU with less work than Numba's own way takes.

Numba would optimise each function and make machine code of it, once for every constant that it is
called with, and then do so again inside each caller. Here a helper stays LLVM text until it is
copied into a *unit*: a kernel, or an `outlined` function. A unit is optimised once, and serves
every kernel and variant that calls it.
"""

from functools import cache as memoised
from functools import partial
from itertools import takewhile
from typing import Any

import llvmlite.binding as llvm
from numba import config
from numba.core import cgutils, compiler, ir, lowering
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from . import cache
from .binding import Function
from .helpers import Helper, caller_of, fold_constants, helper_of
from .lowering import ShortLowering, call_unchecked, whole_arguments

# The levels of x86-64 that a wheel is compiled for, and what each adds to the one before.
LEVELS = {
    "x86-64-v2": "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3",
    "x86-64-v3": "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave",
    "x86-64-v4": "avx512bw avx512cd avx512dq avx512f avx512vl",
}


class Text(JITCodeLibrary):
    """An inlined helper. If Numba renames these steps they run again, which is only slower."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class Unit(Text):
    """`machine_code` has that of all units that it calls, each after those that it needs."""

    unrolls = True

    def finalize(self) -> None:
        self.machine_code: dict[str, bytes] = {}
        self.link(self, set())
        self.enable_object_caching()
        for function in self._final_module.functions:
            if function.name.startswith("_ZN7cpython"):  # long, and spent in calls to Python anyway
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        tuning = llvm.create_pipeline_tuning_options(speed_level=int(config.OPT))
        tuning.loop_unrolling = self.unrolls
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)
        self._finalize_final_module()

    def link(self, caller: Any, seen: set[Any]) -> None:
        for library in caller._linking_libraries:
            if isinstance(library, Unit):
                self.machine_code |= library.machine_code
            elif library not in seen:
                seen.add(library)
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
                if isinstance(library, Text):
                    self.link(library, seen)


class RolledUnit(Unit):
    unrolls = False


class WideUnit(Unit):
    """On Intel's processors LLVM would use only half of a 512-bit vector."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:  # llvmlite's own `add` knows no such attributes
                set.add(function.attributes, '"prefer-vector-width"="512"')
        super().add_ir_module(module)


UNITS = {None: Unit, "short": RolledUnit, "long-chained": WideUnit}


@memoised
def processors() -> list[Any]:
    """This one, and the common levels whose code it can run, the highest first."""
    triple, name, features = cpu_target.target_context.codegen().magic_tuple()
    present = {feature[1:] for feature in features.split(",") if feature.startswith("+")}
    levels = takewhile(lambda level: present.issuperset(LEVELS[level].split()), LEVELS)
    others = [(level, "") for level in levels][::-1]
    return [((triple, *kind), int(config.OPT)) for kind in [(name, features), *others]]


def load_units(machine_code: dict[str, bytes]) -> None:
    engine = cpu_target.target_context.codegen()._engine
    for symbol, code in machine_code.items():
        if not engine.is_symbol_defined(symbol):
            engine._ee.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine._defined_symbols.add(symbol)


def reduce_kernel(result: Any) -> Any:
    return result.library.machine_code, result._reduce()


def rebuild_kernel(context: Any, stored: Any) -> Any:
    load_units(stored[0])
    context.refresh()
    return compiler.CompileResult._rebuild(context, *stored[1])


@register_pass(mutates_CFG=True, analysis_only=False)
class FoldConstants(FunctionPass):
    _name = "gputrees_fold_constants"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        fold_constants(state.func_ir, ir)
        return True


def for_helpers(context: Any) -> Any:
    return context.subtarget(get_arg_packer=partial(whole_arguments, context))


class Lower(ShortLowering, lowering.Lower):
    cgutils = cgutils

    def setup_function(self, fndesc: Any) -> None:
        """Only a helper's own arguments come whole: it may call functions of Numba's too."""
        usual = self.context
        self.context = for_helpers(usual) if self.flags.no_cpython_wrapper else usual
        super().setup_function(fndesc)
        self.fnargs = super().extract_function_arguments()
        self.context = usual

    def extract_function_arguments(self) -> Any:
        return self.fnargs


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed.NativeLowering):
    _name = "gputrees_lowering"
    lowering_class = Lower


PASSES = (
    untyped.TranslateByteCode,
    untyped.FixupArgs,
    untyped.IRProcessing,
    FoldConstants,
    untyped.DeadBranchPrune,
    untyped.ReconstructSSA,
    typed.NopythonTypeInference,
    typed.PreLowerStripPhis,
    Lowering,
    typed.NoPythonBackend,
)


class LeanCompiler(compiler.CompilerBase):
    """Only the passes that kernels need: they have no closures, contexts or literal loops."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.library = state.library or Unit(state.targetctx.codegen(), state.func_id.func_name)
        passes = PassManager("lean")
        for step in PASSES:
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def build_call(context: Any, builder: Any, result: Any, values: list[Any]) -> Any:
    context.add_linking_libs([result.library])
    context = for_helpers(context)
    if config.BOUNDSCHECK:
        return context.call_internal(builder, result.fndesc, result.signature, values)
    function = context.declare_function(builder.module, result.fndesc)
    return call_unchecked(context, builder, function, result.signature.return_type, values)


def compile_helper(function: Function, kinds: tuple[Any, ...], kind: type[Text]) -> Helper:
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model = "numpy"
    flags.nrt = False
    flags.forceinline = kind is Text
    flags.no_rewrites = True
    flags.boundscheck = bool(config.BOUNDSCHECK)
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = kind(contexts[1].codegen(), function.__name__)
    result = compiler.compile_extra(
        *contexts, function, kinds, None, flags, {}, library, LeanCompiler
    )
    library._ensure_finalized()
    return helper_of(result)


def cached_unit(function: Function, kinds: tuple[Any, ...]) -> Helper:
    """On disk apart from its kernels, so that a later process compiles only what is new."""
    if stored := cache.load(function.__qualname__, processors(), kinds):
        library = Unit(cpu_target.target_context.codegen(), function.__name__)
        fndesc, signature, library.machine_code = stored
        library._finalized = True
        load_units(library.machine_code)
        return Helper(fndesc, signature, library)
    kind = UNITS[getattr(function, "cpu_loops", None)]
    fndesc, signature, library = helper = compile_helper(function, kinds, kind)
    library.machine_code[fndesc.llvm_func_name] = library._get_compiled_object()
    cache.save(
        function.__qualname__, processors()[0], kinds, (fndesc, signature, library.machine_code)
    )
    return helper


def as_helper(function: Function, inlines: bool) -> Any:
    build = partial(compile_helper, kind=Text) if inlines else cached_unit
    return intrinsic(caller_of(partial(build, function), build_call))
