//! The modes of a box that is a duct, with walls on four sides.
//!
//! Near its cut-off a mode is strong, slow and far longer than a free wave, and no wall lets it leak away. Whether the
//! sources excite one shows only in a run, which is then slow to settle.

use std::array::from_fn;

use super::Boxed;
use crate::Result;
use crate::case::{Boundary, Source};
use crate::setup::sponge::THINNEST;
use crate::setup::{Needs, material_of};

/// The longest mode that a sponge is made for, in free wavelengths. Its frequency is 0.125% from its cut-off.
const LONGEST: f64 = 20.0;

impl Boxed<'_> {
    /// If a side is an open end of a duct: the length of the longest mode that a source may send there, and that over
    /// the source's own wavelength.
    fn mode(&self, side: usize, source: &Source) -> Option<[f64; 2]> {
        let (axis, site) = (side / 2, self.site(source));
        let is_duct = (0..6).all(|other| other / 2 == axis || self.conditions[other] != Boundary::Absorbing);
        if !is_duct || !source.is_continuous() || self.sponge(side) == 0.0 {
            return None;
        }
        let end = from_fn(|d| if d == axis { self.hull[side % 2][d] } else { site.centre[d] });
        let [a, b] = [1, 2].map(|turn| self.guide((axis + turn) % 3, end));
        let [walls, layers] = if a.layers.len() == 1 { [a, b] } else { [b, a] };
        let modes = walls.standing_waves(source.frequency).into_iter();
        let length = modes.map(|sideways| layers.longest_wave(source.frequency, 0.0, sideways)).fold(0.0, f64::max);
        Some([length, length * source.frequency / material_of(self.case, self.material_at(end)).sound_speed])
    }

    /// Tells the `needs` of the longest mode, if any is longer than a free wave. If the case is known to be `trapped`,
    /// the sponges are made for it.
    pub fn with_modes(mut self, needs: &mut Needs, trapped: bool) -> Result<Self> {
        for (index, source) in self.case.sources.iter().enumerate() {
            for side in 0..6 {
                let Some([length, stretch]) = self.mode(side, source).filter(|mode| mode[1] > 1.01) else { continue };
                needs.add_mode(stretch, trapped);
                if !trapped {
                    continue;
                } else if stretch > LONGEST {
                    let cause = format!(
                        "is within {:.3}% of the cut-off of a wave between the walls, where a field without loss grows without bound: change it or the duct's width, add loss, or give `solver.end_time`",
                        50.0 / LONGEST.powi(2)
                    );
                    return Err(self.case.fault(&format!("sources.{index}.frequency"), cause));
                }
                // A sponge damps the mode `stretch` times more than a free wave, so only its start counts.
                self.thinnest[side] = self.thinnest[side].max(THINNEST * length * stretch.powf(0.2));
            }
        }
        Ok(self)
    }
}
