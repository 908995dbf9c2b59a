"""Settings that remember which of them were named, so that no default replaces one of those."""

import dataclasses
import functools
from typing import Any, TypeVar

T = TypeVar("T")


def remembers_given(kind: type[T]) -> type[T]:
    """For a frozen dataclass that takes `flags_given`. Unless that is passed, as it is by
    `dataclasses.replace`, it gets the names of the arguments that are not None.

    As an `InitVar` it is no field, so it is never stored or compared.
    """
    make = kind.__init__
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]

    @functools.wraps(make)
    def remembering(self: T, *values: Any, **named: Any) -> None:
        make(self, *values, **named)
        arguments = dict(zip(names, values, strict=False)) | named
        given = (name for name, value in arguments.items() if value is not None)
        object.__setattr__(self, "flags_given", frozenset(named.get("flags_given", given)))

    kind.__init__ = remembering  # type: ignore[method-assign, assignment]
    return kind


def given_names(settings: object) -> frozenset[str]:
    names: frozenset[str] = getattr(settings, "flags_given", frozenset())
    return names
