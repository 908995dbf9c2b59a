"""How the kernel's functions are compiled and cached."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime.nrt import rtsys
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


class _Unfinished(JITCodeLibrary):
    """Code that only becomes part of an entry. Numba would optimise each function with all that it
    calls, and turn it into machine code that never runs. That took most of the time to compile."""

    def _optimize_final_module(self) -> None:
        whole = self._shared_module = self._final_module
        for function in whole.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = llvm.Linkage.linkonce_odr
        # Numba still needs the variable in which it notes the function's environment.
        variables = (each for each in whole.global_variables if "NumbaEnv" in each.name)
        self._final_module = llvm.parse_assembly("\n".join(map(str, variables)))


class _InsideCompiler(Compiler):
    def define_pipelines(self) -> Any:
        kind: Any = _Unfinished
        self.state.library = kind(self.state.targetctx.codegen(), "inside")
        return super().define_pipelines()  # type: ignore[no-untyped-call]


# Such code allocates nothing, so it need not count references to its arrays. Python cannot call it.
_INSIDE: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": _InsideCompiler,
}


def _inside(function: Function, is_copied: bool) -> Function:
    """Its signed integers all have 64 bits. Numba would compile it again for each narrower one, and
    for each constant."""
    compiled: Any = numba.njit(function, forceinline=is_copied, **_INSIDE)
    template_for = compiled.get_call_template

    def widened(kind: Any) -> Any:
        is_signed = numba.types.unliteral(kind) in numba.types.signed_domain
        return numba.int64 if is_signed else kind

    compiled.get_call_template = lambda kinds, named: template_for(list(map(widened, kinds)), named)
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """For what only the kernel calls. It is copied into its callers."""
    return _inside(function, is_copied=True)


def seldom(function: Function) -> Function:
    """The same for code that would crowd the busiest loops, and so is not copied. That has to be
    said, or it inherits the option from its first caller."""
    return _inside(function, is_copied=False)


def pasted(function: Function) -> Function:
    """For what returns a tuple with a record in it, which a compiled function cannot."""
    return cast(Function, numba.njit(function, inline="always"))


class _Cache(FunctionCache):
    """A cache only saves time. A file that is damaged, or has no room on the disk, is a miss."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba would first import all its compiler, which takes a fifth of a short command.
            rtsys.initialize(context)
            return self._load_overload(signature, context)  # type: ignore[no-untyped-call]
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
        assert to.size % 8 == 0
        for start in range(0, to.size, 32):  # in line, this is faster than a call of the C library
            part = ir.VectorType(ir.IntType(64), min(32, to.size - start) // 8).as_pointer()
            offset = context.get_constant(numba.intp, start)
            target, source = (
                builder.bitcast(builder.gep(each, [offset.type(0), offset]), part)
                for each in arguments
            )
            builder.store(builder.load(source, align=8), target, align=8)

    return numba.void(to, record), generate


# Numba can assign a record only to an element of an array.
copy_record: Any = intrinsic(_copy_record)
