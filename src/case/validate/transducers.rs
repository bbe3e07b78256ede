//! The checks of arrays, annular arrays and signals.

use std::f64::consts::FRAC_PI_4;

use fem_core::vector::norm;

use super::Checker;
use crate::Result;
use crate::case::{Annular, Array, Drive, Outline, Phasing, Source, SourceKind, Waveform};

const MAX_RINGS: usize = 256;
/// In square wavelengths of the background. The beam in free water takes time in proportion.
const MAX_AREA: f64 = 2e5;

impl Checker<'_> {
    pub(super) fn array(&self, array: &Array, source: &Source) -> Result<()> {
        self.positive("unit", [array.unit])?;
        self.positive("element_diameter", array.element_diameter)?;
        self.positive("element_width", array.element_width)?;
        self.positive("element_height", array.element_height)?;
        self.positive("element_curvature_radius", array.element_curvature_radius)?;
        self.finite("table_focus", array.table_focus.into_iter().flatten())?;
        self.finite("geometric_focus", array.geometric_focus.into_iter().flatten())?;
        self.finite("position", array.position.into_iter().flatten())?;
        let message = "must have a finite length above zero";
        self.require("direction", array.direction.is_none_or(|direction| norm(direction).is_normal()), message)?;
        self.exclusive(("geometric_focus", array.geometric_focus), ("position", array.position))?;
        let movable = array.geometric_focus.is_none() || array.table_focus.is_some();
        self.require("geometric_focus", movable, "needs `table_focus`, the point of the table that goes there")?;
        array.target.map_or(Ok(()), |target| self.inside("target", target))?;
        self.require("phasing", array.phasing.is_none() || array.target.is_some(), "needs a `target`")?;

        let table = &array.elements;
        let placed = array.place().map_err(|message| self.case.fault(&format!("{}.elements", self.table), message))?;
        let areas = placed.elements.iter().map(|element| match element.outline {
            Outline::Round(diameter) => FRAC_PI_4 * diameter * diameter,
            Outline::Rectangle([width, height]) => width * height,
        });
        self.positive("frequency", [source.frequency])?;
        let wavelength = self.case.materials[&self.case.medium.background].sound_speed / source.frequency;
        let area = areas.sum::<f64>() / wavelength.powi(2);
        let message = format!("cover {area:.1e} square wavelengths, and the limit is {MAX_AREA:.0e}: check the units");
        self.require("elements", area <= MAX_AREA, message)?;
        let silent = table.column("amplitude").is_some_and(|all| all.iter().all(|&amplitude| amplitude == 0.0));
        self.require("elements", !silent, table.about(None, "every amplitude is zero"))?;
        if let Some(phases) = &array.phases {
            let message = format!("has {} phases, for {} elements", phases.rows(), table.rows());
            self.require("phases", phases.rows() == table.rows(), phases.about(None, message))?;
            if let Some(row) = phases.out_of_order(table) {
                let message = "the row is out of order, and phases go to the elements row by row: sort the table again";
                self.require("phases", false, phases.about(Some(row), message))?;
            }
            let message = "replaces the correction: leave out one of the two, or set `phasing` to \"geometric\"";
            self.require("phases", array.phasing != Some(Phasing::Corrected), message)?;
        }
        let message = "needs to know where the table's phases focus: give a `target`, with `phasing = \"none\"`";
        self.require("isppa", !(array.is_aimless() && matches!(source.drive, Drive::Isppa(_))), message)
    }

    pub(super) fn signal(&self, signal: &Waveform, source: &Source) -> Result<()> {
        self.exclusive(("signal", Some(signal)), ("cycles", source.cycles))?;
        self.require("phase", source.phase == 0.0, "has no meaning for a `signal`: change its samples instead")?;
        let message = "cannot drive a hologram, whose scan holds one frequency";
        self.require("signal", !matches!(source.kind, SourceKind::Hologram(_)), message)?;
        let (low, high) = (signal.pulse.lowest.min(signal.centre_frequency() / 2.0), signal.cutoff());
        let band = format!("is outside the signal's band, {low:.3e} to {high:.3e} Hz");
        let message = format!("{band}: leave it out, or check the unit of the signal's times");
        self.require("frequency", (low..=high).contains(&source.frequency), message)
    }

    pub(super) fn annular(&self, annular: &Annular) -> Result<()> {
        let Annular { rings, amplitudes, phases, curvature_radius: radius, .. } = annular;
        let message = format!("must list 1 to {MAX_RINGS} rings, not {}", rings.len());
        self.require("rings", (1..=MAX_RINGS).contains(&rings.len()), message)?;
        self.not_negative("rings", rings.as_flattened().iter().copied())?;
        let ordered = rings.as_flattened().is_sorted() && rings.iter().all(|[inner, outer]| inner < outer);
        self.require("rings", ordered, "must be [inner, outer] diameters, from the middle out and with no overlap")?;
        self.aperture(annular.position, annular.direction, annular.aperture())?;
        self.positive("curvature_radius", [*radius])?;
        let (widest, hole) = (rings[rings.len() - 1][1], annular.hole_diameter);
        self.require("diameter", widest <= annular.aperture(), format!("is less than the last ring's, {widest:?} m"))?;
        self.within("hole_diameter", hole, 0.0..=rings[0][0])?;
        let message = format!("{radius:?} m is less than half the diameter, {:?} m", annular.aperture());
        self.require("curvature_radius", annular.aperture() <= 2.0 * radius, message)?;
        for (key, values) in [("amplitudes", amplitudes), ("phases", phases)] {
            let count = values.as_ref().map_or(rings.len(), Vec::len);
            self.require(key, count == rings.len(), format!("has {count} values, for {} rings", rings.len()))?;
        }
        self.not_negative("amplitudes", amplitudes.iter().flatten().copied())?;
        let sounds = amplitudes.as_ref().is_none_or(|all| all.iter().any(|&amplitude| amplitude > 0.0));
        self.require("amplitudes", sounds, "are all zero")?;
        self.finite("phases", phases.iter().flatten().copied())?;
        self.exclusive(("phases", phases.as_ref()), ("focal_depth", annular.focal_depth))?;
        self.positive("focal_depth", annular.focal_depth)?;
        self.not_negative("exit_plane", annular.exit_plane)
    }
}
