"""Turns the classes of a case into the tables of a case file, and back. It knows none of the rules."""

import contextlib
import dataclasses
import functools
import os
import re
import shutil
import tempfile
import typing
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ._errors import InputError
from ._files import File
from ._sources import KINDS, Source
from ._tables import Material


def _parts(hint: Any) -> Iterator[Any]:
    yield typing.get_origin(hint) or hint
    for inner in typing.get_args(hint):
        yield from _parts(inner)


@functools.cache
def layout(cls: Any) -> dict[str, tuple[str, list[Any]]]:
    """For each key of a class, its field's name and all that the field's type is made of."""
    hints = typing.get_type_hints(cls, include_extras=True)
    return {field.name.rstrip("_"): (field.name, list(_parts(hints[field.name]))) for field in dataclasses.fields(cls)}


def _file(parts: list[Any]) -> File | None:
    return next((part for part in parts if isinstance(part, File)), None)


class Encoder:
    """Writes TOML. Arrays that stand for files are written to `folder`. Paths below `base` become relative to it."""

    def __init__(self, folder: Path, base: Path | None = None) -> None:
        self.folder, self.base = folder, base

    def text(self, value: Any, key: str = "") -> str:
        """The TOML of a case, or of one of its tables."""
        return tomli_w.dumps(self._value(key, value))

    def variants(self, case: Any, sets: list[list[Source]]) -> list[str]:
        """The TOML of a case with each set of sources. They share the files of all other tables."""
        table = self._value("", dataclasses.replace(case, sources=[]))
        return [tomli_w.dumps(table | {"sources": self._value(f"sources.{i}", each)}) for i, each in enumerate(sets)]

    def _value(self, key: str, value: Any, file: File | None = None) -> Any:
        def inner(name: object, item: Any, file: File | None = None) -> Any:
            return self._value(f"{key}.{name}" if key else str(name), item, file)

        if file and isinstance(value, str | os.PathLike):
            return self._path(Path(value))
        if file and file.write and file.suits(value):
            self.folder.mkdir(parents=True, exist_ok=True)
            file.write(key, value, path := self.folder / (key + file.suffix))
            return self._path(path)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            table = {"kind": value.kind} if hasattr(value, "kind") else {}
            for name, (field, parts) in layout(value.__class__).items():
                if (item := getattr(value, field)) is not None:
                    if parts[0] is list and dataclasses.is_dataclass(item):
                        raise InputError(f"{key}.{name}: expected a list, not one {type(item).__name__}".lstrip("."))
                    table[name] = inner(name, item, _file(parts))
            return table
        if isinstance(value, np.ndarray | np.generic):
            value = (value.astype(float) if value.dtype.kind == "f" else value).tolist()
        if isinstance(value, Mapping):
            return {str(name): inner(name, item) for name, item in value.items()}
        if isinstance(value, list | tuple | range):
            return [inner(index, item) for index, item in enumerate(value)]
        if isinstance(value, int) and abs(value) >= 2**63:
            raise InputError(f"{key}: {value} is too large")
        if isinstance(value, str | int | float):
            return value
        raise InputError(f"{key}: cannot be of the type {type(value).__name__}")

    def _path(self, path: Path) -> str:
        path = path.absolute()
        return str(path.relative_to(self.base) if self.base and path.is_relative_to(self.base) else path)


def copy_inputs(value: Any, source: Path, target: Path) -> Any:
    """Copies those of a case's files that lie in one folder to another, and gives the case with them there."""
    if isinstance(value, dict):
        return {name: copy_inputs(item, source, target) for name, item in value.items()}
    if isinstance(value, list):
        return [copy_inputs(item, source, target) for item in value]
    if not (isinstance(value, str) and os.path.isfile(value) and Path(value).parent.resolve() == source.resolve()):
        return value
    target.mkdir(parents=True, exist_ok=True)
    return str(shutil.copy(value, target.absolute()))


class Scratch(Encoder):
    """An encoder with a temporary folder, which lasts as long as it does."""

    def __init__(self) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="sonofem-")))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)

    def plain(self, message: str) -> str:
        """A message without the places that the caller has never seen: lines of the TOML, and temporary files."""
        message = message.partition("\n  --> case")[0]

        def place(match: re.Match[str]) -> str:
            return match[1] + (f"[{int(match[2]) - 2}]" if int(match[2] or 0) > 1 else "")

        message = re.sub(re.escape(f"{self.folder}{os.sep}") + r"([\w.]+)\.(?:nii|csv)(?::(\d+))?", place, message)
        # Such a file is named after its key, which the message may begin with already.
        return re.sub(r"^([\w.]+): (?=\1\b)", "", message)

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        """Makes the messages of input errors plain."""
        try:
            yield
        except InputError as error:
            error.args = (self.plain(str(error)),)
            raise

    def keep(self, table: dict[str, Any], folder: Path) -> str | None:
        """Copies a case's temporary files to a folder, and gives its TOML with them there. Without any, `None`."""
        kept = copy_inputs(table, self.folder, folder)
        return None if kept == table else tomli_w.dumps(kept)


def material_text(key: str, material: Material) -> str:
    """The TOML of a material that is no part of a case."""
    if not isinstance(material, Material):
        raise InputError(f"{key}: expected a Material, not {type(material).__name__}")
    if material.tissue is not None:
        raise InputError(f"{key}.tissue: only a case fills in a tissue, so give its values")
    return Encoder(Path()).text(material, key)


def decode(cls: Any, table: dict[str, Any]) -> Any:
    """The object for a table that the solver has written."""
    if cls is Source:
        table = dict(table)
        cls = KINDS[table.pop("kind")]
    fields = layout(cls)
    return cls(**{fields[key][0]: _decode(fields[key][1], value) for key, value in table.items()})


def _decode(parts: list[Any], value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(parts, item) for item in value]
    if isinstance(value, dict) and dict in parts:
        key, *rest = parts[parts.index(dict) + 1 :]
        return {key(name): _decode(rest, item) for name, item in value.items()}
    if isinstance(value, dict):
        return decode(next(part for part in parts if isinstance(part, type) and dataclasses.is_dataclass(part)), value)
    return Path(value) if isinstance(value, str) and _file(parts) else value
