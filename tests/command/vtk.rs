//! Python's `vtk` reads the fields back, at their points and between them.

use fem_core::Point;
use sonofem::exact::{Complex64, Fluid, NonlinearWave, Radiator, Stack};

use crate::*;

const WATER: Fluid = Fluid::lossless(1500.0, 1000.0);

/// Some points, and the named arrays there.
#[derive(serde::Deserialize)]
struct Samples {
    points: Vec<Point>,
    arrays: BTreeMap<String, Vec<f64>>,
}

fn python() -> Option<PathBuf> {
    common::path_from("SONOFEM_PYTHON", "a Python with vtk")
}

/// A result file's own points, and random ones within its bounds.
fn read(python: &Path, folder: &Folder, name: &str) -> [Samples; 2] {
    let mut command = Command::new(python);
    let reply = Reply::of(command.args(["-c", include_str!("read_vtk.py")]).arg(folder.path("result").join(name)));
    assert_eq!(reply.err, "", "{name}");
    serde_json::from_str(&reply.succeeded().out).unwrap()
}

impl Samples {
    /// Holds an array to a share of the exact values' peak.
    #[track_caller]
    fn expect(&self, name: &str, share: f64, exact: impl Fn(Point) -> f64) {
        let error = common::distance(&self.arrays[name], &self.points.iter().map(|&x| exact(x)).collect::<Vec<_>>());
        println!("{:7.3}%  {name} at {} points", 100.0 * error, self.points.len());
        assert!(error < share, "{name} is off by {error}");
    }

    /// Checks the arrays that follow from a sine wave's amplitude in water.
    #[track_caller]
    fn expect_amplitudes(&self, exact: impl Fn(Point) -> Complex64) {
        for name in ["amplitude", "peak_positive", "peak_negative"] {
            self.expect(name, 0.01, |x| exact(x).norm());
        }
        self.expect("intensity", 0.02, |x| exact(x).norm_sqr() / (2.0 * WATER.density * WATER.sound_speed));
    }

    /// Checks the phase too, which jumps and so cannot be interpolated.
    #[track_caller]
    fn expect_wave(&self, exact: impl Fn(Point) -> Complex64) {
        self.expect_amplitudes(&exact);
        let peak = self.points.iter().map(|&x| exact(x).norm()).fold(0.0, f64::max);
        for (&x, &phase) in self.points.iter().zip(&self.arrays["phase"]) {
            assert_near((Complex64::from_polar(exact(x).norm(), phase) - exact(x)).norm(), 0.0, 0.01 * peak);
        }
    }
}

#[test]
fn a_volume_a_plane_a_line_and_the_cells_of_a_box_hold_a_beam() {
    let (Some(python), folder) = (python(), Folder::with_tube()) else { return };
    let bowl = Radiator::bowl(10e-3, 10e-3, 500e3, 60e3).placed([0.0, 1e-3, -8e-3], [0.1, 0.0, 1.0]);
    let overrides = [
        "domain={ min = [0, 0, 0], max = [2e-3, 1.5e-3, 4e-3] }",
        "boundaries={}",
        r#"sources.0={ kind = "bowl", position = [0, 1e-3, -8e-3], direction = [0.1, 0, 1], diameter = 0.01, curvature_radius = 0.01, frequency = 5e5, pressure = 6e4 }"#,
        "outputs.vtu=true",
        r#"outputs.grids.0={ name = "volume", min = [1e-4, 2e-4, 3e-4], max = [2e-3, 1.5e-3, 4e-3], spacing = [1e-4, 1.5e-4, 2e-4] }"#,
        r#"outputs.grids.1={ name = "plane", min = [0, 1e-3, 0], max = [2e-3, 1e-3, 4e-3], spacing = 1e-4 }"#,
        r#"outputs.grids.2={ name = "line", min = [1e-3, 1e-3, 0], max = [1e-3, 1e-3, 4e-3], spacing = 1e-4 }"#,
    ];
    folder.run(&overrides).succeeded();
    for (name, count) in
        [("volume.vti", Some(20 * 9 * 19)), ("plane.vti", Some(21 * 41)), ("line.vti", Some(41)), ("field.vtu", None)]
    {
        let [own, between] = read(&python, &folder, name);
        assert!(count.is_none_or(|count| count == own.points.len()), "{name} has {} points", own.points.len());
        own.expect_wave(|x| bowl.rayleigh(WATER, x));
        // VTK's probe filter is wrong on a line along z.
        if name != "line.vti" {
            between.expect_amplitudes(|x| bowl.rayleigh(WATER, x));
        }
    }
}

#[test]
fn curved_and_turned_cells_hold_a_decaying_wave() {
    let (Some(python), folder) = (python(), Folder::with_tube()) else { return };
    let loss = r#"materials.water.attenuation={ value = "20 dB/cm", at = "500 kHz", power = 1 }"#;
    folder.run(&[ON_MESH, loss, "outputs.vtu=true", "solver.precision=f64"]).succeeded();
    let exact = |x: Point| 60e3 * Stack::new(WATER.with_db_per_cm(20.0)).plane_wave(500e3, x[2]);
    for name in ["field.vti", "field.vtu"] {
        let [own, between] = read(&python, &folder, name);
        own.expect_wave(exact);
        between.expect_amplitudes(exact);
    }
}

#[test]
fn each_harmonic_has_its_array() {
    let (Some(python), folder) = (python(), Folder::with_tube()) else { return };
    folder
        .run(&["materials.water.beta=3.5", "sources.0.pressure=5MPa", "outputs={ harmonics = 3, vtu = true }"])
        .succeeded();
    let wave = NonlinearWave { fluid: WATER, beta: 3.5, frequency: 500e3, pressure: 5e6 };
    for samples in ["field.vti", "field.vtu"].into_iter().flat_map(|name| read(&python, &folder, name)) {
        for (index, name) in ["amplitude", "amplitude_2", "amplitude_3"].into_iter().enumerate() {
            for (x, &found) in samples.points.iter().zip(&samples.arrays[name]) {
                assert_near(found, wave.fubini_harmonics(x[2].max(0.0), 3)[index].norm(), 0.01 * wave.pressure);
            }
        }
        samples.expect("peak_negative", 0.01, |_| wave.pressure);
    }
}
