"""Spaces and their matrix-free operators, for use without the acoustics."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _exchange, _native
from ._checks import Floats, finite, spread, whole
from ._errors import InputError
from ._mesh import Mesh, NodeOrder, point_list

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


class Operator:
    """A matrix that is never assembled, from one of the methods of a `Space`. `operator @ x` applies it.

    It computes where its argument is, on the CPU or on an NVIDIA GPU, and is set up there at the first call.

    Attributes:
        shape: The lengths of its result and of its argument.
    """

    # Keeps NumPy from taking it for a scalar in `x @ operator`.
    __array_ufunc__ = None

    def __init__(self, name: str, map: _native.Map) -> None:
        self._name, self._map = name, map
        self.shape = map.shape()

    def apply(self, x: Any, out: Any = None) -> Any:
        """The product with a vector, or with each column of a matrix.

        Args:
            x: Real or complex numbers: an array of NumPy, PyTorch, CuPy or another library that has DLPack.
                Single precision stays single, and all else is computed in double.
            out: Where to put the result, on the same device. It may overlap `x`.

        Returns:
            `out`, or else a new array: PyTorch's or CuPy's if `x` is, and otherwise NumPy's.

        Nothing is copied if both are separate, contiguous vectors of float32 or of float64. On a GPU the work joins
        the library's current stream.
        """
        result = self._map.apply(x, out)
        return _exchange.apply(self._map, x, out) if result is None else result

    def __matmul__(self, x: Any) -> Any:
        return self.apply(x)

    def diagonal(self, out: Any = None) -> Any:
        """The diagonal of a stiffness or a mass, as a new NumPy array or in `out`, which may be on a GPU."""
        if not self._symmetric:
            raise InputError(f"only a stiffness or a mass has a diagonal, not an {self._name}")
        return _exchange.diagonal(self._map, out)

    def to_scipy(self, dtype: DTypeLike = np.float64) -> "LinearOperator[Any]":
        """A SciPy `LinearOperator` that declares `dtype`. That of a stiffness or a mass has a transpose."""
        try:
            from scipy.sparse.linalg import LinearOperator
        except ImportError as error:
            raise ImportError('to_scipy needs SciPy: pip install "sonofem[scipy]"') from error
        products = ["matvec", "matmat", *(["rmatvec", "rmatmat"] if self._symmetric else [])]
        arguments: dict[str, Any] = dict.fromkeys(products, self.apply)
        operator: LinearOperator[Any] = LinearOperator(self.shape, dtype=np.dtype(dtype), **arguments)
        return operator

    @property
    def _symmetric(self) -> bool:
        return self._name in ("stiffness", "mass")

    def __repr__(self) -> str:
        return f"<Operator: {self._name} of shape {self.shape}>"


class Space:
    """Continuous polynomials of a degree from 1 to 8 on a mesh, given by their values at the nodes.

    The nodes are the Gauss-Lobatto-Legendre points of each cell, which are also the quadrature points.
    """

    def __init__(self, mesh: Mesh, degree: int) -> None:
        if not isinstance(mesh, Mesh):
            raise InputError(f"mesh: expected a Mesh, not {type(mesh).__name__}")
        self._mesh, self._degree = mesh, whole("degree", degree, 1, 8)
        self._space = _native.Space(mesh._mesh, self._degree)

    @property
    def mesh(self) -> Mesh:
        """The cells."""
        return self._mesh

    @property
    def degree(self) -> int:
        """The polynomial degree along each axis of a cell."""
        return self._degree

    @property
    def nodes(self) -> int:
        """How many there are."""
        return self._space.nodes()

    @cached_property
    def points(self) -> Floats:
        """The nodes' coordinates: read-only, of shape (nodes, 3)."""
        points = self._space.points().reshape(-1, 3)
        points.flags.writeable = False
        return points

    def dofmap(self, node_order: NodeOrder) -> NDArray[np.int64]:
        """The numbers of each cell's nodes, of shape (cells, (degree + 1)^3). Cells are turned as they were given."""
        return self._space.dofmap(str(node_order)).astype(np.int64).reshape(self.mesh.cells, -1)

    def boundary_nodes(self, group: str | int | None = None) -> NDArray[np.int64]:
        """The sorted numbers of the nodes on a surface, by its name or tag, or else on all faces that have one cell."""
        return np.unique(self._space.boundary(None if group is None else str(group))).astype(np.int64)

    def interpolate(self, function: Callable[[Floats], ArrayLike]) -> Floats:
        """The nodal values of a real function, which gets all `points` at once."""
        if not callable(function):
            raise InputError(f"function: expected a function of the points, not {type(function).__name__}")
        return spread("function", function(self.points), (self.nodes,)).copy()

    def stiffness(self, coefficient: ArrayLike = 1.0) -> Operator:
        """The integrals of `coefficient grad(u) . grad(v)`, for a positive number or one for each cell."""
        return Operator("stiffness", self._space.integral(False, self._cell_values(coefficient)))

    def mass(self, coefficient: ArrayLike = 1.0) -> Operator:
        """The integrals of `coefficient u v`, for a positive number or one for each cell. The matrix is diagonal."""
        return Operator("mass", self._space.integral(True, self._cell_values(coefficient)))

    def evaluation(self, points: ArrayLike) -> Operator:
        """What gives a field's values at points in the mesh, of shape (n, 3)."""
        return Operator("evaluation", self._space.evaluation(point_list("points", points).flatten()))

    def interpolation(self, to: "Space") -> Operator:
        """What gives a field's values at the nodes of another space, of any degree, on this mesh or one within it."""
        if not isinstance(to, Space):
            raise InputError(f"to: expected a Space, not {type(to).__name__}")
        return Operator("interpolation", self._space.interpolation(to._space))

    def _cell_values(self, coefficient: ArrayLike) -> Floats:
        values = _exchange.on_host("coefficient", coefficient)
        values = finite("coefficient", values, (self.mesh.cells,) if values.ndim else ()).flatten()
        if values.min() <= 0:
            raise InputError(f"coefficient: must be positive, not {values.min()}")
        return values

    def __repr__(self) -> str:
        return f"<Space of degree {self.degree} with {self.nodes} nodes>"
