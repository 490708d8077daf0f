"""Compile a function that only other functions call.

Numba would optimise each one and make machine code of it, once for every constant that it is
called with, and then do so again inside each caller. Keeping helpers as LLVM text until a whole
kernel is optimised halves the wait for a first fit.
"""

from functools import cache
from typing import Any

from numba import config, types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..binding import Function


class UnfinishedLibrary(JITCodeLibrary):
    """If Numba renames these steps they run again, which is only slower."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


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
        result = compiler.compile_extra(*contexts, function, kinds, None, flags, {}, library)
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
