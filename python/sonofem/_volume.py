"""Values on voxels."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import Floats, file_path, finite, real, spread
from ._errors import InputError


class Volume:
    """An array of three dimensions and where its voxels lie. It stands for a NIfTI file in a case.

    Give the `spacing` of the voxels and the `origin`, which is the centre of `values[0, 0, 0]`, in metres. Each is one
    number or three, and the indices then run along x, y and z. Or give a 4 x 4 `affine` to millimetres, as nibabel
    does. `values` is not copied until the case is run or saved.
    """

    values: NDArray[Any]
    affine: Floats

    def __init__(
        self,
        values: ArrayLike,
        spacing: ArrayLike | None = None,
        origin: ArrayLike | None = None,
        *,
        affine: ArrayLike | None = None,
    ) -> None:
        self.values = real("values", values)
        if self.values.ndim != 3 or self.values.size == 0:
            raise InputError(f"values: expected three dimensions and some voxels, not the shape {self.values.shape}")
        if affine is not None and spacing is None and origin is None:
            self.affine = finite("affine", affine, (4, 4))
        elif affine is None and spacing is not None and origin is not None:
            self.affine = np.diag([*(1e3 * spread("spacing", spacing, (3,))), 1])
            self.affine[:3, 3] = 1e3 * spread("origin", origin, (3,))
        else:
            raise InputError("give either `spacing` and `origin`, or `affine`")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a NIfTI file, in single precision."""
        (shape, affine), values = _native.read_volume(path)
        return cls(values.reshape(shape, order="F"), affine=affine)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.nii` or `.nii.gz` file, in single precision."""
        if not file_path("path", path).name.endswith((".nii", ".nii.gz")):
            raise InputError(f"path: must end in .nii or .nii.gz, not {os.fspath(path)!r}")
        values = np.require(self.values, np.float32, ["F", "A"]).ravel(order="F")
        _native.write_volume(path, (self.values.shape, self.affine.tolist()), values)

    def __repr__(self) -> str:
        return f"<Volume of {self.values.shape} {self.values.dtype}>"
