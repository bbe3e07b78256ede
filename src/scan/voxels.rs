//! The material of each voxel of a region.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::path::Path;

use fem_core::bulk;
use rayon::prelude::*;

use super::{Grid, Volume, ct};
use crate::case::{Case, Domain, Extent, Labels, Maps, Material, Scan};
use crate::{Error, Result};

/// The entry of a voxel through which what lies beneath shows.
pub const CLEAR: u32 = u32::MAX;

const MAX_PALETTE: usize = 1 << 21;

/// One of a scan's materials.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its values.
    pub material: Material,
    /// The name under which results are reported: a material of the case, or a tissue of a CT.
    pub tissue: String,
}

/// A medium given voxel by voxel.
#[derive(Clone, Debug, PartialEq)]
pub struct Voxels {
    /// Where the voxels lie.
    pub grid: Grid,
    /// For each voxel an index into the palette, or [`CLEAR`].
    pub entries: Vec<u32>,
    /// The materials that occur. Voxels of one tissue whose values fall in the same steps of 0.1% share an entry.
    pub palette: Vec<Entry>,
}

impl Voxels {
    /// Reads the scan that is region number `region` of a case. An error names the key, the file and the cause.
    pub fn load(case: &Case, region: usize) -> Result<Self> {
        case.validate()?;
        let files = Files { case, region };
        let found = case.medium.regions.get(region).map(|region| (&region.extent, &region.material));
        match found {
            Some((Extent::Scan(Scan::Labels(labels)), _)) => files.labels(labels),
            Some((Extent::Scan(Scan::Ct(ct)), _)) => files.read("ct", &ct.file, |volume| ct::voxels(case, ct, volume)),
            Some((Extent::Scan(Scan::Maps(maps)), Some(material))) => files.maps(maps, material),
            _ => Err(Error::Input(format!("medium.regions.{region} is not a scan"))),
        }
    }

    /// The names of the tissues that occur, and each voxel's index among them. The first is `background`, for the
    /// clear voxels.
    pub fn tissues(&self) -> (Vec<String>, Vec<u8>) {
        let mut names = vec!["background".to_owned()];
        let mut code = |entry: &Entry| {
            let known = (1..names.len()).find(|&code| names[code] == entry.tissue);
            names.extend(known.is_none().then(|| entry.tissue.clone()));
            known.unwrap_or(names.len() - 1) as u8
        };
        let codes: Vec<u8> = self.palette.iter().map(&mut code).collect();
        (names, self.entries.par_iter().map(|&entry| codes.get(entry as usize).copied().unwrap_or(0)).collect())
    }

    /// Makes the palette from each voxel's sample, which is `None` if it is clear. An entry takes the middle of the
    /// values that share it, so a value with no near neighbour stays exact.
    pub(super) fn gather(
        grid: &Grid,
        sample: impl Fn(usize) -> Option<Sample> + Sync,
        entry: impl Fn(u8, [f64; 3]) -> Entry,
    ) -> std::result::Result<Self, String> {
        type Spans = HashMap<Bin, [[f32; 3]; 2]>;
        let widen = |mut spans: Spans, (bin, [low, high]): (Bin, [[f32; 3]; 2])| {
            let span = spans.entry(bin).or_insert([low, high]);
            *span = [[0, 1, 2].map(|i| span[0][i].min(low[i])), [0, 1, 2].map(|i| span[1][i].max(high[i]))];
            (spans.len() <= MAX_PALETTE).then_some(spans)
        };
        let plane = grid.shape[0] * grid.shape[1];
        let samples = |slice: usize| (slice * plane..(slice + 1) * plane).map(&sample);
        let add_slice = |spans, slice| {
            let mut last = None;
            let changes = samples(slice).flatten().filter(|&sample| last.replace(sample) != Some(sample));
            changes.map(|sample| (sample.bin(), [sample.values; 2])).try_fold(spans, widen)
        };
        let spans = (0..grid.shape[2]).into_par_iter().try_fold(Spans::new, add_slice);
        let spans = spans.try_reduce(Spans::new, |all, more| more.into_iter().try_fold(all, widen));
        let mut spans = Vec::from_iter(spans.ok_or("the voxels hold more than 2^21 different materials")?);
        spans.sort_unstable_by_key(|span| span.0);

        let numbers: HashMap<Bin, u32> = spans.iter().map(|span| span.0).zip(0..).collect();
        let mut entries = bulk::huge(vec![0; grid.count()]);
        entries.par_chunks_mut(plane).enumerate().for_each(|(slice, entries)| {
            let mut last = (None, CLEAR);
            for (entry, sample) in entries.iter_mut().zip(samples(slice)) {
                if sample != last.0 {
                    last = (sample, sample.map_or(CLEAR, |sample| numbers[&sample.bin()]));
                }
                *entry = last.1;
            }
        });
        let middle = |[low, high]: [[f32; 3]; 2]| [0, 1, 2].map(|i| f64::midpoint(low[i].into(), high[i].into()));
        let palette = spans.into_iter().map(|((tissue, _), span)| entry(tissue, middle(span))).collect();
        Ok(Self { grid: grid.clone(), entries, palette })
    }
}

/// What one voxel holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sample {
    pub tissue: u8,
    /// The sound speed, density and attenuation, where they vary within the tissue.
    pub values: [f32; 3],
}

/// What the samples that share an entry have in common.
type Bin = (u8, [u32; 3]);

impl Sample {
    pub fn uniform(tissue: u8) -> Self {
        Self { tissue, values: [0.0; 3] }
    }

    /// Keeps 10 bits of each fraction, which makes steps of 0.05 to 0.1%.
    fn bin(self) -> Bin {
        (self.tissue, self.values.map(|value| value.abs().to_bits() >> 13))
    }
}

/// Reads the files of one region.
struct Files<'a> {
    case: &'a Case,
    region: usize,
}

impl Files<'_> {
    fn fault(&self, key: &str, message: impl std::fmt::Display) -> Error {
        self.case.fault(&format!("medium.regions.{}.{key}", self.region), message)
    }

    /// What `interpret` makes of the volume that a key names.
    fn read<T>(
        &self,
        key: &str,
        path: &Path,
        interpret: impl FnOnce(Volume) -> std::result::Result<T, String>,
    ) -> Result<T> {
        let volume = Volume::read(path).map_err(|error| self.fault(key, error))?;
        let fault = |cause| self.fault(key, format!("{}: {cause}", path.display()));
        let [low, high] = volume.grid.bounds();
        let meaning = interpret(volume).map_err(fault)?;
        match self.case.domain {
            Domain::Box { min, max } if (0..3).any(|d| high[d] <= min[d] || low[d] >= max[d]) => Err(fault(format!(
                "the scan spans {low:.4?} to {high:.4?} m, wholly outside the domain, {min:?} to {max:?} m"
            ))),
            _ => Ok(meaning),
        }
    }

    fn labels(&self, labels: &Labels) -> Result<Voxels> {
        let names = Vec::from_iter(labels.materials.values().collect::<BTreeSet<_>>());
        let tissues: Vec<(f32, u8)> = (labels.materials.iter())
            .map(|(&label, name)| (label as f32, names.partition_point(|other| *other < name) as u8))
            .collect();
        let tissue = |label: f32| {
            let found = tissues.get(tissues.partition_point(|other| other.0 < label));
            found.filter(|found| found.0 == label).map(|found| found.1)
        };
        self.read("labels", &labels.file, |volume| {
            if let Some(voxel) = volume.find(|label| label != 0.0 && tissue(label).is_none()) {
                return Err(match volume.find(|label| label.fract() != 0.0) {
                    Some(voxel) => format!("{voxel}, and a label must be a whole number"),
                    None => format!("{voxel}, and `materials` has no material for that label"),
                });
            }
            let sample = |voxel: usize| tissue(volume.values[voxel]).map(Sample::uniform);
            Voxels::gather(&volume.grid, sample, |tissue, _| {
                let name = names[usize::from(tissue)];
                Entry { material: self.case.materials[name].clone(), tissue: name.clone() }
            })
        })
    }

    fn maps(&self, maps: &Maps, name: &str) -> Result<Voxels> {
        let mut grid: Option<Grid> = None;
        // The limits catch a map in other units. Densities in g/cm^3 pass for those of a gas, so some must be higher.
        let mut read = |key: &str, path: Option<&Path>, limits: RangeInclusive<f32>, reach: f64, unit: &str| {
            let Some(path) = path else { return Ok(Vec::new()) };
            self.read(&format!("maps.{key}"), path, |volume| {
                if !grid.get_or_insert_with(|| volume.grid.clone()).coincides_with(&volume.grid) {
                    return Err("its shape or its affine differs from that of the region's other maps".into());
                }
                if let Some(voxel) = volume.find(|value| !limits.contains(&value)) {
                    return Err(format!("{voxel}, and must be from {} to {}{unit}", limits.start(), limits.end()));
                }
                if volume.max < reach {
                    return Err(format!("its highest value is {}, so it cannot be in{unit}", volume.max));
                }
                Ok(volume.values)
            })
        };
        let loss = maps.attenuation.as_ref();
        let columns = [
            read("sound_speed", maps.sound_speed.as_deref(), 100.0..=2e4, 300.0, " m/s")?,
            read("density", maps.density.as_deref(), 0.1..=2.5e4, 300.0, " kg/m^3")?,
            read("attenuation.file", loss.map(|loss| loss.file.as_path()), 0.0..=1e6, 0.0, "")?,
        ];
        let grid = grid.expect("a valid case has at least one map");
        let sample = |voxel: usize| {
            Some(Sample { tissue: 0, values: columns.each_ref().map(|map| map.get(voxel).copied().unwrap_or(0.0)) })
        };
        let base = &self.case.materials[name];
        let entry = |_, [sound_speed, density, value]: [f64; 3]| {
            let mut material = Material {
                sound_speed: if maps.sound_speed.is_some() { sound_speed } else { base.sound_speed },
                density: if maps.density.is_some() { density } else { base.density },
                ..base.clone()
            };
            if let Some(loss) = loss {
                material =
                    Material { diffusivity: None, ..material }.attenuation(value * loss.unit, loss.at, loss.power);
            }
            Entry { material, tissue: name.into() }
        };
        Voxels::gather(&grid, sample, entry).map_err(|cause| self.fault("maps", cause))
    }
}
