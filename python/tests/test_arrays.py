"""Media, elements and signals as arrays."""

import numpy as np
import pytest

import sonofem as sf


def layouts(values):
    frozen = values.copy()
    frozen.flags.writeable = False
    strided = np.repeat(values, 2, axis=-1)[..., ::2]
    return [
        frozen,
        strided,
        np.asfortranarray(values),
        values[::-1].copy()[::-1],
        values.astype(">f8"),
        values.tolist(),
    ]


def test_a_volume_may_have_any_layout(tmp_path):
    values = np.arange(24.0).reshape(2, 3, 4)
    for layout in [*layouts(values), values.astype(np.uint8), np.asfortranarray(values, np.float32)]:
        sf.Volume(layout, [1e-3, 2e-3, 3e-3], [0.01, 0, -0.02]).save(tmp_path / "volume.nii")
        loaded = sf.Volume.load(tmp_path / "volume.nii")
        np.testing.assert_array_equal(loaded.values, values)
        np.testing.assert_allclose(loaded.affine @ [1, 1, 1, 1], [11, 2, -17, 1])


def test_labels_and_maps_lie_where_their_indices_say(case):
    solid = np.zeros((6, 5, 4), int)
    solid[3:, :, 1:] = 1
    place = {"spacing": 2e-3, "origin": [-5e-3, -4e-3, 5e-3]}
    case.materials["fast"] = sf.Material(1900, 1000)
    case.medium.regions = [sf.Region(labels=sf.Volume(solid, **place), materials={1: "fast"})]
    labelled = case.run()
    fast = next(tissue for tissue in labelled.summary["tissues"] if tissue["name"] == "fast")
    assert fast["position"][0] > -1e-4 and fast["position"][2] > 5.9e-3
    case.medium.regions = [sf.Region("water", maps=sf.Maps(sound_speed=sf.Volume(1500 + 400 * solid, **place)))]
    mapped, wanted = case.run().field["amplitude"], labelled.field["amplitude"]
    assert abs(mapped - wanted).max() < 0.02 * wanted.max() < abs(wanted - wanted[::-1]).max()


def array(elements, **keys):
    return sf.Array(elements, "mm", element_diameter="2 mm", frequency=2.5e5, pressure=1e5, **keys)


def test_elements_and_phases_are_saved_beside_the_case(case, tmp_path):
    centres = np.array([[-3, 0.1, 0], [0, 1, 0], [3, -1, 0]])
    for layout in [*layouts(centres), dict(zip("xyz", centres.T))]:
        case.sources = [array(layout, phases=[0, 1, 8])]
        case.save(tmp_path / "case.toml")
        saved = np.loadtxt(tmp_path / "case_inputs/sources.0.elements.csv", delimiter=",", skiprows=1)
        np.testing.assert_array_equal(saved, centres)
    moved = tmp_path.rename(tmp_path.with_name("moved"))
    drive = sf.Case.load(moved / "case.toml").run().phases[0]
    np.testing.assert_allclose([drive["x"], drive["phase"]], [[-3e-3, 0, 3e-3], [0, 1, 8 - 2 * np.pi]], atol=1e-12)


def test_a_hologram_takes_columns_of_any_shape(case):
    x, y = np.meshgrid(np.linspace(-5, 5, 11), np.linspace(-4, 4, 9))
    scan = {"x": x, "y": y, "real": 1e3 * np.exp(-(x**2 + y**2) / 4), "imaginary": 0 * x}
    place = {"position": [0, 0, 0], "direction": [0, 0, 1]}
    case.sources = [sf.Hologram(scan, "mm", **place, phase_convention="exp(+iwt)", frequency=2.5e5)]
    assert case.check().nodes > 0


@pytest.mark.parametrize("samples", [801, 4001], ids=["in the case", "in a file"])
def test_a_signal_arrives_as_it_was_sent(case, samples):
    times = np.linspace(0, 40e-6, samples)[::2]
    values = np.exp(-(((times - 20e-6) / 5e-6) ** 2)) * np.cos(2 * np.pi * 2e5 * (times - 20e-6))
    case.domain = sf.Domain([0, 0, 0], [0.002, 0.002, 0.012])
    case.boundaries = {f"{axis}_{end}": "rigid" for axis in "xy" for end in ["min", "max"]}
    case.sources = [sf.Boundary("z_min", signal=sf.Signal(times, values), pressure=1)]
    case.outputs.probes = [sf.Probe("far", [0, 0, 0.009])]
    result = case.run()
    assert abs(result.probes["far"] - np.interp(result.times - 6e-6, times, values)).max() < 0.02
    assert isinstance(result.summary["case"]["sources"][0]["signal"], str) == (len(times) > 1000)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((2, 2)), 1, 0), "values: expected three dimensions"),
        ((np.zeros((2, 0, 2)), 1, 0), "values: expected three dimensions"),
        ((np.zeros((2, 2, 2), complex), 1, 0), "values: expected real numbers"),
        (([[[1], [1, 2]]], 1, 0), "values: expected an array"),
        ((np.zeros((2, 2, 2)), [1, 2], 0), r"spacing: expected the shape \(3,\)"),
        ((np.zeros((2, 2, 2)), 1, "1 mm"), "origin: expected real numbers"),
        ((np.zeros((2, 2, 2)), 1), "give either"),
    ],
)
def test_a_wrong_volume_names_its_argument(arguments, message):
    with pytest.raises(sf.InputError, match=f"^{message}"):
        sf.Volume(*arguments)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (array(np.zeros((3, 4))), r"sources.0.elements: expected the shape \(n, 3\)"),
        (array(np.full((4, 3), np.nan)), "sources.0.elements: expected finite"),
        (array({"x": [0, 1], "y": [0], "z": [0]}), "sources.0.elements: the columns differ"),
        (array({"x": [0, 3], "y": [0, 0], "z": [0, 0], "amplitude": [1, -1]}), r".*sources.0.elements\[1\]: an amp"),
        (array([[0, 0, 0]], phases=np.zeros((1, 1))), r"sources.0.phases: expected the shape \(n,\)"),
        (array([[0, 0, 0]], phases=[0, 1]), "sources.0.phases: "),
        (sf.Boundary("z_min", signal=sf.Signal(np.arange(9), np.zeros(8)), pressure=1), "sources.0.signal: "),
        (sf.Boundary("z_min", signal=sf.Signal(np.arange(2000), np.ones(1500)), pressure=1), "sources.0.signal: "),
        (sf.Region(ct=np.zeros((2, 2, 2)), mapping="k-plan"), "medium.regions.0.ct: expected a path, or a Volume"),
        (sf.Region(ct=sf.Volume([[[0]]], 0, 0), mapping="k-plan"), "medium.regions.0.ct: the affine is singular"),
        (sf.Region("water", maps=sf.Maps(sf.Volume([[[np.nan]]], 1, 0))), "medium.regions.0.maps.*holds NaN"),
    ],
)
def test_a_wrong_array_names_its_key(case, part, message):
    if isinstance(part, sf.Region):
        case.medium.regions = [part]
    else:
        case.sources = [part]
    with pytest.raises(sf.InputError, match=f"^{message}") as fault:
        case.run()
    assert "sonofem-" not in str(fault.value)
