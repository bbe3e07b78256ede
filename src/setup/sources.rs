//! Turns sources into loads on the nodes.

use std::collections::HashMap;
use std::f64::consts::TAU;

use fem_core::space::{FaceNode, Location};
use fem_core::vector::{dot, norm, sub};
use fem_core::{Coefficient, Face, Point};
use num_complex::Complex64;
use rayon::prelude::*;

use super::surface::Sheet;
use super::{Cells, Site, material_of};
use crate::Result;
use crate::case::{Case, Drive, Material, Source};
use crate::signal::{Load, Loads, Signal};
use crate::wave::Wave;

/// The most signals, of different frequency or length, that a case's sources may have.
const MAX_SIGNALS: usize = 16;

/// The amplitude of the plane wave that a source's surface would launch.
pub fn pressure(case: &Case, source: &Source, site: &Site) -> f64 {
    let material = material_of(case, site.material);
    let impedance = material.density * material.sound_speed;
    match source.drive {
        Drive::Pressure(pressure) => pressure,
        Drive::Velocity(velocity) => impedance * velocity,
        Drive::Power(power) => (2.0 * impedance * power / site.area).sqrt(),
    }
}

/// All sources' loads. Those with one signal share at most four patterns, however many they are.
pub fn loads(case: &Case, cells: &Cells, wave: &Wave, sites: &[Site]) -> Result<Loads> {
    let materials: Vec<&Material> = case.materials.values().collect();
    // For each signal: the phase that the others are measured from, and the entries that follow the signal and its
    // derivative, in phase and a quarter period ahead.
    type Entries = [[Vec<(u32, f64)>; 2]; 2];
    let mut groups: Vec<(Signal, f64, Entries)> = Vec::new();
    for (index, (source, site)) in case.sources.iter().zip(sites).enumerate() {
        let (signal, pressure) = (Signal::of(source), pressure(case, source, site));
        let group = groups.iter().position(|group| group.0 == signal).unwrap_or_else(|| {
            groups.push((signal, source.phase, Entries::default()));
            groups.len() - 1
        });
        if group == MAX_SIGNALS {
            return Err(case.fault(
                &format!("sources.{index}"),
                format!("a case can have {MAX_SIGNALS} different pairs of frequency and cycles"),
            ));
        }
        let (_, phase, entries) = &mut groups[group];
        let turn = Complex64::cis(source.phase - *phase);
        let mut add = |order: usize, (node, load): (u32, f64)| {
            let value = 2.0
                * pressure
                * load
                * wave.operator.inverse_mass_at(node as usize)
                * f64::from(!wave.holds(node as usize));
            [turn.re, turn.im]
                .into_iter()
                .zip(&mut entries[order])
                .for_each(|(part, list)| list.push((node, part * value)));
        };
        if let Some(sheet) = Sheet::of(source) {
            // A sheet of monopoles makes the normal velocity jump by twice its own.
            let Material { density, sound_speed, .. } = *materials[usize::from(site.material)];
            let points = sheet_points(cells, &sheet, sound_speed / source.frequency)
                .map_err(|message| case.fault(&format!("sources.{index}"), message))?;
            cells
                .space
                .point_loads(points)
                .into_iter()
                .for_each(|(node, area)| add(1, (node, area / (density * sound_speed))));
        }
        for &face in &cells.driven[index] {
            // The wave that comes in has the slope (d/dt + alpha c) p / c. The wall takes as much again away.
            let material = materials[usize::from(cells.materials.at(&cells.space, face.cell as usize))];
            for node in cells.space.face_nodes(face) {
                add(0, (node.node, node.area * material.attenuation_at(source.frequency) / material.density));
                add(1, (node.node, node.area / (material.density * material.sound_speed)));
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

/// The points that integrate over a sheet, with their areas.
///
/// A rigid or soft wall through a sheet is a mirror, so what lies beyond it is left out. What lies in a wall is its
/// own image: it counts half in a rigid one, and not at all in a soft one.
fn sheet_points(cells: &Cells, sheet: &Sheet, wavelength: f64) -> std::result::Result<Vec<(Location, f64)>, String> {
    let space = &cells.space;
    let [low, high] = cells.region;
    let narrowest =
        if cells.rigid.is_empty() { f64::INFINITY } else { sub(high, low).into_iter().fold(f64::INFINITY, f64::min) };
    let size = (wavelength / 4.0).min(narrowest / 4.0).max(sheet.radii[1] / 1000.0);
    let mut points = sheet.quadrature(size, &|point| space.locate(point));
    if points.is_empty() {
        return Err("lies wholly outside the domain".into());
    }
    let found: f64 = points.iter().map(|point| point.1).sum();
    if found < 0.9999 * sheet.area()
        && let Some(point) = beyond_open_face(cells, sheet)
    {
        return Err(format!("reaches {point:.6?} m, beyond an absorbing face that has no layer behind it"));
    }
    let mut walls: HashMap<usize, Vec<(Face, f64)>> = HashMap::new();
    for (faces, share) in [(&cells.rigid, 0.5), (&cells.walls.held, 0.0)] {
        faces.iter().for_each(|&face| walls.entry(face.cell as usize).or_default().push((face, share)));
    }
    for (location, area) in &mut points {
        let lies_in = |(face, _): &&(Face, f64)| (location.xi[face.axis()] - f64::from(face.side % 2)).abs() < 1e-6;
        let shares = walls.get(&location.cell).into_iter().flatten().filter(lies_in).map(|wall| wall.1);
        *area *= shares.fold(1.0, f64::min);
    }
    if points.iter().all(|point| point.1 == 0.0) {
        return Err("lies in a soft wall, which cancels its sound: make the wall rigid, or move it".into());
    }
    Ok(points)
}

/// A point of a sheet that lies outside the mesh, and behind none of the rigid or soft faces nearest to it.
fn beyond_open_face(cells: &Cells, sheet: &Sheet) -> Option<Point> {
    let mirror = |&face: &Face| {
        let nodes = cells.space.face_nodes(face);
        (nodes[nodes.len() / 2], norm(sub(nodes[0].position, nodes[nodes.len() - 1].position)))
    };
    let mirrors: Vec<(FaceNode, f64)> = cells.rigid.iter().chain(&cells.walls.held).map(mirror).collect();
    let mirrored = |point: Point| {
        let offset = |node: &FaceNode| sub(point, node.position);
        let nearest = mirrors.iter().map(|(node, _)| norm(offset(node))).fold(f64::INFINITY, f64::min);
        // One node stands for a face, so any face within its own size of the nearest may really be nearer.
        mirrors.iter().any(|(node, size)| norm(offset(node)) <= nearest + size && dot(offset(node), node.normal) > 0.0)
    };
    let points = sheet.quadrature(sheet.radii[1] / 8.0, &Some);
    points.par_iter().map(|point| point.0).find_first(|&point| cells.space.locate(point).is_none() && !mirrored(point))
}
