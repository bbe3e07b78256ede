//! Every check of a case that needs no mesh.

mod heating;
mod regions;
mod transducers;

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use fem_core::Point;
use fem_core::vector::norm;

use super::{
    Attenuation, BOX_FACES, Boundary, Case, Ct, Domain, Drive, Equation, Extent, Grid, Material, Region, Scan,
    Snapshots, Source, SourceKind, suggest,
};
use crate::Result;

/// The most materials, regions, sources, grids or probes in a case.
const MAX_ENTRIES: usize = 10_000;
const MAX_GRID_POINTS: f64 = (1u64 << 31) as f64;

impl Case {
    /// Checks all that can be checked without the mesh, and reports the first fault.
    pub fn validate(&self) -> Result<()> {
        let at = |table: String| Checker { case: self, table };
        for (key, count) in [
            ("materials", self.materials.len()),
            ("medium.regions", self.medium.regions.len()),
            ("sources", self.sources.len()),
            ("outputs.grids", self.outputs.grids.len()),
            ("outputs.probes", self.outputs.probes.len()),
        ] {
            if count > MAX_ENTRIES {
                return Err(self.fault(key, format!("has {count} entries, and the limit is {MAX_ENTRIES}")));
            }
        }
        at("domain".into()).domain()?;
        at("solver".into()).solver()?;
        for (name, material) in &self.materials {
            at(format!("materials.{name}")).material(material)?;
        }
        at("medium".into()).material_name("background", &self.medium.background)?;
        for (index, region) in self.medium.regions.iter().enumerate() {
            at(format!("medium.regions.{index}")).region(region)?;
        }
        if self.sources.is_empty() {
            return Err(self.fault("sources", "a case needs at least one source"));
        }
        for (index, source) in self.sources.iter().enumerate() {
            at(format!("sources.{index}")).source(source)?;
        }
        for name in self.boundaries.keys() {
            at("boundaries".into()).boundary_name(name, name)?;
        }
        if let Some(heating) = &self.heating {
            at("heating".into()).heating(heating)?;
            for (name, material) in &self.materials {
                at(format!("materials.{name}")).heated_material(material)?;
            }
            for (index, source) in self.sources.iter().enumerate() {
                at(format!("sources.{index}")).heating_source(source)?;
            }
        }
        at("outputs".into()).harmonics()?;
        at("outputs".into())
            .each("duty_cycle", [self.outputs.duty_cycle], "above 0 and at most 1", |x| x > 0.0 && x <= 1.0)?;
        // Some file systems ignore letter case, and there one grid's file would replace another's.
        let mut names = HashSet::new();
        for (index, grid) in self.outputs.grids.iter().enumerate() {
            at(format!("outputs.grids.{index}")).grid(grid, names.insert(grid.name.to_lowercase()))?;
        }
        let mut columns = HashSet::from(["time"]);
        for (index, probe) in self.outputs.probes.iter().enumerate() {
            let (check, name) = (at(format!("outputs.probes.{index}")), &probe.name);
            check.require("name", is_printable(name), format!("{name:?} cannot head a column"))?;
            check.require("name", columns.insert(name), format!("probes.csv already has a column named {name:?}"))?;
            check.inside("position", probe.position)?;
        }
        Ok(())
    }

    /// Warnings of materials that no substance is like, beside others whose densities are in SI, and of those that
    /// may have been meant for a CT's tissue.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = String> {
        let has_liquid = self.materials.values().any(|material| material.density >= 300.0);
        // Hydrogen is the fastest gas, at about 1300 m/s, and no density in g/cm^3 passes 25.
        let odd = self.materials.iter().filter(move |(_, m)| has_liquid && m.density < 25.0 && m.sound_speed > 1400.0);
        let odd = odd.map(|(name, Material { density, .. })| {
            format!("materials.{name}: {density} kg/m^3 is as light as a gas, but no gas is so fast: is it in g/cm^3?")
        });
        let tissues = [Ct::AIR, Ct::SOFT_TISSUE, Ct::SKULL];
        let has_ct = self.medium.regions.iter().any(|region| matches!(region.extent, Extent::Scan(Scan::Ct(_))));
        let idle =
            self.materials.keys().filter(move |name| has_ct && !tissues.contains(&name.as_str()) && !self.places(name));
        odd.chain(idle.map(move |name| {
            format!("materials.{name}: lies nowhere: a CT's tissues are called {}", tissues.join(", "))
        }))
    }

    /// Whether the medium names a material.
    fn places(&self, material: &str) -> bool {
        let names = |region: &Region| match &region.extent {
            Extent::Scan(Scan::Labels(labels)) => labels.materials.values().any(|name| name == material),
            _ => region.material.as_deref() == Some(material),
        };
        self.medium.background == material || self.medium.regions.iter().any(names)
    }
}

/// Checks the keys of one table of a case.
struct Checker<'a> {
    case: &'a Case,
    table: String,
}

/// The rules of each table.
impl Checker<'_> {
    fn domain(&self) -> Result<()> {
        match self.case.domain {
            Domain::Box { min, max } => {
                self.finite("min", min)?;
                self.finite("max", max)?;
                let ordered = (0..3).all(|d| min[d] < max[d]);
                self.require("max", ordered, format!("{max:?} m must exceed `min`, {min:?} m, on every axis"))
            }
            Domain::File { unit, .. } => self.positive("unit", [unit]),
            Domain::Mesh(_) => Ok(()),
            Domain::Bowl(bowl) => {
                bowl.fault().map_or(Ok(()), |(key, cause)| self.require(&format!("bowl.{key}"), false, cause))
            }
        }
    }

    fn material(&self, material: &Material) -> Result<()> {
        self.positive("sound_speed", [material.sound_speed])?;
        self.positive("density", [material.density])?;
        // Any further, and products of them leave the range of single precision.
        for (key, value) in [("sound_speed", material.sound_speed), ("density", material.density)] {
            self.each(key, [value], "from 1e-6 to 1e12", |x| (1e-6..=1e12).contains(&x))?;
        }
        self.not_negative("diffusivity", material.diffusivity)?;
        self.not_negative("beta", material.beta)?;
        self.not_negative("b_over_a", material.b_over_a)?;
        self.positive("conductivity", material.conductivity)?;
        self.positive("specific_heat", material.specific_heat)?;
        self.not_negative("perfusion", material.perfusion.map(|flow| flow.per_volume(material.density)))?;
        self.within("absorbed_fraction", material.absorbed_fraction, 0.0..=1.0)?;
        self.exclusive(("attenuation", material.attenuation), ("diffusivity", material.diffusivity))?;
        self.exclusive(("beta", material.beta), ("b_over_a", material.b_over_a))?;
        if let Some(Attenuation { value, at, power }) = material.attenuation {
            self.not_negative("attenuation.value", [value])?;
            self.power_law("attenuation", at, power)?;
        }
        if let Some((other, _)) = self.case.materials.iter().find(|(_, other)| other.states_nonlinearity()) {
            let message =
                format!("is missing: `{other}` has `beta` or `b_over_a`, so all materials need one (0 will do)");
            self.require("beta", material.nonlinearity().is_some(), message)?;
        }
        Ok(())
    }

    fn power_law(&self, key: &str, at: f64, power: f64) -> Result<()> {
        self.positive(&format!("{key}.at"), [at])?;
        self.within(&format!("{key}.power"), [power], 0.0..=2.0)
    }

    fn source(&self, source: &Source) -> Result<()> {
        match source.kind {
            SourceKind::Piston { position, direction, diameter } => self.aperture(position, direction, diameter)?,
            SourceKind::Bowl { position, direction, diameter, curvature_radius: radius, hole_diameter: hole } => {
                self.aperture(position, direction, diameter)?;
                self.positive("curvature_radius", [radius])?;
                self.not_negative("hole_diameter", [hole])?;
                let message = format!("{diameter:?} m is more than twice the `curvature_radius`, {radius:?} m");
                self.require("diameter", diameter <= 2.0 * radius, message)?;
                let message = format!("{hole:?} m must be less than the `diameter`, {diameter:?} m");
                self.require("hole_diameter", hole < diameter, message)?;
            }
            SourceKind::Annular(ref annular) => self.annular(annular)?,
            SourceKind::Array(ref array) => self.array(array, source)?,
            SourceKind::Hologram(ref scan) => self.aperture(scan.position, scan.direction, 1.0)?,
            SourceKind::Boundary { ref boundary } => {
                self.boundary_name("boundary", boundary)?;
                let open = matches!(self.case.boundaries.get(boundary), None | Some(Boundary::Absorbing));
                let message = format!("`{boundary}` is rigid or soft in [boundaries], so it cannot be a source too");
                self.require("boundary", open, message)?;
            }
        }
        self.positive("frequency", [source.frequency])?;
        match source.drive {
            Drive::Pressure(pressure) => self.positive("pressure", [pressure])?,
            Drive::Velocity(velocity) => self.positive("velocity", [velocity])?,
            Drive::Power(power) => self.positive("power", [power])?,
            Drive::Isppa(isppa) => self.positive("isppa", [isppa])?,
        }
        self.finite("phase", [source.phase])?;
        self.within("cycles", source.cycles, 1.0..=1e6)?;
        source.signal.as_ref().map_or(Ok(()), |signal| self.signal(signal, source))
    }

    fn aperture(&self, position: Point, direction: Point, diameter: f64) -> Result<()> {
        self.finite("position", position)?;
        let message = format!("must have a finite length above zero, not {direction:?}");
        self.require("direction", norm(direction).is_normal(), message)?;
        self.positive("diameter", [diameter])
    }

    fn solver(&self) -> Result<()> {
        let solver = &self.case.solver;
        self.within("degree", solver.degree, 1..=8)?;
        self.within("nodes_per_wavelength", solver.nodes_per_wavelength, 3.0..=1000.0)?;
        self.positive("time_step", solver.time_step)?;
        self.positive("end_time", solver.end_time)?;
        self.positive("checkpoint_every", solver.checkpoint_every)?;
        self.within("steps", solver.steps, 1..=1_000_000_000)?;
        self.exclusive(("end_time", solver.end_time), ("steps", solver.steps))?;
        // If one material states it, the others are told what they lack.
        let materials = || self.case.materials.values();
        let nonlinear = materials().any(Material::states_nonlinearity) || materials().all(|m| m.tissue.is_some());
        let message = "\"westervelt\" needs `beta` or `b_over_a` in every material that names no `tissue`";
        self.require("equation", nonlinear || self.case.equation() == Equation::Linear, message)
    }

    fn harmonics(&self) -> Result<()> {
        let harmonics = self.case.outputs.harmonics;
        self.within("harmonics", [harmonics], 1..=32)?;
        let mixed = self.case.sources.windows(2).any(|pair| pair[0].frequency != pair[1].frequency);
        let message = format!("{harmonics} harmonics need a Westervelt run (give `beta`) or several frequencies");
        self.require("harmonics", harmonics == 1 || mixed || self.case.equation() == Equation::Westervelt, message)
    }

    fn grid(&self, grid: &Grid, unique: bool) -> Result<()> {
        let &Grid { ref name, min, max, spacing, snapshots } = grid;
        let reserved = r#"/\:*?"<>|"#;
        let safe = is_printable(name) && !name.starts_with('.') && !name.contains(|c| reserved.contains(c));
        let message = format!("{name:?} cannot name a file: use 1 to 200 bytes, no leading dot and none of {reserved}");
        self.require("name", safe && name.len() <= 200, message)?;
        self.require("name", unique, format!("another grid is named {name:?}, if letter case is ignored"))?;
        snapshots.map_or(Ok(()), |snapshots| self.snapshots(name, snapshots))?;
        self.inside("min", min)?;
        self.inside("max", max)?;
        let ordered = (0..3).all(|d| min[d] <= max[d]);
        self.require("max", ordered, format!("{max:?} m must not be below `min`, {min:?} m, on any axis"))?;
        self.positive("spacing", spacing)?;
        let points: f64 = grid.shape().iter().map(|&count| count as f64).product();
        self.require("spacing", points <= MAX_GRID_POINTS, format!("gives {points:.2e} points, and the limit is 2^31"))
    }

    fn snapshots(&self, name: &str, Snapshots { every, from, to }: Snapshots) -> Result<()> {
        self.each("snapshots.every", [every], "positive, and over 1e-15 s", |x| x > 1e-15)?;
        self.not_negative("snapshots.from", [from])?;
        self.finite("snapshots.to", to)?;
        self.require("snapshots.to", to.is_none_or(|to| to >= from), format!("must not be before `from`, {from:?} s"))?;
        let is_frame = |(stem, number): (&str, &str)| {
            number.len() == 4 && number.parse::<u16>().is_ok() && stem.to_lowercase() == name.to_lowercase()
        };
        let clash = self.case.outputs.grids.iter().any(|other| other.name.rsplit_once('_').is_some_and(is_frame));
        self.require("snapshots", !clash, format!("another grid has the name of one of the frames, {name}_NNNN"))
    }
}

/// The rules that tables share. Those on numbers take an array or an `Option` of them.
impl Checker<'_> {
    fn require(&self, key: &str, holds: bool, message: impl Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.case.fault(&format!("{}.{key}", self.table), message)) }
    }

    fn each(&self, key: &str, values: impl IntoIterator<Item = f64>, rule: &str, holds: fn(f64) -> bool) -> Result<()> {
        values.into_iter().try_for_each(|x| {
            self.require(key, x.is_finite(), format_args!("must be a finite number, not {x}"))?;
            self.require(key, holds(x), format_args!("must be {rule}, not {x:?}"))
        })
    }

    fn finite(&self, key: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        self.each(key, values, "finite", f64::is_finite)
    }

    fn positive(&self, key: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        self.each(key, values, "positive", |x| x > 0.0)
    }

    fn not_negative(&self, key: &str, values: impl IntoIterator<Item = f64>) -> Result<()> {
        self.each(key, values, "zero or positive", |x| x >= 0.0)
    }

    fn within<T>(&self, key: &str, values: impl IntoIterator<Item = T>, range: RangeInclusive<T>) -> Result<()>
    where
        T: PartialOrd + Display,
    {
        values.into_iter().try_for_each(|x| {
            let (low, high) = (range.start(), range.end());
            self.require(key, range.contains(&x), format_args!("must be from {low} to {high}, not {x}"))
        })
    }

    fn exclusive<A, B>(&self, (first, a): (&str, Option<A>), (second, b): (&str, Option<B>)) -> Result<()> {
        self.require(second, a.is_none() || b.is_none(), format_args!("`{second}` and `{first}` exclude each other"))
    }

    fn material_name(&self, key: &str, name: &str) -> Result<()> {
        let materials = &self.case.materials;
        if materials.contains_key(name) {
            return Ok(());
        }
        self.require(key, false, format!("no material is named `{name}`; {}", suggest(name, materials.keys())))
    }

    fn boundary_name(&self, key: &str, name: &str) -> Result<()> {
        let known = self.corners().is_none() || BOX_FACES.contains(&name);
        self.require(key, known, format!("a box has no face `{name}`; {}", suggest(name, BOX_FACES)))
    }

    fn inside(&self, key: &str, point: Point) -> Result<()> {
        self.finite(key, point)?;
        let Some([min, max]) = self.corners() else { return Ok(()) };
        let inside = (0..3).all(|d| (min[d] - point[d]).max(point[d] - max[d]) <= 1e-9 * (max[d] - min[d]));
        self.require(key, inside, format_args!("{point:?} m is outside the domain, which spans {min:?} to {max:?} m"))
    }

    /// The corners of the domain, if it is a box.
    fn corners(&self) -> Option<[Point; 2]> {
        if let Domain::Box { min, max } = self.case.domain { Some([min, max]) } else { None }
    }
}

fn is_printable(name: &str) -> bool {
    !name.trim().is_empty() && !name.contains(char::is_control)
}
