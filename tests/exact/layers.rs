//! Beams and plane waves through flat layers.

use crate::*;

/// Points on a plane through a radiator's axis, at these depths in mm.
fn plane(radiator: &Radiator, depths: &[f64]) -> Vec<Point> {
    depths.iter().flat_map(|&z| (-4..12).map(move |i| beside(radiator, 2.5 * i as f64, z))).collect()
}

#[test]
fn layers_of_one_fluid_leave_the_rayleigh_integral() {
    let check = |radiator: Radiator, fluid: Fluid, front: f64, depths: &[f64]| {
        let points = plane(&radiator, depths);
        let expected: Vec<_> = points.iter().map(|&point| radiator.rayleigh(fluid, point)).collect();
        let stack = Stack::new(fluid).then(front * MM, fluid).then(20.0 * MM, fluid);
        assert_same_field(&stack.field(&radiator, &points), &expected, 1e-6);
    };
    for (radiator, fluid) in tilted_radiators().into_iter().zip([WATER, TRABECULAR, BRAIN, WATER, WATER]) {
        check(radiator, fluid, 14.0, &[-5.0, 13.0, 14.001, 17.0, 20.0, 35.0, 120.0, 2000.0]);
    }
    let small = Radiator { diameter: 4.0 * MM, ..PISTON };
    check(small, WATER, 0.3, &[0.301, 1.0, 30.0]);
    check(small, WATER, 0.0, &[3.0, 30.0]);
}

#[test]
fn a_change_of_density_alone_makes_an_image() {
    let (dense, reflection) = (Fluid { density: 3000.0, ..WATER }, 0.5);
    let (points, image) =
        (plane(&BOWL, &[-10.0, 5.0, 19.0, 21.0, 64.0]), BOWL.placed([0.0, 0.0, 0.04], [0.0, 0.0, -1.0]));
    let expected = |&point: &Point| {
        let second = if point[2] < 0.02 { &image } else { &BOWL };
        BOWL.rayleigh(WATER, point) + reflection * second.rayleigh(WATER, point)
    };
    let expected: Vec<_> = points.iter().map(expected).collect();
    assert_same_field(&stack(&[(20.0, dense)]).field(&BOWL, &points), &expected, 1e-6);
}

#[test]
fn pressure_and_velocity_are_continuous_in_a_lossless_waveguide() {
    // The slow layer traps modes, whose poles lie on the real axis.
    let layers = [(10.0, LOSSLESS_BONE), (11.0, Fluid::lossless(1000.0, 900.0)), (15.0, LOSSLESS_BONE)];
    let (guide, step) = (stack(&layers), 1e-4);
    for (i, (depth, behind)) in layers.into_iter().enumerate() {
        let front = if i == 0 { WATER } else { layers[i - 1].1 };
        let side = |sign: f64, fluid: Fluid| {
            let field = guide.field(&BOWL, &plane(&BOWL, &[1.0, 2.0, 3.0].map(|n| depth + sign * n * step)));
            let [a, b, c] = [0, 1, 2].map(|n| &field[n * field.len() / 3..][..field.len() / 3]);
            let pressure = |j: usize| 3.0 * a[j] - 3.0 * b[j] + c[j];
            let velocity = |j: usize| sign * (2.5 * a[j] - 4.0 * b[j] + 1.5 * c[j]) / fluid.density;
            (0..a.len()).map(|j| (pressure(j), velocity(j))).collect::<(Vec<_>, Vec<_>)>()
        };
        let (before, after) = (side(-1.0, front), side(1.0, behind));
        assert_same_field(&before.0, &after.0, 1e-6);
        assert_same_field(&before.1, &after.1, 1e-5);
    }
}

#[test]
fn a_point_has_the_same_pressure_alone_as_in_a_whole_plane() {
    let points: Vec<_> =
        (0..241 * 141).map(|i| beside(&BOWL, (i % 141) as f64 / 2.0 - 35.0, (i / 141) as f64 / 2.0)).collect();
    let field = skull().field(&BOWL, &points);
    for i in [40 * 141 + 3, 66 * 141 + 80, 114 * 141 + 70, 241 * 141 - 1] {
        assert_close(skull().field(&BOWL, &points[i..=i])[0], field[i], 1e-6 * 313.8e3);
    }
}

#[test]
#[should_panic(expected = "beyond the first interface")]
fn a_bowl_may_not_reach_into_the_layers() {
    stack(&[(5.0, CORTICAL)]).field(&BOWL, &[[0.0; 3]]);
}

#[test]
fn a_plane_wave_passes_from_water_into_bone() {
    let pipe = stack(&[(12.0, LOSSLESS_BONE)]);
    let coefficients = pipe.coefficients(500e3, 0.0);
    assert_close(60.0 * coefficients.transmission, 93.05, 0.005);
    assert_close(coefficients.reflection, (5.18 - 1.5) / (5.18 + 1.5), 1e-12);
    // The bone begins four wavelengths from the source, and its own wavelength is 5.6 mm.
    assert_close(pipe.plane_wave(500e3, 13.4 * MM), -Complex64::I * coefficients.transmission, 1e-12);
    assert_close(pipe.plane_wave(500e3, 11.25 * MM), Complex64::I * (1.0 - coefficients.reflection), 1e-12);
}

#[test]
fn a_plate_transmits_as_its_closed_form_says() {
    for (bone, angle) in [LOSSLESS_BONE, CORTICAL].into_iter().flat_map(|bone| [0.0, 0.3, 0.9].map(|a: f64| (bone, a)))
    {
        let k = WATER.wavenumber(500e3).re;
        let normal = (bone.wavenumber(500e3).powi(2) - (k * angle.sin()).powi(2)).sqrt();
        let (ratio, phase) = (normal / bone.density / (k * angle.cos() / WATER.density), normal * 6.5 * MM);
        let transmission = 1.0 / (phase.cos() + Complex64::I / 2.0 * (ratio + 1.0 / ratio) * phase.sin());
        let reflection = Complex64::I / 2.0 * (1.0 / ratio - ratio) * phase.sin() * transmission;
        let plate = stack(&[(30.0, bone), (36.5, WATER)]).coefficients(500e3, angle);
        assert_close(plate.transmission, transmission, 1e-12);
        assert_close(plate.reflection, reflection, 1e-12);
    }
    let critical = stack(&[(30.0, LOSSLESS_BONE), (36.5, WATER)]).coefficients(500e3, (1500.0_f64 / 2800.0).asin());
    assert_close(critical.reflection.norm_sqr() + critical.transmission.norm_sqr(), 1.0, 1e-7);
}
