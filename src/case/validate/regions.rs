//! The rules of regions. What needs a scan's file is checked when that is read.

use std::collections::HashSet;

use super::Checker;
use crate::Result;
use crate::case::{Attenuation, Ct, Extent, Labels, Mapping, MappingTable, Maps, Region, Scan, Slab, Sphere};

/// Volumes are held as `f32`, in which larger labels would merge.
const MAX_LABEL: i64 = (1 << 24) - 1;

impl Checker<'_> {
    pub(super) fn region(&self, Region { material, extent }: &Region) -> Result<()> {
        let (key, several) = (extent.key(), matches!(extent, Extent::Scan(Scan::Labels(_) | Scan::Ct(_))));
        match material {
            Some(_) if several => self.require("material", false, format!("`material` and `{key}` exclude each other")),
            Some(name) => self.material_name("material", name),
            None => self.require("material", several, format!("is missing, and `{key}` needs it")),
        }?;
        if matches!(extent, Extent::Sphere(_) | Extent::Scan(_)) {
            let message = "needs a box as the domain; on a mesh, a region is a `group` or a `slab`";
            self.require(key, self.corners().is_some(), message)?;
        }
        match extent {
            &Extent::Slab(Slab { from, to, .. }) => {
                self.finite("slab.from", [from])?;
                self.finite("slab.to", [to])?;
                self.require("slab.to", from < to, format!("{to:?} m must exceed `from`, {from:?} m"))
            }
            &Extent::Sphere(Sphere { centre, radius }) => {
                self.finite("sphere.centre", centre)?;
                self.positive("sphere.radius", [radius])
            }
            Extent::Group(_) => {
                self.require("group", self.corners().is_none(), "only a mesh has groups, and the domain is a box")
            }
            Extent::Scan(Scan::Labels(labels)) => self.labels(labels),
            Extent::Scan(Scan::Ct(ct)) => self.ct(ct),
            Extent::Scan(Scan::Maps(maps)) => self.maps(maps),
        }
    }

    fn labels(&self, Labels { materials, .. }: &Labels) -> Result<()> {
        let count = materials.values().collect::<HashSet<_>>().len();
        self.require("materials", (1..=255).contains(&count), format!("must name 1 to 255 materials, not {count}"))?;
        materials.iter().try_for_each(|(&label, name)| {
            let key = format!("materials.{label}");
            self.within(&key, [label], -MAX_LABEL..=MAX_LABEL)?;
            self.material_name(&key, name)
        })
    }

    fn ct(&self, ct: &Ct) -> Result<()> {
        let [air, skull] = ct.thresholds();
        self.finite("air_threshold", [air])?;
        self.finite("skull_threshold", [skull])?;
        let key = if ct.skull_threshold.is_some() { "skull_threshold" } else { "air_threshold" };
        self.require(key, air < skull, format!("the skull's threshold, {skull}, must exceed that of air, {air}"))?;
        self.within("skull_absorbed_fraction", ct.skull_absorbed_fraction, 0.0..=1.0)?;
        let mapped = ct.skull_absorbed_fraction.is_none() || !self.case.materials.contains_key(Ct::SKULL);
        self.require("skull_absorbed_fraction", mapped, "is for a mapped skull: [materials.skull] has its own")?;
        if let Mapping::Table(table) = &ct.mapping { self.mapping(table) } else { Ok(()) }
    }

    fn mapping(&self, MappingTable { hounsfield, sound_speed, density, attenuation }: &MappingTable) -> Result<()> {
        let (&Attenuation { ref value, at, power }, count) = (attenuation, hounsfield.len());
        self.finite("mapping.hounsfield", hounsfield.iter().copied())?;
        let rising = count >= 2 && hounsfield.is_sorted_by(|a, b| a < b);
        self.require("mapping.hounsfield", rising, "needs at least two values, each above the one before")?;
        for (key, column) in [("sound_speed", sound_speed), ("density", density), ("attenuation.value", value)] {
            let message = format!("has {} values, and needs one, or {count} like `hounsfield`", column.len());
            self.require(&format!("mapping.{key}"), [1, count].contains(&column.len()), message)?;
        }
        self.positive("mapping.sound_speed", sound_speed.iter().copied())?;
        self.positive("mapping.density", density.iter().copied())?;
        for (key, column, unit) in [("sound_speed", sound_speed, "m/s"), ("density", density, "kg/m^3")] {
            let highest = column.iter().copied().fold(0.0, f64::max);
            let message = format!("its highest value is {highest:?}, which no bone has: a bare number is in {unit}");
            self.require(&format!("mapping.{key}"), (300.0..=25e3).contains(&highest), message)?;
        }
        self.not_negative("mapping.attenuation.value", value.iter().copied())?;
        self.power_law("mapping.attenuation", at, power)
    }

    fn maps(&self, maps: &Maps) -> Result<()> {
        self.require("maps", *maps != Maps::default(), "needs `sound_speed`, `density` or `attenuation`")?;
        let Some(map) = &maps.attenuation else { return Ok(()) };
        self.positive("maps.attenuation.unit", [map.unit])?;
        self.power_law("maps.attenuation", map.at, map.power)
    }
}
