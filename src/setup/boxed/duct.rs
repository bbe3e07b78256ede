//! The modes of a box between walls: a duct, or the gap between two.
//!
//! Near its cut-off a mode is strong, slow and far longer than a free wave, and no wall lets it leak away. Whether the
//! sources excite one shows only in a run, which is then slow to settle.

use std::array::from_fn;

use super::Boxed;
use crate::Result;
use crate::case::Source;
use crate::setup::sponge::{LONGEST_MODE, for_mode};
use crate::setup::{Needs, material_of};

impl Boxed<'_> {
    /// If a side is open between walls: a source's wavelength there, and the longest mode that it may send there, in
    /// those wavelengths. A burst's band may hold any cut-off.
    fn mode(&self, side: usize, source: &Source) -> Option<[f64; 2]> {
        let (axis, site) = (side / 2, self.site(source));
        let end = from_fn(|d| if d == axis { self.hull[side % 2][d] } else { site.centre[d] });
        let [a, b] = [1, 2].map(|turn| self.guide((axis + turn) % 3, end));
        if !(a.is_closed() || b.is_closed()) || self.sponge(side) == 0.0 {
            return None;
        }
        let [walls, layers] = if a.layers.len() == 1 { [a, b] } else { [b, a] };
        let modes = walls.standing_waves(source.frequency).into_iter();
        let length = modes.map(|sideways| layers.longest_wave(source.frequency, 0.0, sideways)).fold(0.0, f64::max);
        let wavelength = material_of(self.case, self.material_at(end)).sound_speed / source.frequency;
        Some([wavelength, if source.is_continuous() { length / wavelength } else { f64::INFINITY }])
    }

    /// Tells the `needs` of the longest mode, if any is longer than a free wave. The sponges are made for those up to
    /// the length that is `trapped`.
    pub fn with_modes(mut self, needs: &mut Needs, trapped: Option<f64>) -> Result<Self> {
        let must_settle = self.case.solver.end_time.is_none() && self.case.solver.steps.is_none();
        for (index, source) in self.case.sources.iter().enumerate() {
            for side in 0..6 {
                let Some([wavelength, stretch]) = self.mode(side, source).filter(|mode| mode[1] > 1.01) else {
                    continue;
                };
                needs.longest_mode = Some(stretch.max(needs.longest_mode.unwrap_or(0.0)));
                let Some(trapped) = trapped else { continue };
                if stretch > LONGEST_MODE && source.is_continuous() && must_settle {
                    let cause = format!(
                        "is within {:.3}% of the cut-off of a wave between the walls, where a field without loss grows without bound: change it or the distance between the walls, add loss, or give `solver.end_time`",
                        50.0 / LONGEST_MODE.powi(2)
                    );
                    return Err(self.case.fault(&format!("sources.{index}.frequency"), cause));
                }
                self.thinnest[side] = self.thinnest[side].max(wavelength * for_mode(trapped));
            }
        }
        Ok(self)
    }
}
