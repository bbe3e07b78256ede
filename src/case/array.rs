//! Arrays of elements, and where their tables put them.

use std::path::Path;

use fem_core::Point;
use fem_core::vector::{add_scaled, cross, dot, frame, norm, sub, unit};
use serde::{Deserialize, Serialize};

use super::table::{Layout, Table};
use super::units::{ANGLE, FACTOR, LENGTH, NUMBER};
use crate::Result;

const ELEMENTS: Layout = Layout {
    columns: &[
        (&["x"], &LENGTH),
        (&["y"], &LENGTH),
        (&["z"], &LENGTH),
        (&["nx", "normalx"], &NUMBER),
        (&["ny", "normaly"], &NUMBER),
        (&["nz", "normalz"], &NUMBER),
        (&["diameter"], &LENGTH),
        (&["width"], &LENGTH),
        (&["height"], &LENGTH),
        (&["rotation"], &ANGLE),
        (&["amplitude", "amp"], &FACTOR),
        (&["phase"], &ANGLE),
    ],
    required: &["x", "y", "z"],
    bare: true,
    any_heading: None,
    max_rows: 10_000,
    needs: "an element table needs the columns x, y and z of each element's centre, so convert polar coordinates first",
};

const PHASES: Layout =
    Layout { required: &["phase"], bare: false, needs: "a table of phases needs a column headed `phase`", ..ELEMENTS };

impl Table {
    /// Reads a table of elements. If a heading names a unit of length and `unit` is given, they have to agree.
    pub fn of_elements(path: impl AsRef<Path>, unit: Option<f64>) -> Result<Self> {
        Self::read(path.as_ref(), &ELEMENTS, unit)
    }

    /// Reads a table with a `phase` column, such as a run writes.
    pub fn of_phases(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(path.as_ref(), &PHASES, None)
    }
}

/// Elements listed in a table. Lengths are in m.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Array {
    /// The elements' centres, and perhaps their normals, sizes, amplitudes and phases.
    pub elements: Table,
    /// The table's unit of length.
    pub unit: f64,
    /// The diameter of round elements.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_diameter: Option<f64>,
    /// The side of rectangular elements that lies along the table's x axis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_width: Option<f64>,
    /// Their other side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_height: Option<f64>,
    /// Makes each element part of a sphere of this radius.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_curvature_radius: Option<f64>,
    /// The point that the elements face, along the table's axes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table_focus: Option<Point>,
    /// Where that point goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub geometric_focus: Option<Point>,
    /// Or where the table's origin goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Point>,
    /// Where the array's axis is turned to, of any length.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Point>,
    /// The point to focus on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<Point>,
    /// How to focus there. The default is [`Phasing::Geometric`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phasing: Option<Phasing>,
    /// Phases that replace all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phases: Option<Table>,
}

/// How the phases that focus an array on its target are found. They add to those of its table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phasing {
    /// From the distances to the target.
    Geometric,
    /// From a reverse run through the case's medium.
    Corrected,
    /// The table's own phases already focus there.
    None,
}

/// An element in its place.
pub(crate) struct Element {
    pub centre: Point,
    pub normal: Point,
    /// The unit vector along its width.
    pub across: Point,
    pub outline: Outline,
}

pub(crate) enum Outline {
    /// The diameter.
    Round(f64),
    /// The width and the height.
    Rectangle([f64; 2]),
}

/// An array in its place.
pub(crate) struct Placed {
    pub elements: Vec<Element>,
    pub axis: Point,
    pub focus: Option<Point>,
}

/// The shortest rotation that takes one unit vector to another. A half turn is about x, or about y from x.
pub(crate) fn turn(from: Point, to: Point) -> impl Fn(Point) -> Point + Copy {
    let reflect = |vector: Point, normal: Point| add_scaled(vector, -2.0 * dot(vector, normal), normal);
    let between = add_scaled(from, 1.0, to);
    let between = if norm(between) > 1e-9 { unit(between) } else { frame(from)[1] };
    move |vector| reflect(reflect(vector, from), between)
}

impl Array {
    /// Whether its table's phases steer it to a place that the case does not name.
    pub(crate) fn is_aimless(&self) -> bool {
        self.elements.column("phase").is_some() && self.target.is_none()
    }

    /// Reads a table whose lengths are in `unit`. The elements' size and focus are still to be set.
    pub fn read(path: impl AsRef<Path>, unit: f64) -> Result<Self> {
        Ok(Self {
            elements: Table::of_elements(path, Some(unit))?,
            unit,
            element_diameter: None,
            element_width: None,
            element_height: None,
            element_curvature_radius: None,
            table_focus: None,
            geometric_focus: None,
            position: None,
            direction: None,
            target: None,
            phasing: None,
            phases: None,
        })
    }

    fn vector(&self, names: [&str; 3], row: usize) -> [Option<f64>; 3] {
        names.map(|name| self.elements.column(name).map(|column| column[row]))
    }

    fn centre(&self, row: usize) -> Point {
        self.vector(["x", "y", "z"], row).map(|x| self.unit * x.unwrap_or(0.0))
    }

    fn outline(&self, row: usize) -> std::result::Result<Outline, String> {
        let fault = |row, cause| Err(self.elements.about(row, cause));
        let keys = [self.element_diameter, self.element_width, self.element_height];
        let listed = self.vector(["diameter", "width", "height"], row).map(|size| Some(self.unit * size?));
        if keys.iter().zip(listed).any(|(key, listed)| key.is_some() && listed.is_some()) {
            return fault(None, "a column and a key both give the elements' size: leave one out");
        } else if listed.iter().flatten().any(|&size| size <= 0.0) {
            return fault(Some(row), "an element's size must be positive");
        }
        let (outline, span) = match [0, 1, 2].map(|i| keys[i].or(listed[i])) {
            [Some(diameter), None, None] => (Outline::Round(diameter), diameter / 2.0),
            [None, Some(width), Some(height)] => (Outline::Rectangle([width, height]), width.hypot(height) / 1.8),
            _ => return fault(None, "give either `element_diameter`, or `element_width` and `element_height`"),
        };
        match self.element_curvature_radius {
            Some(radius) if span > radius => fault(Some(row), "the element is too wide for `element_curvature_radius`"),
            _ => Ok(outline),
        }
    }

    /// An element as the table has it.
    fn element(&self, row: usize) -> std::result::Result<Element, String> {
        let (centre, fault) = (self.centre(row), |row, cause| Err(self.elements.about(row, cause)));
        let normal = match (self.vector(["nx", "ny", "nz"], row), self.table_focus) {
            ([Some(x), Some(y), Some(z)], _) => [x, y, z],
            ([None, None, None], Some(focus)) => sub(focus, centre),
            ([None, None, None], None) if centre[2] == self.centre(0)[2] => [0.0, 0.0, 1.0],
            ([None, None, None], None) => {
                return fault(None, "the elements differ in z, so give `table_focus` or the columns nx, ny and nz");
            }
            _ => return fault(None, "a normal needs all of the columns nx, ny and nz"),
        };
        if !norm(normal).is_normal() || !norm(centre).is_finite() {
            return fault(Some(row), "the element faces no way: its normal is zero, or it lies at `table_focus`");
        } else if self.elements.column("amplitude").is_some_and(|amplitudes| amplitudes[row] < 0.0) {
            return fault(Some(row), "an amplitude must be zero or positive");
        }
        let (normal, angle) = (unit(normal), self.elements.column("rotation").map_or(0.0, |angles| angles[row]));
        let level = turn([0.0, 0.0, normal[2].signum()], normal)([1.0, 0.0, 0.0]);
        let across = add_scaled(level.map(|x| x * angle.cos()), angle.sin(), cross(normal, level));
        Ok(Element { centre, normal, across, outline: self.outline(row)? })
    }

    /// The elements where the case puts them, or what is wrong with the table.
    pub(crate) fn place(&self) -> std::result::Result<Placed, String> {
        let rows = (0..self.elements.rows()).map(|row| self.element(row));
        let mut elements = rows.collect::<std::result::Result<Vec<_>, _>>()?;
        let facing = elements.iter().fold([0.0; 3], |sum, element| add_scaled(sum, 1.0, element.normal));
        // A closed ring faces no way as a whole, and a sparse array faces only roughly along its axis.
        let facing = if norm(facing) > 0.01 * elements.len() as f64 { unit(facing) } else { [0.0, 0.0, 1.0] };
        let nearest = facing.map(|x| if x.abs() > 5f64.to_radians().cos() { x.signum() } else { 0.0 });
        let own = if norm(nearest) > 0.0 { nearest } else { facing };
        let axis = self.direction.map_or(own, unit);
        let pivot = self.table_focus.filter(|_| self.position.is_none()).unwrap_or([0.0; 3]);
        let (turn, place) = (turn(own, axis), self.geometric_focus.or(self.position).unwrap_or(pivot));
        let moved = |point| add_scaled(place, 1.0, turn(sub(point, pivot)));
        for Element { centre, normal, across, .. } in &mut elements {
            (*centre, *normal, *across) = (moved(*centre), turn(*normal), turn(*across));
        }
        Ok(Placed { elements, axis, focus: self.table_focus.map(moved) })
    }
}
