"""The keys that name a file, and how arrays are written to stand for one."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from ._checks import finite
from ._errors import InputError
from ._volume import Volume


@dataclass(frozen=True)
class File:
    """Marks a key whose text is a path. `write` takes the key, any other value that it `suits`, and a file's path."""

    suffix: str = ""
    write: Callable[[str, Any, Path], None] | None = None
    suits: Callable[[Any], bool] = lambda _: True


def _volume(key: str, value: Any, path: Path) -> None:
    if not isinstance(value, Volume):
        raise InputError(f"{key}: expected a path, or a Volume(values, spacing, origin), not {type(value).__name__}")
    try:
        value.save(path)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _columns(key: str, value: Any, path: Path) -> None:
    if not isinstance(value, Mapping) or not value:
        raise InputError(f"{key}: expected a path, or a dictionary of columns, not {type(value).__name__}")
    columns = {str(name): finite(f"{key}.{name}", column) for name, column in value.items()}
    if len({column.shape for column in columns.values()}) > 1:
        shapes = {name: column.shape for name, column in columns.items()}
        raise InputError(f"{key}: the columns differ in shape: {shapes}")
    rows = zip(*(map(repr, column.ravel().tolist()) for column in columns.values()))
    path.write_text("\n".join(map(",".join, [columns, *rows])) + "\n", encoding="utf-8")


def _elements(key: str, value: Any, path: Path) -> None:
    if not isinstance(value, Mapping):
        centres = finite(key, value)
        if centres.shape[1:] != (3,):
            raise InputError(f"{key}: expected the shape (n, 3), not {centres.shape}")
        value = dict(zip("xyz", centres.T))
    _columns(key, value, path)


def _phases(key: str, value: Any, path: Path) -> None:
    phases = finite(key, value)
    if phases.ndim != 1:
        raise InputError(f"{key}: expected the shape (n,), not {phases.shape}")
    _columns(key, {"element": np.arange(len(phases)) + 1, "phase (rad)": phases}, path)


def _is_recording(value: Any) -> bool:
    """Whether a signal has so many samples that they would swamp its case, and the summary and report with it."""
    arrays = (getattr(value, name, None) for name in ("times", "values"))
    return all(isinstance(a, np.ndarray) and a.dtype.kind in "iuf" and a.ndim == 1 and a.size > 1000 for a in arrays)


def _signal(key: str, value: Any, path: Path) -> None:
    _columns(key, {"time": value.times, "value": value.values}, path)


FilePath = str | os.PathLike[str]
Columns = Mapping[str, ArrayLike]

PlainFile = Annotated[FilePath, File()]
VolumeFile = Annotated[FilePath | Volume, File(".nii", _volume)]
ColumnsFile = Annotated[FilePath | Columns, File(".csv", _columns)]
ElementsFile = Annotated[FilePath | Columns | ArrayLike, File(".csv", _elements)]
PhasesFile = Annotated[FilePath | ArrayLike, File(".csv", _phases)]
SignalFile = Annotated[FilePath, File(".csv", _signal, _is_recording)]
