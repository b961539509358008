"""Arrays that grow inside a kernel."""

import numpy as np

from driftbandit.kernel import inline
from driftbandit.kernel.numerics import copy_into


@inline(_nrt=True, forceinline=False)
def enlarged(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A copy with a longer first axis, filled up with zeros."""
    larger = np.zeros(shape, array.dtype)
    copy_into(larger, array)
    return larger
