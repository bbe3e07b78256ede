//! Trains of bursts, doses and lesions.

use super::*;

/// CEM43 for rises above 37 Celsius at evenly spaced times.
fn dose(history: &[f64], duration: f64) -> f64 {
    let rate = |rise: f64| if rise >= 6.0 { 0.5f64 } else { 0.25 }.powf(6.0 - rise);
    let steps = history.windows(2).map(|ends| rate(ends[0].midpoint(ends[1])));
    steps.sum::<f64>() * duration / 60.0 / (history.len() - 1) as f64
}

#[test]
fn repeated_bursts_are_resolved_and_the_dose_grows_while_tissue_cools() {
    let (heating, power) = (Heating::new(0.5, 1.5).repeats(5).duty_cycle(0.25), 6e8);
    let history = |x, count| history(&heating, count, |time| GEL.gaussian(power, SPOT, x, time));
    for heated in Heated::by(&block(GEL, AROUND, heating.clone()), spot(power)) {
        heated.expect_rises("five bursts", &Vec::from_iter(star().into_iter().step_by(3)), |x| {
            extremes(&history(x, 100))
        });
        // The error in temperature that would explain that in a dose, as a share of the highest rise.
        let peak = extremes(&history([0.0; 3], 100))[0];
        let gap = |found: f64, x| {
            let rises = history(x, 2000);
            (found / dose(&rises, 10.0)).log(if extremes(&rises)[0] < 6.0 { 4.0 } else { 2.0 }) / peak
        };
        heated.expect("largest dose", gap(heated.0.overall.cem43, [0.0; 3]), PROMISE);
        let points = [0.2, 0.4, 0.6, 0.9].map(|x| mm([x, 0.0, 0.0]));
        let gaps = heated.1.at(&points).cem43.into_iter().zip(points).map(|(found, x)| gap(found, x));
        heated.expect("doses", largest(gaps), PROMISE);
    }
}

#[test]
fn a_long_train_is_leapt_over_and_keeps_its_temperatures_and_doses() {
    // In samples of 20 ms.
    let ([on, period, repeats], power) = ([10, 50, 80], 2.5e8);
    let history = |x| {
        let unbroken = Vec::from_iter((0..=period * repeats).map(|i| GEL.gaussian(power, SPOT, x, 0.02 * i as f64)));
        let burst = |i: usize| unbroken[i] - unbroken[i.saturating_sub(on)];
        Vec::from_iter((0..unbroken.len()).map(|i| (i % period..=i).step_by(period).map(burst).sum::<f64>()))
    };
    let points = [0.0, 0.3, 0.6, 1.0, 2.0].map(|x| mm([x, 0.0, 0.0]));
    let peak = extremes(&history(points[0]))[0];
    for heated in Heated::by(&block(GEL, AROUND, Heating::new(0.2, 0.8).repeats(repeats)), spot(power)) {
        heated.expect_rises("80 bursts", &points, |x| extremes(&history(x)));
        let gaps = heated.1.at(&points).cem43.into_iter().zip(points.map(history)).map(|(found, rises)| {
            (found / dose(&rises, 80.0)).log(if extremes(&rises)[0] < 6.0 { 4.0 } else { 2.0 }) / peak
        });
        heated.expect("doses", largest(gaps), PROMISE);
        // A burst that is followed takes over ten steps.
        assert!(heated.0.steps < 4 * repeats, "{} steps", heated.0.steps);
    }
}

#[test]
fn the_lesion_of_a_round_spot_is_a_ball() {
    let (heating, power, width) = (Heating::new(4.0, 6.0), 6e7, 0.8 * MM);
    let dose_at = |r: f64| dose(&history(&heating, 500, |t| GEL.gaussian(power, [width; 3], [r, 0.0, 0.0], t)), 10.0);
    let radius =
        (1..20).fold(0.0, |r, i| Some(r + 4.0 * MM / f64::from(1 << i)).filter(|&r| dose_at(r) > 240.0).unwrap_or(r));
    let case = block(GEL, [[-3.4; 3], [3.7; 3]], heating.clone());
    // The slab differs from the rest only in its name.
    let case = case.material("half", gel(GEL, 1.0)).region(Region::slab("half", Axis::X, 0.0, 1.0));
    for heated in Heated::by(&case, |x| power * (-dot(x, x) / (2.0 * width * width)).exp()) {
        let ball = |volume: f64| (0.75 * volume / std::f64::consts::PI).cbrt() / radius - 1.0;
        heated.expect("radius", ball(heated.0.overall.lesion_volume), PROMISE);
        heated.expect("radius of one half", ball(2.0 * heated.0.tissue("half").unwrap().lesion_volume), PROMISE);
    }
}

#[test]
fn the_run_stops_when_tissue_boils() {
    for (power, on) in [(3e8, 10.0), (1e13, 10.0)] {
        for heated in Heated::by(&block(GEL, AROUND, Heating::new(on, 5.0).repeats(3)), spot(power)) {
            let time = heated.0.boiled_at.unwrap();
            heated.expect(
                &format!("the rise by {time:.3e} s"),
                GEL.gaussian(power, SPOT, [0.0; 3], time) / 63.0 - 1.0,
                PROMISE,
            );
            assert!((heated.0.overall.max_temperature - 100.0).abs() < 0.1 && heated.0.duration == time);
        }
    }
}

#[test]
fn blood_stops_flowing_in_a_lesion() {
    // Blood would hold the rise under 15 K.
    let (tissue, power) = (Bioheat { perfusion: 0.05, ..GEL }, 0.75 * GEL.capacity);
    let dose_by = |end: f64| dose(&history(&Heating::new(end, 0.0), 200, |t| tissue.block(0.0, power, t)), end);
    let stop =
        (1..16).fold(0.0, |t, i| Some(t + 200.0 / f64::from(1 << i)).filter(|&t| dose_by(t) < 240.0).unwrap_or(t));
    for heated in Heated::by(&closed_tube(tissue, Heating::new(stop + 30.0, 50.0)), |_| power) {
        heated.expect_rises("a block", &[mm([0.5; 3])], |_| [tissue.block(0.0, power, stop) + 0.75 * 30.0; 2]);
        heated.expect("lesion", heated.0.overall.lesion_volume / 6e-9 - 1.0, 1e-9);
    }
}

#[test]
fn rounding_does_not_build_up_over_many_bursts() {
    let (tissue, heating) = (Bioheat { perfusion: 0.01, ..GEL }, Heating::new(0.02, 0.08).repeats(999));
    for heated in Heated::by(&closed_tube(tissue, heating), |_| 1e3) {
        let exact = tissue.block(0.0, 200.0, 99.9);
        heated.expect_rises(&format!("{exact:.1e} K"), &[mm([0.5; 3])], |_| [exact; 2]);
        heated.expect("dose", heated.0.overall.cem43 / (99.9 / 60.0 / 4f64.powi(6)) - 1.0, PROMISE);
    }
}

#[test]
fn the_edge_of_a_lesion_moves_through_perfused_tissue_as_in_fine_differences() {
    let (tissue, time, length) = (Bioheat { perfusion: 0.05, ..GEL }, 130.0, 60.0 * MM);
    let power = move |x: Point| 3e6 * (-((x[2] - length / 2.0) / (8.0 * MM)).powi(2)).exp();
    let (spacing, step) = (0.05 * MM, 0.005);
    let points: Vec<Point> = (0..=1200).map(|i| [0.0, 0.0, f64::from(i) * spacing]).collect();
    let (mut rises, mut doses) = (vec![0.0f64; points.len()], vec![0.0; points.len()]);
    for _ in 0..(time / step) as usize {
        let old = rises.clone();
        for i in 1..points.len() - 1 {
            let flow = tissue.conductivity * (old[i - 1] - 2.0 * old[i] + old[i + 1]) / (spacing * spacing);
            let cooling = if doses[i] < 240.0 { tissue.perfusion * old[i] } else { 0.0 };
            rises[i] += step * ((flow + power(points[i])) / tissue.capacity - cooling);
            doses[i] += step / 60.0 * ((old[i] - 6.0) * if old[i] < 6.0 { 2.0 } else { 1.0 }).exp2();
        }
    }
    assert!(doses[600] > 240.0 && doses[300] < 240.0 && rises[600] < 60.0, "{} K", rises[600]);
    let case = tube(length).material("water", gel(tissue, 1.0)).source(inlet()).heating(Heating::new(time, 0.0));
    for heated in Heated::by(&case, power) {
        heated.expect_rises("front", &points, |point| [rises[(point[2] / spacing).round() as usize]; 2]);
    }
}
