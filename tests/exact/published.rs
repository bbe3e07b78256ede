//! The peaks and widths of well-known beams.

use crate::*;

/// Pairs of a coordinate in mm and the amplitude in kPa there, every 0.01 mm along a line.
struct Profile(Vec<(f64, f64)>);

impl Profile {
    fn new(stack: &Stack, radiator: &Radiator, [from, to]: [f64; 2], point: impl Fn(f64) -> Point) -> Self {
        let line: Vec<_> = (0..=((to - from) * 100.0) as usize).map(|i| from + i as f64 / 100.0).collect();
        let field = stack.field(radiator, &line.iter().map(|&s| point(s * MM)).collect::<Vec<_>>());
        Self(line.into_iter().zip(field.iter().map(|p| p.norm() / 1e3)).collect())
    }

    fn axial(stack: &Stack, radiator: &Radiator, range: [f64; 2]) -> Self {
        Self::new(stack, radiator, range, |z| [0.0, 0.0, z])
    }

    fn peak(&self) -> (f64, f64) {
        *self.0.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
    }

    /// The full width of the main lobe at half its amplitude.
    fn width(&self) -> f64 {
        let (centre, peak) = self.peak();
        let crossing = |pair: &[(f64, f64)]| {
            let fraction = (peak / 2.0 - pair[0].1) / (pair[1].1 - pair[0].1);
            (0.0..1.0).contains(&fraction).then(|| pair[0].0 + fraction * (pair[1].0 - pair[0].0))
        };
        let crossings: Vec<_> = self.0.windows(2).filter_map(crossing).collect();
        let after = crossings.partition_point(|&s| s < centre);
        crossings[after] - crossings[after - 1]
    }
}

/// Aubry et al. 2022. Each tolerance is half a unit of the last digit given, and half a sample for a position.
#[test]
fn itrusst_benchmarks_1_3_and_4() {
    let benchmarks = [
        (Stack::new(WATER), (61.9, 1094.4), (26.25, 4.07), 91.5),
        (stack(&[(30.0, CORTICAL), (36.5, WATER)]), (55.5, 420.5), (31.45, 4.65), 42.2),
        (skull(), (57.1, 313.8), (27.36, 4.36), 31.4),
    ];
    for (stack, peak, (length, width), piston) in benchmarks {
        let axis = Profile::axial(&stack, &BOWL, [37.0, 90.0]);
        let (depth, pressure) = axis.peak();
        assert_close(depth, peak.0, 0.055);
        assert_close(pressure, peak.1, 0.05);
        assert_close(axis.width(), length, 0.005);
        assert_close(Profile::new(&stack, &BOWL, [-4.0, 4.0], |x| [x, 0.0, depth * MM]).width(), width, 0.005);
        assert_close(stack.field(&PISTON, &[[0.0, 0.0, 60.0 * MM]])[0].norm() / 1e3, piston, 0.05);
    }
}

#[test]
fn itrusst_benchmark_2() {
    // This reference is the peak on the benchmark's own 0.5 mm grid; the true one lies between two of its points.
    let lossy = WATER.with_db_per_cm(1.0);
    let grid = (0..=240).map(|i| i as f64 / 2.0);
    let (depth, pressure) = Profile(grid.map(|z| (z, BOWL.on_axis(lossy, z * MM).norm() / 1e3)).collect()).peak();
    assert_eq!(depth, 60.5);
    assert_close(pressure, 539.2, 0.05);
    assert_close(PISTON.on_axis(lossy, 60.0 * MM).norm() / 1e3, 45.6, 0.05);
}

#[test]
fn quickstart_has_its_focus_behind_the_bone_and_its_peak_inside() {
    let (plate, bowl) = (stack(&[(12.0, CORTICAL), (15.0, WATER)]), Radiator::bowl(30.0 * MM, 30.0 * MM, 500e3, 60e3));
    let (focus, peak) = (Profile::axial(&plate, &bowl, [18.0, 45.0]), Profile::axial(&plate, &bowl, [0.0, 45.0]));
    assert_close(focus.peak().0, 26.2, 0.055);
    assert_close(focus.peak().1, 274.0, 0.05);
    assert_close(peak.peak().0, 13.4, 0.055);
    assert_close(peak.peak().1, 607.0, 0.5);
}

#[test]
fn linear_h131() {
    let water = Fluid::lossless(1480.0, 1000.0).with_db_per_cm(0.002 * 1.1 * 1.1);
    let bowl = Radiator::bowl(33.0 * MM, 35.0 * MM, 1.1e6, 1000.0 * 1480.0 * 0.385575);
    let (depth, pressure) = Profile::axial(&Stack::new(water), &bowl, [0.0, 45.0]).peak();
    assert_close(depth, 34.0, 0.055);
    assert_close(pressure / 1e3, 11.16, 0.005);
}

#[test]
fn a_weakly_focused_bowl_peaks_far_short_of_its_centre() {
    let bowl = Radiator { diameter: 20.0 * MM, ..BOWL };
    assert_close(Profile::axial(&Stack::new(WATER), &bowl, [0.0, 90.0]).peak().0, 25.0, 0.5);
}
