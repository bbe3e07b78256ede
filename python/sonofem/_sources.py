"""The sources of a case file: a class for each `kind`, with the keys that it takes."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

from ._files import ColumnsFile, ElementsFile, PhasesFile, SignalFile
from ._tables import Point, Quantities, Quantity, Rows


@dataclass(slots=True)
class Signal:
    """Samples of what a source sends out. Only their shape counts, and the first is at time zero of the run."""

    times: Quantities
    values: Quantities


@dataclass(slots=True, kw_only=True)
class Source:
    """What all sources share.

    Give a `frequency` or a `signal`, and one of `pressure`, `velocity`, `power` and `isppa`. The wave is continuous,
    unless it has `cycles` or a `signal`.
    """

    kind: ClassVar[str]
    frequency: Quantity | None = None
    pressure: Quantity | None = None
    velocity: Quantity | None = None
    power: Quantity | None = None
    isppa: Quantity | None = None
    phase: Quantity | None = None
    cycles: float | None = None
    signal: SignalFile | Signal | None = None
    cutoff: Quantity | None = None


@dataclass(slots=True)
class Piston(Source):
    """A flat disc, centred at `position`."""

    kind = "piston"
    position: Point
    direction: Point
    diameter: Quantity


@dataclass(slots=True)
class Bowl(Source):
    """A cap of a sphere, with its apex at `position` and an aperture of `diameter`."""

    kind = "bowl"
    position: Point
    direction: Point
    diameter: Quantity
    curvature_radius: Quantity
    hole_diameter: Quantity | None = None


@dataclass(slots=True)
class Annular(Source):
    """Rings of a bowl, each with its inner and outer diameter. They are focused by `phases` or a `focal_depth`."""

    kind = "annular"
    position: Point
    direction: Point
    curvature_radius: Quantity
    rings: Rows
    _: KW_ONLY
    diameter: Quantity | None = None
    hole_diameter: Quantity | None = None
    amplitudes: Quantities | None = None
    phases: Quantities | None = None
    focal_depth: Quantity | None = None
    exit_plane: Quantity | None = None


@dataclass(slots=True)
class Array(Source):
    """Elements from a table whose lengths are in `unit`.

    `elements` is a CSV file, the centres as an array of shape (n, 3), or a dictionary of columns with the headings of
    such a file. `phases` is a CSV file, or an angle in radians for each element.
    """

    kind = "array"
    elements: ElementsFile
    unit: Quantity
    _: KW_ONLY
    element_diameter: Quantity | None = None
    element_width: Quantity | None = None
    element_height: Quantity | None = None
    element_curvature_radius: Quantity | None = None
    table_focus: Point | None = None
    geometric_focus: Point | None = None
    position: Point | None = None
    direction: Point | None = None
    target: Point | None = None
    phasing: Literal["geometric", "corrected", "none"] | None = None
    phases: PhasesFile | None = None


@dataclass(slots=True)
class Hologram(Source):
    """A measured plane of complex pressure, which needs no drive.

    `scan` is a CSV file, or a dictionary of columns of one shape: `x` and `y` in `unit`, and `amplitude` and `phase` or
    `real` and `imaginary`.
    """

    kind = "hologram"
    scan: ColumnsFile
    unit: Quantity
    _: KW_ONLY
    position: Point
    direction: Point
    phase_convention: Literal["exp(+iwt)", "exp(-iwt)"]


@dataclass(slots=True)
class Boundary(Source):
    """A face of the box or a surface group of the mesh, which also absorbs what comes back."""

    kind = "boundary"
    boundary: str | int


KINDS: dict[str, type[Source]] = {kind.kind: kind for kind in (Piston, Bowl, Annular, Array, Hologram, Boundary)}
