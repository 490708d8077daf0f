"""Compile a GPU function that only other functions call, with less work than Numba's own way takes.

It skips the passes that such functions do not need, and NVVM reads each of them once, not once for
every chain of calls that leads to it.
"""

from functools import cached_property
from typing import Any

from ..cuda.toolkit import cgutils, codegen, compiler, extending, lowering
from .binding import Function
from .helpers import caller_of, fold_constants, helper_of
from .lowering import ShortLowering, call_unchecked, whole_arguments
from .references import Reference


class ModuleText(str):
    """A finished module, without the many objects that it was built from."""

    functions = ()  # whose linkage a caller would set


class HelperLibrary(codegen.CUDACodeLibrary):
    def finalize(self) -> None:
        super().finalize()
        for function in self._module.functions:
            function.linkage = function.linkage if function.is_declaration else "linkonce_odr"
        self._module: Any = ModuleText(self._module)

    @cached_property
    def modules(self) -> list[Any]:
        """Each after all its callers, or a linker would drop it as unused."""
        return list(dict.fromkeys(reversed(super().modules)))[::-1]


@compiler.register_pass(mutates_CFG=True, analysis_only=False)
class FoldConstants(compiler.FunctionPass):
    _name = "gputrees_fold_cuda_constants"

    def __init__(self) -> None:
        compiler.FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        fold_constants(state.func_ir, compiler.numba_ir)
        return True


@compiler.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(compiler.CUDANativeLowering):
    _name = "gputrees_cuda_lowering"
    lowering_class = type("Lower", (ShortLowering, lowering.CUDALower), {"cgutils": cgutils})


class WholeArguments(compiler.CUDACallConv):
    def _get_arg_packer(self, kinds: Any) -> Any:
        return whole_arguments(self.context, kinds)


class LeanCompiler(compiler.CUDACompiler):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.PassManager("lean")
        for step in (
            compiler.CUDATranslateBytecode,
            compiler.FixupArgs,
            compiler.IRProcessing,
            FoldConstants,
            compiler.DeadBranchPrune,
            compiler.ReconstructSSA,
            compiler.NopythonTypeInference,
            compiler.PreLowerStripPhis,
            compiler.CreateLibrary,
            Lowering,
            compiler.CUDABackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


def build_call(context: Any, builder: Any, result: Any, values: list[Any]) -> Any:
    context.add_linking_libs([result.library])
    function = result.fndesc.declare_function(builder.module)
    return call_unchecked(context, builder, function, result.signature.return_type, values)


def holds_reference(kind: Any) -> bool:
    return isinstance(kind, Reference) or any(map(holds_reference, getattr(kind, "types", ())))


def as_helper(function: Function, inlines: bool) -> Any:
    """One that takes a bundle is inlined, or a call would copy that to each thread's memory."""

    def compile_for(kinds: tuple[Any, ...]) -> Any:
        flags = compiler.CUDAFlags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model = "numpy"
        flags.forceinline = inlines or any(map(holds_reference, kinds))
        flags.no_rewrites = True
        flags.compute_capability = compiler.get_current_device().compute_capability
        contexts = compiler.cuda_target.typing_context, compiler.cuda_target.target_context
        options = {"call_conv": WholeArguments(contexts[1]), "abi_info": {}}
        result = compiler.compile_extra(
            *contexts, function, kinds, None, flags, {}, pipeline_class=LeanCompiler, **options
        )
        result.library.__class__ = HelperLibrary
        result.library.finalize()
        return helper_of(result)

    return extending.intrinsic(caller_of(compile_for, build_call))
