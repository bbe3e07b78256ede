//! A plane of the field, and its values between the points.

use std::array::from_fn;

use super::{AXES, number};

/// The field on a regular grid in a plane through the focus.
#[derive(Clone, Debug)]
pub struct Slice {
    /// The axis drawn to the right and the axis drawn upwards; 0 is x.
    pub axes: [usize; 2],
    /// The first point, in metres.
    pub min: [f64; 2],
    /// The last point, in metres.
    pub max: [f64; 2],
    /// The number of points along each axis.
    pub shape: [usize; 2],
    /// In Pa, with the first axis fastest.
    pub amplitude: Vec<f32>,
    /// The material at each point, or `None` outside the domain.
    pub material: Vec<Option<u16>>,
    /// One over density times speed at each point, which shows the anatomy.
    pub admittance: Vec<f32>,
    /// Where to put the marker, in metres.
    pub focus: [f64; 2],
}

impl Slice {
    pub(super) fn check(&self) -> Result<(), String> {
        let (shape, lengths) = (self.shape, [self.amplitude.len(), self.material.len()]);
        if shape.contains(&0) || lengths != [shape[0] * shape[1]; 2] {
            return Err(format!(
                "a slice of shape {shape:?} has {} amplitudes and {} materials",
                lengths[0], lengths[1]
            ));
        }
        if self.axes[0] == self.axes[1] || self.axes.iter().any(|&axis| axis > 2) {
            return Err(format!("the axes {:?} span no plane", self.axes));
        }
        if !(0..2).all(|d| (0.0..f64::INFINITY).contains(&self.extent(d))) {
            return Err(format!("a slice cannot reach from {:?} to {:?}", self.min, self.max));
        }
        Ok(())
    }

    /// Its size along one of its axes.
    pub fn extent(&self, d: usize) -> f64 {
        self.max[d] - self.min[d]
    }

    /// The name of the plane: by its place, if the focus in one of `all` slices tells it.
    pub fn plane(&self, all: &[Slice]) -> String {
        let normal = 3 - self.axes[0] - self.axes[1];
        match all.iter().flat_map(|slice| slice.axes.into_iter().zip(slice.focus)).find(|&(axis, _)| axis == normal) {
            Some((_, place)) => format!("{} = {} mm", AXES[normal], number(place * 1e3, 2)),
            None => format!("{}{} plane", AXES[self.axes[0]], AXES[self.axes[1]]),
        }
    }

    /// How far along each axis the focus lies, if it is in the slice.
    pub(super) fn focus_fractions(&self) -> Option<[f64; 2]> {
        let inside = (0..2).all(|d| (self.min[d] - 1e-9..=self.max[d] + 1e-9).contains(&self.focus[d]));
        inside.then(|| from_fn(|d| ((self.focus[d] - self.min[d]) / self.extent(d).max(1e-9)).clamp(0.0, 1.0)))
    }

    /// The amplitude at point `i`, or zero if it is outside the domain or not finite.
    pub(super) fn shown(&self, i: usize) -> f64 {
        if self.material[i].is_some() && self.amplitude[i].is_finite() { self.amplitude[i].into() } else { 0.0 }
    }

    /// The material and the amplitude at these fractions of the way along the axes.
    pub(super) fn sample(&self, fractions: [f64; 2]) -> Option<(u16, f64)> {
        let [columns, rows] = from_fn(|d| {
            let place = fractions[d] * (self.shape[d] - 1) as f64;
            let (low, beyond) = (place as usize, place - (place as usize) as f64);
            [(low, 1.0 - beyond), ((low + 1).min(self.shape[d] - 1), beyond)]
        });
        let corners: [_; 4] = from_fn(|c| {
            let ((i, u), (j, v)) = (columns[c % 2], rows[c / 2]);
            (j * self.shape[0] + i, u * v)
        });
        // The material with the most weight wins, which rounds off the steps of a slanted border.
        let materials = corners.map(|(i, _)| self.material[i]);
        let share = |material| (0..4).filter(|&c| materials[c] == material).map(|c| corners[c].1).sum::<f64>();
        let material = materials.into_iter().reduce(|a, b| if a != b && share(b) > share(a) { b } else { a })??;
        let sum: f64 = corners.iter().map(|&(i, weight)| weight * self.shown(i)).sum();
        Some((material, sum / (1.0 - share(None))))
    }
}
