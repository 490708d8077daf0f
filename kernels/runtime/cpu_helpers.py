"""Compile for the CPU with less work than Numba's own way takes.

Numba would optimise each function and make machine code of it, once for every constant that it is
called with, and then do so again inside each caller. Here a helper stays LLVM text until it is
copied into a *unit*: a kernel, or an `outlined` function. A unit is optimised once, and serves
every kernel and variant that calls it.
"""

from typing import Any

import llvmlite.binding as llvm
from numba import config
from numba.core import compiler, ir
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .binding import Function
from .helpers import caller_of, fold_constants


class Text(JITCodeLibrary):
    """An inlined helper. If Numba renames these steps they run again, which is only slower."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class Unit(Text):
    """`units` has all that it calls, however indirectly, each after those that it needs."""

    def finalize(self) -> None:
        self.units: dict[Unit, None] = {}
        self.link(self, set())
        self.enable_object_caching()
        for function in self._final_module.functions:
            if function.name.startswith("_ZN7cpython"):  # long, and spent in calls to Python anyway
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)
        self._finalize_final_module()

    def link(self, caller: Any, seen: set[Any]) -> None:
        for library in caller._linking_libraries:
            if isinstance(library, Unit):
                self.units |= library.units | {library: None}
            elif library not in seen:
                seen.add(library)
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
                if isinstance(library, Text):
                    self.link(library, seen)


def with_units(dispatcher: Any) -> Any:
    """Keep the machine code of a kernel's units in its cache file."""
    store = dispatcher._cache._impl
    reduce, rebuild = store.reduce, store.rebuild

    def reduce_all(result: Any) -> Any:
        units = [(unit.symbol, unit._get_compiled_object()) for unit in result.library.units]
        return units, reduce(result)

    def rebuild_all(context: Any, payload: Any) -> Any:
        units, kernel = payload
        engine = context.codegen()._engine
        for symbol, code in units:
            if not engine.is_symbol_defined(symbol):
                engine._ee.add_object_file(llvm.ObjectFileRef.from_data(code))
                engine._defined_symbols.add(symbol)
        return rebuild(context, kernel)

    store.reduce, store.rebuild = reduce_all, rebuild_all
    return dispatcher


@register_pass(mutates_CFG=True, analysis_only=False)
class FoldConstants(FunctionPass):
    _name = "gputrees_fold_constants"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        fold_constants(state.func_ir, ir)
        return True


PASSES = (
    untyped.TranslateByteCode,
    untyped.FixupArgs,
    untyped.IRProcessing,
    FoldConstants,
    untyped.DeadBranchPrune,
    untyped.ReconstructSSA,
    typed.NopythonTypeInference,
    typed.PreLowerStripPhis,
    typed.IRLegalization,
    typed.AnnotateTypes,
    typed.NativeLowering,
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
    if config.BOUNDSCHECK:  # otherwise nothing raises, and a test for it would cost time
        return context.call_internal(builder, result.fndesc, result.signature, values)
    return context.call_internal_no_propagate(builder, result.fndesc, result.signature, values)[1]


def as_helper(function: Function, inlines: bool) -> Any:
    def compile_for(kinds: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model = "numpy"
        flags.nrt = False
        flags.forceinline = inlines
        flags.no_rewrites = True
        flags.boundscheck = bool(config.BOUNDSCHECK)
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = (Text if inlines else Unit)(contexts[1].codegen(), function.__name__)
        result = compiler.compile_extra(
            *contexts, function, kinds, None, flags, {}, library, LeanCompiler
        )
        library.symbol = result.fndesc.llvm_func_name
        library._ensure_finalized()
        return result

    return intrinsic(caller_of(compile_for, build_call))
