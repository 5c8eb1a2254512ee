from collections.abc import Iterable
from os import PathLike
from typing import Any, Final, overload

from typing_extensions import TypeAlias

__all__ = [
    "VERSION",
    "Error",
    "bundle",
    "diff",
    "disasm",
    "explain",
    "inspect",
    "kernels",
    "list",
    "supports",
    "unbundle",
    "validate",
]

_Path: TypeAlias = str | PathLike[str]
_Input: TypeAlias = _Path | bytes | bytearray | memoryview
_Inputs: TypeAlias = _Input | Iterable[_Input]
_Words: TypeAlias = str | Iterable[str]
# The keys are those of the command's JSON Schema.
_Result: TypeAlias = dict[str, Any]

VERSION: Final[str]

class Error(Exception):
    path: str | None
    member: str | None
    bundle: int | None
    entry: str | None
    offset: int | None
    inflated: bool
    message: str
    result: _Result | None

def list(inputs: _Inputs) -> _Result: ...
def kernels(
    inputs: _Inputs,
    *,
    target: _Words | None = None,
    kernel: str | None = None,
    code: bool = False,
    demangle: bool = False,
) -> _Result: ...
def inspect(inputs: _Inputs, *, target: _Words | None = None, kernel: str | None = None) -> _Result: ...
def disasm(
    inputs: _Inputs, *, target: _Words | None = None, kernel: str | None = None, live: bool = False
) -> _Result: ...
def validate(
    inputs: _Inputs,
    *,
    require: _Words | None = None,
    rocm: str | None = None,
    baseline: _Inputs | None = None,
    allow: _Words | None = None,
    warn: _Words | None = None,
    deny: _Words | None = None,
    notes: bool = False,
    config: _Path | None = None,
) -> _Result: ...
def explain(
    inputs: _Inputs,
    *,
    gpu: _Words | None = None,
    rocm: str | None = None,
    log: str | None = None,
    rocminfo: _Path | None = None,
    sysfs: _Path | None = None,
) -> _Result: ...
def supports(inputs: _Inputs, *, rocm: str | None = None) -> _Result: ...
def diff(
    old: _Inputs,
    new: _Inputs,
    *,
    target: _Words | None = None,
    kernel: str | None = None,
    allow: _Words | None = None,
    warn: _Words | None = None,
    deny: _Words | None = None,
    config: _Path | None = None,
) -> _Result: ...
@overload
def bundle(
    code: _Inputs | dict[str, _Input],
    *,
    output: None = None,
    compress: bool = False,
    level: int | None = None,
    header_version: int | None = None,
    align: int = 4096,
    host: bool = True,
) -> bytes: ...
@overload
def bundle(
    code: _Inputs | dict[str, _Input],
    *,
    output: _Path,
    compress: bool = False,
    level: int | None = None,
    header_version: int | None = None,
    align: int = 4096,
    host: bool = True,
) -> _Result: ...
def unbundle(
    inputs: _Inputs,
    *,
    output: _Path | None = None,
    target: _Words | None = None,
    kernel: str | None = None,
    verify: bool = True,
) -> _Result: ...
