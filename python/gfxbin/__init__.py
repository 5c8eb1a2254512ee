"""Read, write, check and explain AMD GPU binaries, with no GPU, ROCm or LLVM.

Each function is the command of its name. It takes paths or bytes, and returns what the command prints as JSON.
"""

from gfxbin._native import VERSION as __version__
from gfxbin._native import Error, bundle, diff, disasm, explain, inspect, kernels, supports, unbundle, validate
from gfxbin._native import list as list

# `list` is left out, so that `import *` does not hide the built-in.
__all__ = [
    "Error",
    "__version__",
    "bundle",
    "diff",
    "disasm",
    "explain",
    "inspect",
    "kernels",
    "supports",
    "unbundle",
    "validate",
]
