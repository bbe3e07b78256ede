"""The classes of a case against the solver's own reader."""

import copy
import dataclasses
import pickle
import re
import tomllib

import numpy as np
import pytest

import sonofem as sf
from sonofem import _tables
from sonofem._codec import layout
from sonofem._sources import KINDS

UNKNOWN = "qqqqqqqq"


def known(path, value):
    """What the solver says may stand at a dotted path, where `value` is wrong."""
    for key in reversed(path):
        value = [value] if key == 0 else {key: value}
    with pytest.raises(sf.InputError, match="expected one of") as fault:
        sf.Case.from_dict(value)
    return set(re.findall("`(.*?)`", str(fault.value).partition("expected one of")[2]))


def tables(cls=sf.Case, path=()):
    """Every table of a case file: its path, and the layout of its class or classes."""
    fields = layout(cls)
    if cls is sf.Source:
        fields = {key: field for kind in KINDS.values() for key, field in layout(kind).items()}
        fields["kind"] = ("kind", list(KINDS))
    yield cls, path, fields
    for key, (_, parts) in fields.items():
        for part in parts:
            if isinstance(part, type) and dataclasses.is_dataclass(part) and part is not sf.Signal:
                yield from tables(part, (*path, key, *([0] if list in parts else ["name"] if dict in parts else [])))


def test_the_classes_have_the_solvers_keys_and_words():
    seen = set()
    for cls, path, fields in tables():
        seen.add(cls)
        assert known(path, {UNKNOWN: 0}) == set(fields), path
        for key, (_, parts) in fields.items():
            if words := {part for part in parts if isinstance(part, str)}:
                found = known((*path, key), {"name": UNKNOWN} if dict in parts else UNKNOWN)
                assert found - {"exp(iwt)"} == words, key
    assert seen >= {cls for cls in vars(_tables).values() if dataclasses.is_dataclass(cls)}


def test_every_demo_is_loaded_and_saved_unchanged(repository, tmp_path):
    demos = [path for path in (repository / "demos").glob("*.toml") if path.stem != "head_ct"]
    assert len(demos) > 4
    for path in demos:
        case = sf.Case.load(path)
        case.save(tmp_path / path.name)
        assert sf.Case.load(tmp_path / path.name) == case == pickle.loads(pickle.dumps(case))


def test_loading_gives_si_and_takes_overrides(repository):
    case = sf.Case.load(repository / "demos/quickstart.toml", ["solver.degree=5"])
    assert case.sources == [sf.Bowl([0, 0, 0], [0, 0, 1], 0.03, 0.03, 0, frequency=5e5, pressure=6e4, phase=0)]
    assert case.medium.regions[0].slab == sf.Slab("z", 0.012, 0.015)
    assert case.solver == sf.Solver(degree=5)


def test_saving_keeps_units_and_takes_numpy_numbers(case, tmp_path):
    case.sources[0].direction = np.array([0, 0, 2], np.int16)
    case.solver.degree = np.int64(4)
    case.materials["water"].density = np.float32(998)
    case.save(tmp_path / "case.toml")
    table = tomllib.loads((tmp_path / "case.toml").read_text())
    assert (table["sources"][0]["frequency"], table["sources"][0]["direction"]) == ("250 kHz", [0, 0, 2])
    assert (table["solver"], table["materials"]["water"]["density"]) == ({"degree": 4}, 998)
    assert [path.name for path in tmp_path.iterdir()] == ["case.toml"]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("frequency", "3 mm", "sources.0.frequency: .*kHz"),
        ("diameter", -1, "sources.0.diameter: must be positive"),
        ("diameter", np.nan, "sources.0.diameter: "),
        ("diameter", 10**30, "sources.0.diameter: .* too large"),
        ("diameter", None, "sources.0: missing key `diameter`"),
        ("position", np.zeros((3, 3)), "sources.0.position: "),
        ("position", [0, 1j, 0], "sources.0.position.1: cannot be of the type complex"),
        ("position", [0, None, 0], "sources.0.position.1: cannot be of the type NoneType"),
        ("power", 1, "sources.0.power: .*exclude each other"),
    ],
)
def test_a_fault_names_its_key(case, tmp_path, key, value, message):
    setattr(case.sources[0], key, value)
    for action in [case.validate, case.check, case.run, lambda: case.save(tmp_path / "case.toml")]:
        with pytest.raises(sf.InputError, match=f"^{message}") as fault:
            action()
        assert "-->" not in str(fault.value)
    assert not any(tmp_path.iterdir())


def test_a_misspelt_attribute_is_refused(case):
    with pytest.raises(AttributeError):
        case.sources[0].frequncy = 1e6


def test_a_copy_is_independent(case):
    other = copy.deepcopy(case)
    other.sources[0].frequency = "500 kHz"
    assert other.check("cpu").nodes > case.check("cpu").nodes > 1000


def test_a_wrong_type_of_path_or_table_is_named(case):
    for name, call in [("path", case.save), ("folder", sf.Result.load), ("table", sf.Case.from_dict)]:
        with pytest.raises(sf.InputError, match=f"^{name}: expected a "):
            call(3)


def test_one_source_in_place_of_a_list_is_named(case):
    case.sources = case.sources[0]
    with pytest.raises(sf.InputError, match="^sources: expected a list, not one Bowl"):
        case.validate()


def test_saving_makes_the_folder(case, tmp_path):
    case.save(tmp_path / "new/case.toml")
    assert sf.Case.load(tmp_path / "new/case.toml").sources[0].frequency == 250e3
