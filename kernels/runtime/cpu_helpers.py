"""Compile a function that only other functions call.

Numba would optimise each one and make machine code of it, once for every constant that it is
called with, and then do so again inside each caller. Keeping helpers as LLVM text until a whole
kernel is optimised halves the wait for a first fit.
"""

from functools import cache
from types import ModuleType
from typing import Any

from numba import config, types
from numba.core import cgutils, compiler, ir
from numba.core import typed_passes as typed
from numba.core import untyped_passes as untyped
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass
from numba.core.ir_utils import build_definitions, get_definition, guard
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from .binding import Function


class UnfinishedLibrary(JITCodeLibrary):
    """If Numba renames these steps they run again, which is only slower."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class DropDeadBranches(FunctionPass):
    """A branch on a constant of the objective, splitter or store is not compiled both ways."""

    _name = "gputrees_drop_dead_branches"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        for block in code.blocks.values():
            for step in block.find_insts(ir.Assign):
                if getattr(step.value, "op", None) == "getattr":
                    holder = guard(get_definition, code, step.value.value)
                    if isinstance(holder, ir.Global) and isinstance(holder.value, ModuleType):
                        value = getattr(holder.value, step.value.attr)
                        if type(value) in (bool, int):
                            step.value = ir.Const(value, step.loc)
        code._definitions = build_definitions(code.blocks)
        return True


class LeanCompiler(compiler.CompilerBase):
    """Only the passes that helpers need: they have no closures, contexts or literal loops."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("helper")
        for own in PASSES:
            passes.add_pass(own)
        passes.finalize()
        return [passes]


PASSES = (
    untyped.TranslateByteCode,
    untyped.FixupArgs,
    untyped.IRProcessing,
    DropDeadBranches,
    untyped.DeadBranchPrune,
    untyped.ReconstructSSA,
    typed.NopythonTypeInference,
    typed.PreLowerStripPhis,
    typed.IRLegalization,
    typed.AnnotateTypes,
    typed.NativeLowering,
    typed.NoPythonBackend,
)


def as_helper(function: Function, inlines: bool) -> Any:
    @cache
    def compile_for(kinds: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model = "numpy"
        flags.nrt = False
        flags.forceinline = inlines
        flags.no_rewrites = True
        flags.boundscheck = bool(config.BOUNDSCHECK)
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = UnfinishedLibrary(contexts[1].codegen(), function.__name__)
        result = compiler.compile_extra(
            *contexts, function, kinds, None, flags, {}, library, LeanCompiler
        )
        if not inlines:
            library.get_function(result.fndesc.llvm_func_name).add_function_attribute("noinline")
        return result

    def call(_: Any, *arguments: Any) -> Any:
        kinds = tuple(map(types.unliteral, arguments))
        result = compile_for(kinds)

        def build(context: Any, builder: Any, _signature: Any, packed: Any) -> Any:
            context.add_linking_libs([result.library])
            values = cgutils.unpack_tuple(builder, packed[0], len(kinds))
            if config.BOUNDSCHECK:  # otherwise nothing raises, and a test for it would cost time
                return context.call_internal(builder, result.fndesc, result.signature, values)
            return context.call_internal_no_propagate(
                builder, result.fndesc, result.signature, values
            )[1]

        return result.signature.return_type(types.StarArgTuple.from_types(kinds)), build

    return intrinsic(call)
