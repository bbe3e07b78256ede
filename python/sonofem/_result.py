"""What a run gives, from memory or from its folder."""

import csv
import dataclasses
import filecmp
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from xml.etree.ElementTree import ParseError

import numpy as np

from . import _native, _vtk
from ._checks import Floats, file_path
from ._codec import Scratch, copy_inputs
from ._errors import InputError
from ._fields import Field, Nodes, Series
from ._files import FilePath
from ._volume import Volume

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from xarray import Dataset


def _columns(table: bytes) -> dict[str, Floats]:
    lines = iter(table.decode().splitlines(keepends=True))
    return dict(zip(next(csv.reader(lines), []), np.loadtxt(lines, delimiter=",", ndmin=2).T, strict=True))


@dataclasses.dataclass(repr=False, eq=False)
class Result:
    """The results of a run, in SI units. Their arrays are not copies, so most are read-only.

    Attributes:
        summary: What `summary.json` holds: `focus`, `peak`, `warnings`, the `case` and more.
        grids: The field on each of the case's grids, or on one named `field` if it has none.
        probes: The pressure at each probe, at the `times`.
        snapshots: Those of each grid that asks for them.
        mesh: With `vtu`, the field on the mesh's own nodes.
        scan: With a scan, the field and the `tissues` on its voxels.
        phases: For the number of each array or annular array among the sources, the columns of its `phases.csv`.
    """

    summary: dict[str, Any]
    _write: Callable[[Path], list[str]]
    grids: dict[str, Field] = dataclasses.field(default_factory=dict)
    probes: dict[str, Floats] = dataclasses.field(default_factory=dict)
    snapshots: dict[str, Series] = dataclasses.field(default_factory=dict)
    mesh: Nodes | None = None
    scan: dict[str, Volume] = dataclasses.field(default_factory=dict)
    phases: dict[int, dict[str, Floats]] = dataclasses.field(default_factory=dict)

    @classmethod
    def _of_run(cls, outcome: _native.Outcome, scratch: Scratch) -> Self:
        summary = outcome.summary()

        def write(folder: Path) -> list[str]:
            return outcome.save(folder, scratch.keep(json.loads(summary)["case"], folder / "inputs"))

        result = cls(json.loads(summary), write, probes=outcome.probes())
        result.grids = {name: Field(points, arrays) for name, points, arrays in outcome.grids()}
        result.snapshots = {name: Series(times, files, outcome) for name, times, files in outcome.snapshots()}
        result.phases = {source: _columns(table) for source, table in outcome.phases().items()}
        if mesh := outcome.mesh():
            result.mesh = Nodes(*mesh)
        if scan := outcome.scan():
            (shape, affine), arrays = scan
            result.scan = {name: Volume(flat.reshape(shape, order="F"), affine=affine) for name, flat in arrays.items()}
        return result

    @classmethod
    def load(cls, folder: FilePath) -> Self:
        """Reads a folder that the command or `save` wrote. The arrays have the precision of the run."""
        source = file_path("folder", folder)
        path = source / "summary.json"

        def write(target: Path) -> list[str]:
            names = [*result.summary["files"], "summary.json"]
            frames = [file.name for series in result.snapshots.values() for file in series._files]
            frames += [piece.name for name in names if name.endswith(".pvtu") for piece in _vtk.pieces(source / name)]
            target.mkdir(parents=True, exist_ok=True)
            if not target.samefile(source):
                summary = json.loads((source / "summary.json").read_bytes())
                for file in [(target / name).resolve() for name in names if (target / name).exists()]:
                    is_input = json.dumps(str(file)) in json.dumps(summary["case"])
                    if is_input and not filecmp.cmp(file, source / file.name, shallow=False):
                        raise InputError(f"a result would replace {file}, which its case reads")
                for name in frames + names[:-1]:
                    shutil.copyfile(source / name, target / name)
                summary["case"] = copy_inputs(summary["case"], source / "inputs", target / "inputs")
                (target / "summary.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
            return names

        try:
            result = cls(json.loads(path.read_bytes()), write)
            if (version := result.summary["format_version"]) != _native.FORMAT_VERSION:
                raise ValueError(f"its format is {version}, and this version reads {_native.FORMAT_VERSION}")
            for name in result.summary["files"]:
                result._read(path := source / Path(name).name)
        except (OSError, ValueError, KeyError, TypeError, ParseError) as error:
            raise InputError(f"{path}: cannot be read as a result: {error}") from None
        return result

    def _read(self, path: Path) -> None:
        if path.suffix == ".vti":
            self.grids[path.stem] = Field(*_vtk.read_image(path))
        elif path.suffix == ".pvd":
            self.snapshots[path.stem] = Series(*_vtk.read_collection(path))
        elif path.suffix in (".vtu", ".pvtu"):
            self.mesh = Nodes(*_vtk.read_nodes(path))
        elif path.suffix == ".gz":
            self.scan[path.name.removesuffix(".nii.gz")] = Volume.load(path)
        elif path.name == "probes.csv":
            self.probes = _columns(path.read_bytes())
            del self.probes["time"]
        elif path.match("phases*.csv"):
            self.phases[int(path.stem.partition("_")[2] or 0)] = _columns(path.read_bytes())

    def save(self, folder: FilePath) -> list[str]:
        """Writes the files that the command writes, and returns their names.

        Arrays of the case that stand for files go to `inputs` in the folder, so the summary's case runs again.
        """
        return self._write(file_path("folder", folder))

    @property
    def times(self) -> Floats:
        """Those of the probes' values, in seconds: zero, and the end of each step."""
        return np.arange(self.summary["steps"] + 1, dtype=float) * float(self.summary["time_step"])

    @property
    def field(self) -> Field:
        """The field on the first grid."""
        return next(iter(self.grids.values()))

    def to_xarray(self) -> "Dataset":
        """The first grid's arrays, with the probes as `probes` along `probe` and `time`. See `Field.to_xarray`."""
        dataset = self.field.to_xarray()
        if self.probes:
            dataset["probes"] = (("probe", "time"), np.stack(list(self.probes.values())), {"units": "Pa"})
            dataset = dataset.assign_coords(probe=list(self.probes), time=("time", self.times, {"units": "s"}))
        return dataset

    def plot(self, name: str | None = None, *, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draws an array of the first grid, by default the amplitude. See `Field.plot`."""
        return self.field.plot(name, ax=ax, **style)

    def __repr__(self) -> str:
        focus = self.summary["focus"]
        place = ", ".join(f"{1e3 * x:z.2f}" for x in focus["position"])
        return f"<Result with a focus of {focus['pressure'] / 1e3:.1f} kPa at ({place}) mm, on {list(self.grids)}>"
