"""A named tuple of arrays that compiled functions pass as one pointer.

Numba passes a tuple as all its numbers, of which a `World` has 140. That is slow to compile, and
makes a call dear.
"""

import zlib
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class _Pointer(types.Type):
    def __init__(self, parts: Any) -> None:
        self.parts = parts
        super().__init__(f"&{parts}")

    @property
    def mangling_args(self) -> Any:
        return f"{self.parts.instance_class.__name__}{zlib.crc32(self.name.encode())}", ()


@register_model(_Pointer)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: _Pointer) -> None:
        whole = manager.lookup(pointer.parts).get_value_type()
        super().__init__(manager, pointer, whole.as_pointer())  # type: ignore[no-untyped-call]

    def from_argument(self, builder: Any, address: Any) -> Any:
        """No store to a record changes the tuple, so its parts need not be loaded again."""
        if "alwaysinline" not in builder.function.attributes:
            address.add_attribute("noalias")
        return address


@infer_getattr
class _Parts(AttributeTemplate):
    key = _Pointer

    def generic_resolve(self, pointer: _Pointer, name: str) -> Any:  # type: ignore[override]
        return dict(zip(pointer.parts.fields, pointer.parts, strict=True)).get(name)


@lower_getattr_generic(_Pointer)  # type: ignore[untyped-decorator]
def _load_part(_: Any, builder: Any, pointer: _Pointer, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, pointer.parts.fields.index(name)))


def _by_pointer(_: Any, parts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once_value(builder, arguments[0])

    return _Pointer(parts)(parts), generate


# The tuple lies in the caller's frame until this same call is made again, so it must not be
# returned. Nothing counts references to its arrays, so only lean code may read it.
by_pointer: Any = intrinsic(_by_pointer)
