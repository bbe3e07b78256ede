"""Runs the examples of each page. Those in Rust are the library's doctests."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import sonofem as sf
from sonofem import _native

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each call of the command that is no synopsis."""
    text = page.read_text().replace("\\\n", "")
    lines = re.findall(r"^    (?:sonofem|cargo run (?:--release )?--) (.*)", text, re.MULTILINE)
    return [shlex.split(line) for line in lines if " [--" not in line]


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """A working folder with the demos, and with small files of the names that the pages use."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "demos", "demos")
    shutil.copy("demos/quickstart.toml", "case.toml")
    Path("out").mkdir()
    x, y, z = np.mgrid[-20:21, -20:21, -20:21]
    radius = np.sqrt(x**2 + y**2 + z**2)
    shell = (radius > 11) & (radius < 15)
    ct = np.where(shell, 1500, np.where(radius < 17, 40, -1000))
    volumes = {"head": ct, "out/head_ct": ct, "segments": shell + 2 * (radius <= 11)}
    volumes |= {"speed": 1500 + 900 * shell, "density": 1000 + 700 * shell, "loss": 4 * shell}
    for name, values in volumes.items():
        sf.Volume(values, spacing=6e-4, origin=[-0.012, -0.012, 0.014]).save(f"{name}.nii.gz")
    Path("elements.csv").write_text("x,y,z\n-7,0,0.3\n7,0,0.3\n0,7,0.3\n0,-7,0.3\n")
    rows = (f"{x},{y},{1e4 * np.exp(-(x * x + y * y) / 12)},0\n" for x in range(-8, 9) for y in range(-8, 9))
    Path("plane.csv").write_text("x,y,amplitude,phase\n" + "".join(rows))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "python")], ids=lambda page: page.name)
@pytest.mark.filterwarnings("error::sonofem.RunWarning")
def test_the_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples(page, "python"):
        exec(example, names)  # noqa: S102


def test_the_quickstart_is_short():
    assert len(examples(ROOT / "docs/python.md", "python")[0].splitlines()) <= 15


@pytest.mark.parametrize(
    "text",
    [pytest.param(text, id=page.name) for page in PAGES if page != TUTORIAL for text in examples(page, "toml")],
)
@pytest.mark.usefixtures("inputs")
def test_each_part_of_a_case_file_is_set_up_within_the_quickstart(text):
    case, part = tomllib.loads((ROOT / "demos/quickstart.toml").read_text()), tomllib.loads(text)
    materials = {"water": "water", "bone": "cortical_bone", "brain": "brain"}
    case["materials"] = {name: {"tissue": tissue} for name, tissue in materials.items()} | part.pop("materials", {})
    case["medium"] |= part.pop("medium", {})
    case["sources"][0]["frequency"] = "150 kHz"
    if "sources" in part and "materials" not in text:
        del case["medium"]["regions"]
        case["domain"] = {"min": [-0.035, -0.035, 0], "max": [0.035, 0.035, 0.06]}
        if "target" in text:
            case["domain"] = {"min": [-0.325, -0.005, 0.48], "max": [-0.295, 0.025, 0.57]}
    assert sf.Case.from_dict(case | part).check("cpu").nodes > 0


def test_the_tutorial_shows_its_demo():
    shown = tomllib.loads("".join(examples(TUTORIAL, "toml")))
    assert shown == tomllib.loads((ROOT / "demos/head_ct.toml").read_text())


@pytest.mark.parametrize("arguments", [line for page in PAGES for line in commands(page)], ids=" ".join)
@pytest.mark.usefixtures("inputs")
def test_each_command_gets_as_far_as_its_first_step(arguments):
    line = re.sub(r"^run\b", "check", re.sub(r" --out \S+| --resume", "", shlex.join(arguments)))
    assert _native.command(["sonofem", *shlex.split(line)]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_is_left_out(page):
    text = page.read_text()
    assert set(re.findall(r"^```(.+)", text, re.MULTILINE)) <= {"python", "toml", "rust", "rust,no_run", "text"}
    for name in re.findall(r"--example ([a-z]\w*)", text):
        assert (ROOT / f"demos/{name}.rs").is_file() or (ROOT / f"meshes/examples/{name}.rs").is_file()
    if examples(page, "rust"):
        assert any(
            f'/{page.name}")]' in source.read_text() for source in [ROOT / "src/lib.rs", *ROOT.glob("*/src/lib.rs")]
        )
