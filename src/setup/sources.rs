//! Turns sources into loads on the nodes.

use std::f64::consts::TAU;

use fem_core::space::Location;
use fem_core::{Coefficient, Point};
use num_complex::Complex64;

use super::spread::{Shares, Spreader};
use super::{Cells, Emission, Site, material_of};
use crate::Result;
use crate::case::{Case, Material, SourceKind};
use crate::signal::{Load, Loads, Signal};
use crate::transducer::{Scan, Transducer};
use crate::wave::Wave;

/// The most signals, of different frequency or length, that a case's sources may have.
const MAX_SIGNALS: usize = 16;

/// What a node's load is multiplied by to give its force per unit mass.
fn per_mass(wave: &Wave, node: u32) -> f64 {
    wave.operator.inverse_mass_at(node as usize) * f64::from(!wave.holds(node as usize))
}

fn locate_target(case: &Case, cells: &Cells, index: usize, target: Point) -> Result<Location> {
    let outside = || case.fault(&format!("sources.{index}.target"), format!("{target:?} m is outside the mesh"));
    cells.space.locate(target).ok_or_else(outside)
}

/// All sources' loads. Those with one signal share at most four patterns, however many they are.
pub fn loads(case: &Case, cells: &Cells, wave: &Wave, emissions: &[Emission]) -> Result<Loads> {
    let (materials, spreader): (Vec<&Material>, _) = (case.materials.values().collect(), Spreader::new(case, cells));
    // For each signal: the phase that the others are measured from, and the entries that follow the signal and its
    // derivative, in phase and a quarter period ahead.
    type Entries = [[Vec<(u32, f64)>; 2]; 2];
    let mut groups: Vec<(Signal, f64, Entries)> = Vec::new();
    for (index, (source, Emission { site, pressure, weights })) in case.sources.iter().zip(emissions).enumerate() {
        let (signal, fault) = (Signal::of(source), |message| case.fault(&format!("sources.{index}"), message));
        let group = groups.iter().position(|group| group.0 == signal).unwrap_or_else(|| {
            groups.push((signal, source.phase, Entries::default()));
            groups.len() - 1
        });
        if group == MAX_SIGNALS {
            return Err(fault(format!("a case can have {MAX_SIGNALS} different pairs of frequency and cycles")));
        }
        let (_, phase, entries) = &mut groups[group];
        let drive = Complex64::from_polar(2.0 * pressure, source.phase - *phase);
        let mut add = |order: usize, node: u32, load: Complex64| {
            let value = drive * load * per_mass(wave, node);
            let parts = [value.re, value.im].into_iter().zip(&mut entries[order]);
            parts.for_each(|(part, list)| list.extend((part != 0.0).then_some((node, part))));
        };
        if let SourceKind::Array(array) = &source.kind {
            array.target.map(|target| locate_target(case, cells, index, target)).transpose()?;
        }
        if let Some(transducer) = Transducer::of(source) {
            // A sheet of monopoles makes the normal velocity jump by twice its own.
            let Material { density, sound_speed, .. } = *materials[usize::from(site.material)];
            let wavelength = sound_speed / source.frequency;
            let (parts, weights) = match &source.kind {
                SourceKind::Hologram(hologram) => {
                    (spreader.scan(&Scan::new(hologram), wavelength), &[Complex64::ONE, Complex64::I][..])
                }
                _ => (spreader.sheets(&transducer, wavelength), &weights[..]),
            };
            for (shares, weight) in parts.map_err(fault)?.into_iter().zip(weights) {
                shares.into_iter().for_each(|(node, area)| add(1, node, weight * (area / (density * sound_speed))));
            }
        }
        for &face in &cells.driven[index] {
            // The wave that comes in has the slope (d/dt + alpha c) p / c. The wall takes as much again away.
            let material = materials[usize::from(cells.materials.at(&cells.space, face.cell as usize))];
            for node in cells.space.face_nodes(face) {
                add(0, node.node, (node.area * material.attenuation_at(source.frequency) / material.density).into());
                add(1, node.node, (node.area / (material.density * material.sound_speed)).into());
            }
        }
    }
    let mut loads = Vec::new();
    for (signal, phase, entries) in groups {
        for (order, parts) in entries.into_iter().enumerate() {
            for (quarters, entries) in parts.into_iter().enumerate() {
                let (pattern, factor) = (
                    Coefficient::sparse(cells.space.nodes(), entries),
                    Complex64::cis(phase + quarters as f64 * TAU / 4.0),
                );
                loads.extend((!pattern.is_zero()).then_some(Load { pattern, signal, derivative: order == 1, factor }));
            }
        }
    }
    Ok(Loads(loads))
}

/// For a case of one array: the load of a point at its target that moves as its elements do, and their shares.
pub fn reverse(case: &Case, cells: &Cells, wave: &Wave, site: &Site, target: Point) -> Result<(Loads, Vec<Shares>)> {
    let (source, Material { density, sound_speed, .. }) = (&case.sources[0], material_of(case, site.material));
    let (wavelength, transducer) = (sound_speed / source.frequency, Transducer::of(source).expect("it is an array"));
    let shares = Spreader::new(case, cells).sheets(&transducer, wavelength);
    // This gives about 1 Pa a wavelength away.
    let point = (locate_target(case, cells, 0, target)?, 2.0 * wavelength * wavelength / (density * sound_speed));
    let entries = cells.space.point_loads(vec![point]).into_iter().map(|(n, load)| (n, load * per_mass(wave, n)));
    let pattern = Coefficient::sparse(cells.space.nodes(), entries);
    let load = Load { pattern, signal: Signal::of(source), derivative: true, factor: Complex64::ONE };
    Ok((Loads(vec![load]), shares.map_err(|message| case.fault("sources", message))?))
}
