"""A case, and what can be done with one."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Self, cast

from . import _native
from ._checks import file_path, whole
from ._codec import Encoder, Scratch, decode
from ._cuda import load_nvrtc
from ._errors import InputError
from ._files import FilePath
from ._progress import Progress, Watcher
from ._result import Result
from ._sources import Source
from ._tables import Domain, Heating, Material, Medium, Outputs, Solver

Device = Literal["auto", "cpu", "gpu"]


@dataclass(frozen=True)
class Estimate:
    """What a run will take. Its `steps` and their `seconds` are guesses, and `bytes` counts the device and the host."""

    device: str
    solver: Solver
    cells: int
    nodes: int
    bytes: float
    steps: int
    seconds: float
    warnings: list[str]


@dataclass(slots=True)
class Case:
    """One simulation, with the tables of a case file. A number is SI, and a string carries its unit: "500 kHz".

    It is plain data, which may be changed, copied and pickled. Paths in it are relative to the working folder. Each
    method checks it as the command does, and raises `InputError` with the key at fault.
    """

    domain: Domain
    materials: dict[str, Material]
    medium: Medium
    sources: list[Source] = field(default_factory=list)
    _: KW_ONLY
    boundaries: dict[str, Literal["absorbing", "rigid", "soft"]] = field(default_factory=dict)
    solver: Solver = field(default_factory=Solver)
    heating: Heating | None = None
    outputs: Outputs = field(default_factory=Outputs)

    @classmethod
    def load(cls, path: FilePath, overrides: Iterable[str] = ()) -> Self:
        """Reads a case file, with overrides such as "solver.degree=6". Values become SI, and paths absolute."""
        if isinstance(overrides, str):
            raise InputError(f"overrides: expected a list, such as [{overrides!r}]")
        return cast(Self, decode(cls, json.loads(_native.load_case(path, list(overrides)))))

    @classmethod
    def from_dict(cls, table: dict[str, Any]) -> Self:
        """Reads the tables of a case file from a dictionary, such as the `case` of a summary. Values become SI."""
        if not isinstance(table, Mapping):
            raise InputError(f"table: expected a dictionary, not {type(table).__name__}")
        scratch = Scratch()
        with scratch.faults():
            return cast(Self, decode(cls, json.loads(_native.parse_case(scratch.text(dict(table))))))

    def validate(self) -> None:
        """Checks the keys and their values, without meshing."""
        scratch = Scratch()
        with scratch.faults():
            _native.parse_case(scratch.text(self))

    def save(self, path: FilePath) -> None:
        """Writes a case file. For `NAME.toml`, arrays that stand for files go to the folder `NAME_inputs`."""
        self.validate()
        path = file_path("path", path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(Encoder(path.with_name(f"{path.stem}_inputs"), path.parent).text(self), encoding="utf-8")

    def check(self, device: Device = "auto", *, threads: int | None = None) -> Estimate:
        """Makes every check that `run` makes before its first step, and says what the run will take."""
        scratch = Scratch()
        with scratch.faults():
            estimate = json.loads(_native.check(scratch.text(self), *_machine(device, threads)))
        estimate["warnings"] = [scratch.plain(warning) for warning in estimate["warnings"]]
        return cast(Estimate, decode(Estimate, estimate))

    def run(
        self,
        device: Device = "auto",
        *,
        out: FilePath | None = None,
        resume: bool = False,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Result:
        """Runs the case. Other threads of Python go on meanwhile, and Ctrl-C stops it.

        Args:
            device: "auto" takes a GPU if one works, and otherwise the CPU.
            out: A folder to save the result in. It is checked before the first step. With
                `solver.checkpoint_every` it also keeps the checkpoints.
            resume: Whether to go on from the checkpoint in `out`, if there is one.
            threads: How many work on the CPU. By default there is one for each core.
            progress: Whether to show a bar, which by default appears in terminals and notebooks. Or a function that
                gets the step and the number of steps expected, a few times a second. An exception in it ends the run.

        Each of the summary's warnings is also given as a `RunWarning`.
        """
        if not isinstance(resume, bool) or (resume and out is None):
            raise InputError("resume: expected False, or True with a folder as `out`")
        scratch, folder = Scratch(), None if out is None else (out, resume)
        return _watched(
            lambda watcher: _native.run(scratch.text(self), *_machine(device, threads), folder, watcher),
            scratch,
            progress,
            out,
        )

    def sweep(
        self,
        sources: Iterable[Source | Iterable[Source]],
        device: Device = "auto",
        *,
        threads: int | None = None,
        progress: Progress = None,
    ) -> Iterator[Result]:
        """Runs the case with each of `sources`, a source or a list of them, in place of its own.

        Their keys are checked at once, and each runs when its result is asked for. Sets in a row share one mesh, its
        medium and the kernels, if they have the same signals and, in a Westervelt run, the same drives. The other
        arguments are those of `run`.
        """
        if not isinstance(sources, Iterable):
            raise InputError(f"sources: expected a list, not {type(sources).__name__}")
        sets = [list(each) if isinstance(each, Iterable) else [each] for each in sources]
        scratch, (name, count) = Scratch(), _machine(device, threads)
        with scratch.faults():
            sweep = _native.Sweep(scratch.variants(self, sets), name)
        return (_watched(lambda watcher: sweep.run(count, watcher), scratch, progress, None) for _ in sets)


def _watched(
    run: Callable[[Watcher], _native.Outcome], scratch: Scratch, progress: Progress, out: FilePath | None
) -> Result:
    with contextlib.closing(Watcher(progress, scratch.plain)) as watcher, scratch.faults():
        result = Result._of_run(run(watcher), scratch)
    if out is not None:
        result.save(out)
    watcher.warn(result.summary["warnings"])
    return result


def _machine(device: Device, threads: int | None) -> tuple[str, int]:
    if device != "cpu":
        load_nvrtc()
    return device, 0 if threads is None else whole("threads", threads, 1, 1024)
