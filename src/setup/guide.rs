//! The waves that run along flat layers. Near its cut-off such a wave is far longer than a free one.

use std::f64::consts::{PI, TAU};

use num_complex::Complex64;

use super::paint::VOID;
use crate::case::Material;

/// The nepers that a wave must lose on its way to a sponge for its echo not to matter.
const FAINT: f64 = 2.5;

/// Flat layers, in order.
pub struct Guide<'a> {
    /// Each one's material and thickness, which is infinite at an open end.
    pub layers: Vec<(&'a Material, f64)>,
    /// How each end reflects: 1 if it is rigid, -1 if it is soft, and 0 if it is open.
    pub ends: [f64; 2],
}

fn wavenumber(material: &Material, frequency: f64) -> Complex64 {
    Complex64::new(TAU * frequency / material.sound_speed, -material.attenuation_at(frequency))
}

/// The reflection, at right angles, that the last of some layers sees from those before it and from their `end`.
fn reflection<'a>(
    layers: impl Iterator<Item = &'a (&'a Material, f64)> + Clone,
    end: f64,
    frequency: f64,
) -> Complex64 {
    layers.clone().zip(layers.skip(1)).fold(end.into(), |beyond: Complex64, (&(far, thickness), &(near, _))| {
        let there_and_back = -2.0 * Complex64::I * wavenumber(far, frequency);
        let echo = if thickness.is_finite() { beyond * (there_and_back * thickness).exp() } else { Complex64::ZERO };
        let [far, near] = [far, near].map(|material| material.density * material.sound_speed);
        let face = (far - near) / (far + near);
        (face + echo) / (1.0 + face * echo)
    })
}

impl Guide<'_> {
    /// Whether it has two walls. A layer of air is as good as a soft one.
    pub fn is_closed(&self) -> bool {
        let walls = self.ends.iter().filter(|&&end| end != 0.0).count();
        walls + self.layers.iter().filter(|layer| layer.0.density < VOID).count() >= 2
    }

    /// The wavenumbers of the standing waves across one layer between two walls, up to the first that is cut off.
    /// For any other layers there is only zero.
    pub fn standing_waves(&self, frequency: f64) -> Vec<f64> {
        const MOST: f64 = 1e4;
        let [(material, thickness @ ..f64::INFINITY)] = self.layers[..] else { return vec![0.0] };
        // Each soft wall adds a quarter of a wave.
        let fewest = (2.0 - self.ends[0] - self.ends[1]) / 4.0;
        let most = (wavenumber(material, frequency).re * thickness / PI).ceil().min(MOST) as u32;
        (0..=most).map(|halves| PI * (fewest + f64::from(halves)) / thickness).collect()
    }

    /// The longest wavelength along the layers, each counting for less the more it dies away over `distance`. Of the
    /// waves' wavenumber, `sideways` is used up between walls on the third axis.
    pub fn longest_wave(&self, frequency: f64, distance: f64, sideways: f64) -> f64 {
        let in_layer = |(index, &(material, thickness)): (usize, &(&Material, f64))| {
            let free = (wavenumber(material, frequency).powi(2) - sideways * sideways).sqrt();
            let counted = |along: Complex64| TAU / along.norm() * (1.0 - along.im.abs() * distance / FAINT);
            if thickness.is_infinite() {
                return counted(free);
            }
            let below = reflection(self.layers[..=index].iter(), self.ends[0], frequency);
            let above = reflection(self.layers[index..].iter().rev(), self.ends[1], frequency);
            // A mode is itself again after a round trip across the layer. The longest are those nearest to cut-off.
            let across = |turns: f64| (TAU * turns - Complex64::I * (below * above).ln()) / (2.0 * thickness);
            // Between two soft faces there is no plane wave.
            let (fewest, most) = (f64::from(below.re.max(above.re) < 0.0), (2.0 * free.re * thickness / TAU).round());
            let modes = (-8..=1).map(|turns| across((most + f64::from(turns)).max(fewest)));
            modes.map(|across| counted((free * free - across * across).sqrt())).fold(0.0, f64::max)
        };
        self.layers.iter().enumerate().map(in_layer).fold(0.0, f64::max)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mode_near_its_cut_off_is_long_unless_it_leaks_away() {
        let (water, steel) = (Material::new(1500.0, 1000.0), Material::new(5900.0, 7800.0));
        // Half a wave across 7 mm of steel, at 500 kHz.
        let exact = 11.8e-3 / (1.0 - (5.9f64 / 7.0).powi(2)).sqrt();
        let walled = Guide { layers: vec![(&steel, 7e-3)], ends: [-1.0; 2] };
        assert!((walled.longest_wave(5e5, 1.0, 0.0) / exact - 1.0).abs() < 1e-9);
        let layers = vec![(&water, f64::INFINITY), (&steel, 7e-3), (&water, f64::INFINITY)];
        let plate = Guide { layers, ends: [0.0; 2] };
        assert!((plate.longest_wave(5e5, 0.0, 0.0) / exact - 1.0).abs() < 0.01);
        assert!((plate.longest_wave(5e5, 1.0, 0.0) / 3e-3 - 1.0).abs() < 1e-9);
    }

    #[test]
    fn a_duct_has_modes_that_stand_across_both_of_its_axes() {
        let water = Material::new(1500.0, 1000.0);
        let [x, y] = [(2.2e-3, 1.0), (3.3e-3, -1.0)]
            .map(|(width, end)| Guide { layers: vec![(&water, width)], ends: [1.0, end] });
        let exact = 3e-3 / (1.0 - (1.5f64 / 2.2).powi(2) - (2.25f64 / 3.3).powi(2)).sqrt();
        for (a, b) in [(&x, &y), (&y, &x)] {
            let waves = a.standing_waves(5e5).into_iter().map(|sideways| b.longest_wave(5e5, 0.0, sideways));
            assert!((waves.fold(0.0, f64::max) / exact - 1.0).abs() < 1e-9);
        }
    }
}
