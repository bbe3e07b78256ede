//! The names, units and round numbers on axes.

pub const AXES: [&str; 3] = ["x", "y", "z"];

/// The unit that suits a pressure, and the pressure in it.
pub fn in_unit(pascals: f64) -> (&'static str, f64) {
    match pascals {
        1e6.. => ("MPa", pascals / 1e6),
        1e3.. => ("kPa", pascals / 1e3),
        _ => ("Pa", pascals),
    }
}

/// Round values from `low` to `high` and their labels, with at most `intervals` between them if that leaves two.
pub fn ticks(low: f64, high: f64, intervals: i32) -> Vec<(f64, String)> {
    if high - low <= 1e-9 * high.abs() {
        return vec![(low, number(low, 3))];
    }
    let least = (high - low) / intervals.max(3) as f64;
    let decade = 10_f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0].into_iter().map(|n| n * decade).find(|&step| step >= least).unwrap_or(10.0 * decade);
    let multiples = (low / step - 1e-6).ceil() as i64..=(high / step + 1e-6).floor() as i64;
    multiples.map(|n| n as f64 * step).map(|value| (value, number(value, 1 - decade.log10() as i32))).collect()
}

/// `value` with at most this many decimals, and a true minus sign.
pub fn number(value: f64, decimals: i32) -> String {
    let scale = 10_f64.powi(decimals.max(0));
    // Adding zero drops the sign of a negative zero.
    ((value * scale).round() / scale + 0.0).to_string().replace('-', "\u{2212}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_round_and_in_a_fitting_unit() {
        let labels = |low, high| ticks(low, high, 4).into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ");
        assert_eq!(labels(-35.0, 35.0), "−20 0 20");
        assert_eq!(labels(0.0, 0.3), "0 0.1 0.2 0.3");
        assert_eq!(labels(0.5, 0.5), "0.5");
        assert_eq!([999.0, 607e3, 11e6].map(in_unit), [("Pa", 999.0), ("kPa", 607.0), ("MPa", 11.0)]);
    }
}
