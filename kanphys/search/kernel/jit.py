"""How the kernel's parts are compiled, and how they pass named tuples by address.

numba passes a tuple field by field and counts a reference to each array at every call. With the kernel's tuples of
many arrays, that doubles the time to compile it. Avoiding that takes numba's internals, which only this module and
`gp.compiling` use, and for which the project bounds numba's version.
"""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    models,
    register_jitable,
    register_model,
)

# NaN marks an undefined formula, so the flags that assume finite numbers stay off.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}}
_INTERNAL: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

allocating = register_jitable(_nrt=True, **OPTIONS)
# Without reference counts: threads that share an array would otherwise fight over its counter.
compiled = register_jitable(_nrt=False, **OPTIONS)
# A part is compiled anew for each kind of caller, and again inside every caller. These two save that time:
# one is for a large part with many callers, the other for a part that calls large ones.
shared: Callable[..., Any] = njit(**OPTIONS | _INTERNAL)
inlined: Callable[..., Any] = njit(inline="always")
# For arithmetic whose order matters.
exact = register_jitable(_nrt=False, error_model="numpy", fastmath={"contract"}, forceinline=True)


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
