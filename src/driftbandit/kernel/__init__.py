"""Plain Python classes that Numba compiles, with their cache, random numbers and saved state."""

from driftbandit.kernel.classes import allocates, inline, is_kernel, kernel, lean_kernel
from driftbandit.kernel.packing import compiled, pack, unpack
from driftbandit.kernel.random import Rng

__all__ = [
    "Rng",
    "allocates",
    "compiled",
    "inline",
    "is_kernel",
    "kernel",
    "lean_kernel",
    "pack",
    "unpack",
]
