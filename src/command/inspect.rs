//! Describes the files that a case can name.

use std::path::Path;

use serde_json::{Value, json};

use crate::Result;
use crate::case::Table;
use crate::scan::Volume;

pub fn file(file: &Path, as_json: bool) -> Result<String> {
    match file {
        _ if Volume::is_named(file) => volume(file, as_json),
        _ if is_table(file) => table(file, as_json),
        _ => mesh(file, as_json),
    }
}

fn volume(file: &Path, as_json: bool) -> Result<String> {
    let Volume { grid, min, max, sum, bits, .. } = Volume::read(file)?;
    let (shape, affine) = (grid.shape, grid.affine());
    if as_json {
        return Ok(format!("{:#}", json!({ "shape": shape, "affine": affine, "min": min, "max": max, "sum": sum })));
    }
    let [a, b, c] = grid.axes().map(|axis| 1e3 * fem_core::vector::norm(axis));
    let [low, high] = grid.bounds().map(|corner| corner.map(|x| 1e3 * x));
    let lines = [
        format!("shape    {shape:?} voxels of {a:.3} x {b:.3} x {c:.3} mm"),
        format!("bounds   {low:.2?} to {high:.2?} mm"),
        format!("affine   {:.4?} to mm", &affine[..3]),
        format!("values   {} to {}, stored in {bits} bits, with a sum of {sum}", min as f32, max as f32),
    ];
    Ok(lines.join("\n"))
}

fn is_table(file: &Path) -> bool {
    file.extension().is_some_and(|extension| ["csv", "tsv", "txt"].iter().any(|e| extension.eq_ignore_ascii_case(e)))
}

fn table(file: &Path, as_json: bool) -> Result<String> {
    let table = Table::of_elements(file, None)?;
    let centre = |row| ["x", "y", "z"].map(|name| table.column(name).map_or(0.0, |column| column[row]));
    let (count, names, unused) = (table.rows(), table.names(), table.unused());
    let [low, high] = fem_core::vector::bounds((0..count).map(centre));
    if as_json {
        return Ok(format!(
            "{:#}",
            json!({ "elements": count, "bounds": [low, high], "columns": names, "unused": unused })
        ));
    }
    let unused = if unused.is_empty() { String::new() } else { format!("\nunused   {}", unused.join(", ")) };
    let [low, high] = [low, high].map(|corner| corner.map(|x| x as f32));
    Ok(format!(
        "elements {count}\nbounds   {low:?} to {high:?}, in the table's unit\ncolumns  {}{unused}",
        names.join(", ")
    ))
}

fn mesh(file: &Path, as_json: bool) -> Result<String> {
    let import = meshes::gmsh::read(file)?;
    let (mesh, [low, high]) = (&import.mesh, import.mesh.bounds());
    if as_json {
        let groups: Value =
            mesh.groups().iter().map(|g| json!({ "name": g.name, "tag": g.tag, "dimension": g.dimension })).collect();
        let (cells, order, split) = (mesh.cells(), import.geometry_order, import.split_tetrahedra);
        let facts = json!({
            "cells": cells, "geometry_order": order, "volume": mesh.volume(), "bounds": [low, high], "groups": groups,
            "split_tetrahedra": split.unwrap_or(0),
        });
        return Ok(format!("{facts:#}"));
    }
    let origin = import.split_tetrahedra.map_or(String::new(), |count| format!(", split from {count} tetrahedra"));
    let mut lines = vec![
        format!("cells    {} hexahedra of order {}{origin}", mesh.cells(), import.geometry_order),
        format!("volume   {}", mesh.volume()),
        format!("bounds   {low:?} to {high:?}"),
    ];
    let kind = |dimension: usize| ["point", "curve", "surface", "volume"][dimension.min(3)];
    lines.extend(
        mesh.groups().iter().map(|group| format!("group    {} {} {:?}", kind(group.dimension), group.tag, group.name)),
    );
    Ok(lines.join("\n"))
}
