"""Settings checked by pydantic, with our own error."""

import os
from collections.abc import Mapping
from functools import cache
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from aspectgraph.errors import InputError

T = TypeVar("T")


def _no_bool(value: object) -> object:
    if isinstance(value, bool):
        raise InputError("Give a number")
    return value


NonNegativeInt = Annotated[int, Field(ge=0), BeforeValidator(_no_bool)]
PositiveInt = Annotated[int, Field(gt=0), BeforeValidator(_no_bool)]
NonNegativeFloat = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_no_bool)]
Fraction = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_no_bool)]
Name = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]

_adapter = cache(TypeAdapter)


def checked(kind: type[T], settings: Mapping[str, object]) -> T:
    """The dataclass `kind` with these fields, each checked against its annotation."""
    try:
        return _adapter(kind).validate_python(dict(settings))  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors()[0]
        remedy = str(first.get("ctx", {}).get("error") or first["msg"].replace("Input should", "It should"))
        cause = f"The setting `{first['loc'][0]}=` is {first['input']!r}. " if first["loc"] else ""
        raise InputError(f"{cause}{remedy.rstrip('.')}.") from None
