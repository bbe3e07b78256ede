"""Operators on NumPy's arrays, and what they do with bad ones."""

import contextlib
import ctypes
import mmap
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sonofem as sf

CORNERS = np.array([[x, y, z] for z in (0, 1) for y in (0, 1) for x in (0, 1)], float)
CELL = np.arange(8)[None]


def curved(cells, degree):
    return sf.Space(sf.Mesh.mapped([cells] * 3, 2, lambda x: x + 0.1 * np.roll(x, 1, axis=1) ** 2), degree)


@pytest.fixture(scope="module", params=[3, 8], ids=["on one thread", "in the pool"])
def space(request):
    return curved(request.param, 3)


@pytest.fixture(params=["stiffness", "mass", "interpolation"])
def operator(request, space):
    return space.interpolation(space) if request.param == "interpolation" else getattr(space, request.param)()


@pytest.fixture
def x(space):
    return np.random.default_rng(0).integers(-99, 99, space.nodes).astype(float)


def test_poisson_converges_through_scipy():
    linalg = pytest.importorskip("scipy.sparse.linalg")

    def error(cells):
        space = curved(cells, 3)
        exact = space.interpolate(lambda x: np.sin(2 * x).prod(axis=1))
        stiffness, mass, free = space.stiffness(), space.mass(), np.ones(space.nodes)
        free[space.boundary_nodes()] = 0
        keep = linalg.LinearOperator(stiffness.shape, lambda x: free * x)
        load = mass @ (12 * exact) - stiffness @ ((1 - free) * exact)
        inside, failed = linalg.cg(keep @ stiffness.to_scipy().T @ keep, free * load, rtol=1e-12)
        assert not failed
        return np.sqrt(mass.diagonal() @ (inside - free * exact) ** 2)

    assert np.log2(error(3) / error(6)) > 4


def test_groups_give_their_nodes_and_cells(tmp_path):
    nodes = "".join(f"{i + 1} {x} {y} {z}\n" for i, (x, y, z) in enumerate(CORNERS))
    cells = "1 3 2 5 1 1 2 4 3\n2 5 2 7 1 1 2 4 3 5 6 8 7\n"
    text = f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n8\n{nodes}$EndNodes\n$Elements\n2\n{cells}$EndElements\n"
    (tmp_path / "cube.msh").write_text(text)
    space = sf.Space(sf.Mesh.read(tmp_path / "cube.msh"), 2)
    np.testing.assert_array_equal(space.boundary_nodes(5), np.flatnonzero(space.points[:, 2] < 0.1))
    np.testing.assert_array_equal(space.mesh.cells_in(7), [0])
    with pytest.raises(sf.InputError, match='no group "bone".*"7"'):
        space.mesh.cells_in("bone")


def test_a_coefficient_beyond_single_precision_is_named(space):
    with pytest.raises(sf.InputError, match="^coefficient: 1e300"):
        space.stiffness(1e300) @ np.ones(space.nodes, np.float32)


def test_evaluation_and_interpolation_are_exact_for_what_the_space_holds(space):
    def field(x):
        return x @ [1, -2, 3] + 4

    points = np.random.default_rng(0).uniform(0.1, 1, (500, 3))
    values = space.interpolate(field)
    np.testing.assert_allclose(space.evaluation(points) @ values, field(points), atol=1e-12)
    assert (space.evaluation(np.empty((0, 3))) @ values).shape == (0,)
    for other in [sf.Space(space.mesh, 5), sf.Space(sf.Mesh.brick([0.1] * 3, [1] * 3, [2, 3, 1]), 2)]:
        np.testing.assert_allclose(space.interpolation(other) @ values, field(other.points), atol=1e-12)


def test_any_layout_and_type_gives_the_same(operator, x):
    wanted = operator @ x
    misaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1)
    frozen = np.frombuffer(x.tobytes())
    for given in [
        np.repeat(x, 2)[::2],
        x[::-1].copy()[::-1],
        x.astype(">f8"),
        x.astype("i1"),
        misaligned,
        frozen,
        list(x),
    ]:
        np.testing.assert_array_equal(operator @ given, wanted, strict=True)
    for order in "CF":
        np.testing.assert_array_equal(operator @ np.array(np.outer(x, [1, 2]), order=order), np.outer(wanted, [1, 2]))
    np.testing.assert_array_equal(operator @ (x + 2j * x), wanted + 2j * wanted)
    for dtype in [np.float32, np.complex64]:
        result = operator @ x.astype(dtype)
        assert result.dtype == dtype
        assert abs(result - wanted).max() < 1e-5 * abs(wanted).max()


def test_out_may_be_strided_or_overlap_the_input(operator, x):
    wanted, n = operator @ x, len(x)
    for at in [slice(n), slice(3, n + 3), slice(None, None, 2), slice(None, n - 1, -1), slice(n, None)]:
        room = np.concatenate([x, x])
        out = room[at]
        assert operator.apply(room[:n], out) is out
        np.testing.assert_array_equal(out, wanted)
    pair = np.outer(x, [1, 2])
    np.testing.assert_array_equal(operator.apply(pair, pair[:, ::-1]), np.outer(wanted, [1, 2]))


def test_the_diagonal_goes_into_any_out(space):
    wanted = space.stiffness().diagonal()
    for out in [np.empty(space.nodes, "f4"), np.empty((space.nodes, 2))[:, 1], np.empty(space.nodes, complex)]:
        assert space.stiffness().diagonal(out) is out
        np.testing.assert_allclose(out, wanted, rtol=1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mprotect")
@pytest.mark.parametrize("degree", range(1, 9))
def test_nothing_beyond_the_arrays_is_touched(degree):
    def before_a_hole(count, dtype):
        size = -(-8 * count // mmap.PAGESIZE) * mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0) == 0
        return memory[:size].view(dtype)[-count:]

    for space in [curved(1, degree), sf.Space(sf.Mesh.brick([0] * 3, [1] * 3, [3, 4, 3]), degree)]:
        for operator in [space.stiffness(), space.mass(), space.interpolation(space)]:
            for dtype in ["f4", "f8"]:
                x, out = before_a_hole(space.nodes, dtype), before_a_hole(space.nodes, dtype)
                x[:] = space.points[:, 0]
                np.testing.assert_array_equal(operator.apply(x, out), operator @ x.copy())


def test_a_nan_stays_near_its_node_and_is_forgotten(operator, x):
    wanted, spoilt = operator @ x, x.copy()
    spoilt[[0, -1]] = np.nan, np.inf
    assert 2 <= (~np.isfinite(operator @ spoilt)).sum() < 0.6 * len(x)
    np.testing.assert_array_equal(operator @ x, wanted)


def test_threads_share_an_operator(operator, x):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda power: operator @ (x * 2.0**power), range(40)))
    np.testing.assert_array_equal(results, np.outer(2.0 ** np.arange(40), operator @ x))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_apply(operator, x):
    wanted = operator @ x
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(operator @ x, wanted), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_large_apply_lets_other_threads_run():
    stiffness = curved(10, 4).stiffness()
    x, out, started, ran = *np.ones((2, stiffness.shape[0])), threading.Event(), []
    stiffness.apply(x, out)
    thread, interval = threading.Thread(target=lambda: ran.append(started.wait())), sys.getswitchinterval()
    # The other thread then runs only if this one lets go.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        started.set()
        deadline = time.monotonic() + 10
        while not ran and time.monotonic() < deadline:
            stiffness.apply(x, out)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_an_apply_costs_under_ten_microseconds():
    stiffness = sf.Space(sf.Mesh.from_arrays(CORNERS, CELL, "lattice"), 1).stiffness()
    x, out, times = np.ones(8), np.ones(8), []
    for _ in range(5000):
        start = time.perf_counter()
        stiffness.apply(x, out)
        times.append(time.perf_counter() - start)
    assert min(times) < 10e-6


def cube(points=CORNERS, cells=CELL, order="lattice"):
    return sf.Space(sf.Mesh.from_arrays(points, cells, order), 1)


def test_mesh_arrays_may_have_any_layout_and_unused_points():
    points = np.asfortranarray(np.vstack([np.zeros((2_000_000, 3)), CORNERS]), "f4")
    cells = np.repeat(CELL + 2_000_000, 2, axis=1).astype(">u4")[:, ::2]
    points.flags.writeable = cells.flags.writeable = False
    assert cube(points, cells).mass().diagonal().sum() == pytest.approx(1, abs=1e-15)


FAULTS = {
    "points: expected the shape": lambda: cube(CORNERS.T),
    "points: expected finite": lambda: cube(CORNERS * np.nan),
    "points: expected an array": lambda: cube([[0, 0, 0], [1]]),
    "cells: expected integers .* not float64": lambda: cube(cells=CELL * 1.0),
    r"cells: expected integers .* \(8,\)": lambda: cube(cells=CELL[0]),
    "cells: a hexahedron has .* not 4": lambda: cube(cells=CELL[:, :4]),
    "cells: a hexahedron has .* not 0": lambda: cube(cells=CELL[:, :0]),
    "cells: 0 indices": lambda: cube(cells=CELL[:0]),
    "cells: cell 0 has the index 8, but there are 8 points": lambda: cube(cells=CELL + 1),
    "cells: cell 1 has the index -1": lambda: cube(cells=[*CELL, *CELL - 1]),
    "cells: cell 0, read in Vtk node order: .* tangled": lambda: cube(order="vtk"),
    "cells: cell 1 is cell 0 again": lambda: cube(cells=[*CELL, *CELL]),
    "cells: cell 0, .* flat": lambda: cube(CORNERS * [1, 1, 0]),
    "node_order: .* not .abaqus": lambda: cube(order="abaqus"),
    "node_order: .* not .None": lambda: cube().dofmap(None),
    "mesh: expected a Mesh": lambda: sf.Space(CORNERS, 2),
    "degree: ": lambda: sf.Space(cube().mesh, 9),
    "coefficient: must be positive": lambda: cube().stiffness(0),
    "coefficient: expected finite": lambda: cube().mass([np.inf]),
    r"coefficient: expected the shape \(1,\)": lambda: cube().stiffness([1, 2]),
    "points: point 1, .* outside": lambda: cube().evaluation([[0, 0, 0], [0, 0, 1e300]]),
    "to: expected a Space": lambda: cube().interpolation(2),
    "to: node .* outside": lambda: cube().interpolation(cube(2 * CORNERS)),
    "function: expected a function": lambda: cube().interpolate(1),
    "function: expected the shape": lambda: cube().interpolate(lambda x: x),
    "only a stiffness or a mass": lambda: cube().evaluation(CORNERS).diagonal(),
    r"x: expected the shape \(8,\) .* not \(7,\)": lambda: cube().mass() @ np.ones(7),
    r"x: expected the shape .* not \(\)": lambda: cube().mass() @ 2.0,
    "x: expected an array of .* not of str": lambda: cube().mass() @ list("abcdefgh"),
    "x: expected an array, not None": lambda: cube().mass() @ None,
    "out: expected the shape": lambda: cube().mass().apply(np.ones(8), np.ones(9)),
    "out: .* not of int64": lambda: cube().mass().apply(np.ones(8), np.arange(8)),
    "out: .* complex, not of float64": lambda: cube().mass().apply(np.ones(8, complex), np.ones(8)),
    "out: .* read-only": lambda: cube().mass().apply(np.ones(8), np.frombuffer(bytes(64))),
    "out: expected an array, not list": lambda: cube().mass().diagonal([0.0] * 8),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(sf.InputError, match="^" + message):
        FAULTS[message]()


def test_a_damaged_mesh_is_refused_or_works():
    random, worked = np.random.default_rng(0), 0
    whole = sf.Space(sf.Mesh.brick([0] * 3, [1] * 3, [3, 3, 2]), 1)
    for _ in range(300):
        points = whole.points * 10.0 ** random.choice([0, 0, 0, 0, -200, -30, 30, 200])
        cells = whole.dofmap("basix")[random.permutation(18)[:16]]
        cells.flat[random.integers(cells.size)] = random.integers(whole.nodes)
        with contextlib.suppress(sf.InputError):
            space = sf.Space(sf.Mesh.from_arrays(points, cells, "basix"), random.integers(1, 5))
            stiffness = space.stiffness()
            assert abs(stiffness @ np.ones(space.nodes)).max() < 1e-12 * stiffness.diagonal().max()
            worked += 1
    assert worked > 10
