"""Meshes of hexahedra, for studies and for spaces."""

from collections.abc import Callable, Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._checks import Floats, counts, finite, positive, whole
from ._errors import InputError
from ._exchange import on_host
from ._files import FilePath

NodeOrder = Literal["gmsh", "vtk", "basix", "lattice"]


def point_list(name: str, value: ArrayLike) -> Floats:
    """Finite coordinates of shape (n, 3)."""
    points = finite(name, on_host(name, value))
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name}: expected the shape (n, 3), not {points.shape}")
    return points


class Mesh:
    """Hexahedra, from `from_arrays`, `read`, `brick` or `mapped`. The last two have the groups `x_min` ... `z_max`."""

    def __init__(self, mesh: _native.Mesh) -> None:
        self._mesh = mesh

    @classmethod
    def from_arrays(cls, points: ArrayLike, cells: ArrayLike, node_order: NodeOrder) -> Self:
        """Another tool's mesh. Its cells keep their numbers, and may be inside out but not tangled.

        Args:
            points: Coordinates, of shape (n, 3).
            cells: A row of indices into `points` for each cell, counted from 0. A row of 8 is a trilinear cell, and
                one of 20, 27, 64 ... a curved cell whose nodes are evenly spaced in the reference cube.
            node_order: Whose order the rows have. In "lattice" the first reference axis runs fastest.
        """
        points, indices = point_list("points", points), on_host("cells", cells)
        if indices.ndim != 2 or indices.dtype.kind not in "iu":
            found = f"{indices.dtype} of shape {indices.shape}"
            raise InputError(f"cells: expected integers of shape (cells, nodes of a cell), not {found}")
        flat = indices.astype(np.int64, order="C").ravel()
        return cls(_native.Mesh.from_arrays(points.flatten(), flat, indices.shape[1], str(node_order)))

    @classmethod
    def read(cls, path: FilePath, unit: float = 1.0) -> Self:
        """Reads a Gmsh file whose coordinates count in lengths of `unit`: 1e-3 for millimetres."""
        return cls(_native.Mesh.read(path, positive("unit", unit)))

    @classmethod
    def brick(cls, min: ArrayLike, max: ArrayLike, cells: Sequence[int]) -> Self:
        """The box from `min` to `max`, with a number of equal cells along each axis."""
        corners = finite("min", min, (3,)).tolist(), finite("max", max, (3,)).tolist()
        return cls(_native.Mesh.brick(*corners, counts("cells", cells, 1)))

    @classmethod
    def mapped(cls, cells: Sequence[int], order: int, map: Callable[[Floats], ArrayLike]) -> Self:
        """The unit cube under a smooth `map` of points of shape (n, 3). Each cell is a polynomial of `order`."""
        cells, order = counts("cells", cells, 1), whole("order", order, 1, 100)
        lattice = np.meshgrid(*(np.linspace(0, 1, count * order + 1) for count in cells), indexing="ij")
        points = np.stack([axis.ravel(order="F") for axis in lattice], axis=1)
        return cls(_native.Mesh.mapped(cells, order, finite("map", map(points), points.shape).flatten()))

    @property
    def cells(self) -> int:
        """How many there are."""
        return self._mesh.cells()

    def cells_in(self, group: str | int) -> NDArray[np.int64]:
        """The numbers of the cells of a physical volume, by its name or tag."""
        return self._mesh.cells_in(str(group)).astype(np.int64)

    def __repr__(self) -> str:
        return f"<Mesh of {self.cells} cells>"
