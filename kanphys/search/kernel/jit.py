"""How the kernel's parts are compiled, and how they pass named tuples by address.

numba optimises each function together with all that it calls, and makes machine code of it, so a leaf is compiled again
for every caller above it. It also passes a tuple field by field, and counts a reference to each array at every call.
Either doubles the time to compile the kernel. Avoiding them takes numba's internals, which only this module uses, and
for which the project bounds numba's version.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

from numba import njit, typeof
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
)


class _PartLibrary(JITCodeLibrary):
    """The IR of a function that Python never calls, as numba wrote it."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """With no machine code there is no environment to set."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class _EntryLibrary(JITCodeLibrary):
    """Links every part that the entry point reaches, and optimises them once."""

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in library._linking_libraries if isinstance(library, _PartLibrary) else ():
                self.add_linking_library(callee)


def _compiler(library: type[JITCodeLibrary]) -> type[Compiler]:
    class WithLibrary(Compiler):
        def __init__(self, *arguments: Any) -> None:
            super().__init__(*arguments)
            self.state.library = library(self.state.targetctx.codegen(), library.__name__)
            self.state.library.enable_object_caching()

    return WithLibrary


class _Part(CPUDispatcher):
    """A function for the entry point to call. Called from Python, it runs as Python."""

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """One version serves every literal number."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)


def _part(**options: Any) -> Callable[..., Any]:
    options = _OPTIONS | {"nopython": True, "no_cpython_wrapper": True} | options
    return partial(_Part, targetoptions=options, pipeline_class=_compiler(_PartLibrary))


# NaN marks an undefined formula, so the flags that assume finite numbers stay off.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}

entry_point: Callable[..., Any] = njit(**_OPTIONS, pipeline_class=_compiler(_EntryLibrary), nogil=True)
allocating = _part(_nrt=True)
# Without reference counts: threads that share an array would otherwise fight over its counter.
compiled = _part(_nrt=False)
# For arithmetic whose order matters.
exact = _part(_nrt=False, fastmath={"contract"}, forceinline=True)


def load_cached(function: Any, arguments: Sequence[object]) -> bool:
    """Whether the cache had an entry point for such `arguments`. A call would first import all that compiling needs."""
    if not function.stats.cache_path:
        return False
    with global_compiler_lock, suppress(OSError):
        rtsys.initialize(function.targetctx)
        if result := function._cache._load_overload(tuple(map(typeof, arguments)), function.targetctx):
            function.add_overload(result)
    return bool(function.signatures)


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target})")


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        return reference.target[reference.target.fields.index(name)]


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, reference: Reference, address: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    field = builder.load(cgutils.gep_inbounds(builder, address, 0, index))
    return impl_ret_borrowed(context, builder, reference.target[index], field)


def _by_reference(_: Any, value: Any) -> Any:
    """A stand-in with the fields of `value`, which must be an argument of the function that Python called."""
    return Reference(value)(value), lambda context, builder, _, args: cgutils.alloca_once_value(builder, args[0])


by_reference: Any = intrinsic(_by_reference)
