"""How the kernel's functions are compiled and cached."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])


def _digest() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    checks = os.environ.get("NUMBA_BOUNDSCHECK", "").encode()
    return hashlib.sha256(b"".join([*sources, checks])).hexdigest()[:10]


_DIGEST = _digest()


class _Notice(event.Listener):
    """Tells someone at a terminal, once, why nothing seems to happen."""

    is_given = False

    def on_start(self, started: Any) -> None:
        is_ours = _DIGEST in started.data["dispatcher"].py_func.__qualname__
        if is_ours and not self.is_given and sys.stderr and sys.stderr.isatty():
            self.is_given = True
            print("Compiling parts of the simulator. Later commands reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


_NOTICE = _Notice()
event.register("numba:compile", _NOTICE)


# Such code allocates nothing, so it need not count references to its arrays. Python cannot call it.
_INSIDE: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def inner(function: Function) -> Function:
    """For what only the kernel calls. It is copied into its callers."""
    return cast(Function, numba.njit(function, forceinline=True, **_INSIDE))


def seldom(function: Function) -> Function:
    """The same for code that would crowd the busiest loops, and so is not copied. That has to be
    said, or it inherits the option from its first caller."""
    return cast(Function, numba.njit(function, forceinline=False, **_INSIDE))


def pasted(function: Function) -> Function:
    """For what returns a tuple with a record in it, which a compiled function cannot."""
    return cast(Function, numba.njit(function, inline="always"))


class _Cache(FunctionCache):
    """A cache only saves time. A file that is damaged, or has no room on the disk, is a miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)  # type: ignore[no-untyped-call]
        except Exception:  # damaged bytes can raise almost anything
            # A damaged index would also stop the new code from being kept.
            with suppress(OSError):
                self.flush()  # type: ignore[no-untyped-call]
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)  # type: ignore[no-untyped-call]


def entry(function: Function, **options: Any) -> Function:
    """For what Python calls. It is compiled once and kept on disk, and other threads go on while it
    runs."""
    # Numba names a cache file after its function, and watches only that function's source file.
    # A name that depends on all the kernel's files makes an edit to a callee count too.
    function.__qualname__ += f"_{_DIGEST}"
    compiled: Any = numba.njit(function, error_model="numpy", nogil=True, **options)
    with suppress(RuntimeError):  # no folder can be written to
        compiled._cache = _Cache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)


def lean_entry(function: Function) -> Function:
    """The same for code that allocates nothing, and is faster for not counting references."""
    return entry(function, _nrt=False)


def _copy_bytes(_: Any, to: Any, records: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, source = (
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(signature.args, arguments, strict=True)
        )
        cgutils.raw_memcpy(builder, to.data, source.data, source.nitems, source.itemsize)

    return numba.void(to, records), generate


# `to[:] = records` for contiguous arrays of one size. Numba's own goes record by record.
copy_bytes: Any = intrinsic(_copy_bytes)


def _copy_record(_: Any, to: Any, record: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        one = context.get_constant(numba.intp, 1)
        cgutils.raw_memcpy(builder, arguments[0], arguments[1], one, to.size)

    return numba.void(to, record), generate


# Numba can assign a record only to an element of an array.
copy_record: Any = intrinsic(_copy_record)
