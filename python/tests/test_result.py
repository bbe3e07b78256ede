"""Results in memory, in their folder, and in other libraries."""

import gc
import json
import shutil

import matplotlib.figure
import numpy as np
import pytest

import sonofem as sf


def assert_same(ours, theirs):
    assert list(ours) == list(theirs)
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6, atol=1e-30, err_msg=name)


def test_everything_is_loaded_again(case, tmp_path):
    labels = sf.Volume(np.ones((4, 3, 2), bool), 1e-3, [-2e-3, -1e-3, 9e-3])
    case.materials = {"water": sf.Material(tissue="water"), "fat": sf.Material(tissue="fat")}
    case.medium.regions = [sf.Region(labels=labels, materials={1: "fat"})]
    case.sources = [sf.Annular([0, 0, 0], [0, 0, 1], 0.008, [[0, 0.005], [0.006, 0.01]], frequency=2e5, pressure=1e5)]
    case.sources[0].phases = np.array([0, 0.5])
    case.heating = sf.Heating("1 s")
    plane = sf.Grid("a plane", [-0.006, 0, 0], [0.006, 0, 0.01], 0.001, sf.Snapshots("2 us", "10 us", "14 us"))
    case.outputs = sf.Outputs(vtu=True, grids=[plane], probes=[sf.Probe("the, focus", [0.001, 0, 0.008])])
    result = case.run()
    names = result.save(tmp_path / "first")
    assert sf.Result.load(tmp_path / "first").save(tmp_path / "second") == names
    loaded = sf.Result.load(tmp_path / "second")

    assert loaded.summary["focus"] == result.summary["focus"]
    assert result.field["cem43"].shape == (13, 1, 11)
    for ours, theirs in [(result.field, loaded.field), (result.mesh, loaded.mesh)]:
        assert_same(ours, theirs)
        np.testing.assert_array_equal(ours.points, theirs.points)
    assert_same(result.probes, loaded.probes)
    assert_same(result.phases[0], loaded.phases[0])
    np.testing.assert_allclose(result.phases[0]["phase"], [0, 0.5])
    assert_same(*({name: volume.values for name, volume in one.scan.items()} for one in [result, loaded]))
    np.testing.assert_allclose(result.scan["tissues"].affine, labels.affine)
    np.testing.assert_allclose(result.scan["amplitude"].values[:, 1, 0], result.field["amplitude"][4:8, 0, 9], 1e-3)

    series = result.snapshots["a plane"].to_xarray()
    assert series.identical(loaded.snapshots["a plane"].to_xarray())
    at_probe = np.interp(series.time, result.times, result.probes["the, focus"])
    assert len(at_probe) == 3
    np.testing.assert_allclose(series.pressure[:, 7, 0, 8], at_probe, atol=1e-4 * abs(at_probe).max())

    # The temporary file of the labels is gone by now, and so is its first copy.
    shutil.rmtree(tmp_path / "first")
    del result
    gc.collect()
    again = sf.Case.from_dict(loaded.summary["case"])
    assert again.medium.regions[0].materials == {1: "fat"}
    assert again.check().nodes == loaded.summary["nodes"]


def test_no_result_is_saved_over_its_input(case, tmp_path):
    table, text = tmp_path / "phases.csv", "x,y,z\n0,0,0\n"
    table.write_text(text)
    case.sources = [sf.Array(table, 1.0, frequency=2e5, pressure=1e5, element_diameter=0.004, table_focus=[0, 0, 0.01])]
    result = case.run()
    result.save(tmp_path / "apart")
    for one in [result, sf.Result.load(tmp_path / "apart")]:
        with pytest.raises(sf.InputError, match="replace"):
            one.save(tmp_path)
    assert table.read_text() == text


def test_the_pieces_of_several_ranks_are_joined(case, tmp_path):
    case.outputs.vtu = True
    whole = case.run(out=tmp_path).mesh
    for rank in range(2):
        (tmp_path / f"field_{rank}.vtu").write_bytes((tmp_path / "field.vtu").read_bytes())
    pieces = '<Piece Source="field_0.vtu"/><Piece Source="field_1.vtu"/>'
    (tmp_path / "field.pvtu").write_text(f"<VTKFile><PUnstructuredGrid>{pieces}</PUnstructuredGrid></VTKFile>")
    summary = tmp_path / "summary.json"
    summary.write_text(summary.read_text().replace("field.vtu", "field.pvtu"))
    sf.Result.load(tmp_path).save(tmp_path / "copy")
    joined = sf.Result.load(tmp_path / "copy").mesh
    assert_same(joined, {name: np.tile(values, 2) for name, values in whole.items()})
    np.testing.assert_array_equal(joined.points, np.tile(whole.points, (2, 1)))


def test_points_outside_a_mesh_are_marked(case, tmp_path):
    bowl = sf.BowlMesh(diameter=0.01, curvature_radius=0.008, radius=0.006, depth=0.012, cell_size=0.004, quarter=True)
    case.domain, case.sources = sf.Domain(bowl=bowl), [sf.Boundary("source", frequency=1e5, pressure=1)]
    fresh, loaded = case.run(out=tmp_path).field, sf.Result.load(tmp_path).field
    assert_same(fresh, loaded)
    assert loaded["inside"].dtype == bool and 0.3 < loaded["inside"].mean() < 1
    assert not loaded["amplitude"][~loaded["inside"]].any()


def test_arrays_are_no_copies_and_outlive_their_result(case):
    result = case.run()
    amplitude, dataset = result.field["amplitude"], result.to_xarray()
    assert np.shares_memory(amplitude, dataset.amplitude.values)
    assert not amplitude.flags.owndata and not amplitude.flags.writeable
    kept = amplitude.copy()
    del result, dataset
    gc.collect()
    case.sources[0].pressure = 1
    case.run()
    np.testing.assert_array_equal(amplitude, kept)


def test_xarray_and_pictures_have_the_axes(case):
    case.outputs.grids = [
        sf.Grid("box", [-0.004, -0.002, 0], [0.004, 0.002, 0.012], 0.001),
        sf.Grid("line", [0, 0, 0], [0, 0, 0.012], 0.001),
    ]
    case.outputs.probes = [sf.Probe("a", [0, 0, 0.008])]
    result = case.run()
    dataset, line = result.to_xarray(), result.grids["line"]["amplitude"].ravel()
    np.testing.assert_allclose(dataset.amplitude.sel(x=0, y=0, method="nearest"), line, rtol=1e-5)
    assert (dataset.phase.units, dataset.intensity.units, dataset.z.units) == ("rad", "W/m^2", "m")
    assert abs(dataset.probes.sel(probe="a")[-50:]).max() == pytest.approx(line[8], rel=0.1)

    picture, curve = matplotlib.figure.Figure().subplots(2)
    assert result.plot(ax=picture, cmap="gray") is picture
    assert (picture.get_xlabel(), picture.get_ylabel(), picture.get_title()) == ("z (mm)", "x (mm)", "y = 0.00 mm")
    np.testing.assert_allclose(result.grids["line"].plot(ax=curve).lines[0].get_xydata(), np.c_[0:13, line])
    with pytest.raises(KeyError, match="peak_negative"):
        result.plot("amp")


def test_a_folder_of_the_first_release_is_read(case, tmp_path):
    result, path = case.run(out=tmp_path), tmp_path / "summary.json"
    summary = json.loads(path.read_text())
    keys = "format_version device hardware precision scheme degree cells nodes steps time_step ranks resumed_at seconds"
    summary = {key: summary[key] for key in [*keys.split(), "warnings", "focus", "peak", "case"]}
    del summary["case"]["outputs"]["duty_cycle"]
    (tmp_path / "report.html").unlink()
    path.write_text(json.dumps(summary | {"files": ["field.vti", "focus.png"]}))
    loaded = sf.Result.load(tmp_path)
    assert_same(loaded.field, result.field)
    assert repr(loaded) == repr(result)


def test_a_broken_folder_is_refused(case, tmp_path):
    with pytest.raises(sf.InputError, match="summary.json"):
        sf.Result.load(tmp_path)
    case.run(out=tmp_path)
    whole = (tmp_path / "field.vti").read_bytes()
    for length in [0, 100, len(whole) // 2]:
        (tmp_path / "field.vti").write_bytes(whole[:length])
        with pytest.raises(sf.InputError, match="field.vti"):
            sf.Result.load(tmp_path)
    (tmp_path / "summary.json").write_text('{"format_version": 2}')
    with pytest.raises(sf.InputError, match="format is 2"):
        sf.Result.load(tmp_path)
