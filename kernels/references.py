"""Passing a large named tuple between compiled functions as one pointer.

Numba passes a tuple as all the words of all its arrays. With dozens of arrays and dozens of functions, that takes most
of the time to compile, and much of the time to run.
"""

from typing import Any, TypeVar, cast

from numba.core import cgutils, config, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model

T = TypeVar("T")


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"reference({target.instance_class.__module__}.{target.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.target


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:
        fields = reference.target.fields
        return reference.target[fields.index(name)] if name in fields else None


@lower_getattr_generic(_Reference)
def _load_field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, reference.target.fields.index(name)))


@intrinsic
def _reference(typing_context: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(target)(target), emit


def _same(value: T) -> T:
    return value


# Stands for a named tuple, whose fields it has, until the function that made it returns.
reference = _same if cast(Any, config).DISABLE_JIT else cast(Any, _reference)
