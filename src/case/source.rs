//! Transducers, and how they are driven.

use fem_core::Point;
use serde::{Deserialize, Serialize};

use super::{GroupId, value};

/// A surface that moves as `sin(2 pi frequency t + phase)`.
///
/// Each constructor leaves the frequency and the drive at zero, and both have to be set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "SourceTable")]
pub struct Source {
    /// The surface.
    #[serde(flatten)]
    pub kind: SourceKind,
    /// In Hz.
    pub frequency: f64,
    /// How hard it is driven.
    #[serde(flatten)]
    pub drive: Drive,
    /// In radians.
    pub phase: f64,
    /// The length of a tone burst in periods, with its ramps. Without it the wave is continuous.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<f64>,
}

/// The surface of a source. Lengths are in m.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum SourceKind {
    /// A flat disc.
    Piston {
        /// The centre of the face.
        position: Point,
        /// The normal, of any length.
        direction: Point,
        /// The diameter of the face.
        diameter: f64,
    },
    /// A cap of a sphere, at most half of it.
    Bowl {
        /// The apex.
        position: Point,
        /// From the apex towards the centre of the sphere, of any length.
        direction: Point,
        /// The diameter of the aperture.
        diameter: f64,
        /// The radius of the sphere.
        curvature_radius: f64,
        /// The diameter of a hole around the apex, or zero.
        hole_diameter: f64,
    },
    /// A part of the domain's boundary, which also absorbs what comes back.
    Boundary {
        /// A face of the box, or the name or the tag's digits of a surface group.
        boundary: String,
    },
}

/// The strength of a source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Drive {
    /// The amplitude in Pa of the plane wave that the surface would send out.
    Pressure(f64),
    /// The amplitude in m/s of the normal velocity, `pressure / (density x sound_speed)`.
    Velocity(f64),
    /// In W: `area x pressure^2 / (2 x density x sound_speed)`.
    Power(f64),
}

impl Source {
    fn new(kind: SourceKind) -> Self {
        Self { kind, frequency: 0.0, drive: Drive::Pressure(0.0), phase: 0.0, cycles: None }
    }

    /// A flat disc centred at `position`.
    pub fn piston(position: Point, direction: Point, diameter: f64) -> Self {
        Self::new(SourceKind::Piston { position, direction, diameter })
    }

    /// A bowl with its apex at `position`.
    pub fn bowl(position: Point, direction: Point, diameter: f64, curvature_radius: f64) -> Self {
        Self::new(SourceKind::Bowl { position, direction, diameter, curvature_radius, hole_diameter: 0.0 })
    }

    /// A face of the box or a surface group of the mesh.
    pub fn boundary(boundary: impl Into<String>) -> Self {
        Self::new(SourceKind::Boundary { boundary: boundary.into() })
    }

    /// Cuts a hole around a bowl's apex.
    ///
    /// # Panics
    /// If the source is not a bowl.
    pub fn hole_diameter(mut self, diameter: f64) -> Self {
        let SourceKind::Bowl { hole_diameter, .. } = &mut self.kind else { panic!("only a bowl can have a hole") };
        *hole_diameter = diameter;
        self
    }

    /// Sets the frequency.
    pub fn frequency(self, frequency: f64) -> Self {
        Self { frequency, ..self }
    }

    /// Drives it by [`Drive::Pressure`].
    pub fn pressure(self, pressure: f64) -> Self {
        Self { drive: Drive::Pressure(pressure), ..self }
    }

    /// Drives it by [`Drive::Velocity`].
    pub fn velocity(self, velocity: f64) -> Self {
        Self { drive: Drive::Velocity(velocity), ..self }
    }

    /// Drives it by [`Drive::Power`].
    pub fn power(self, power: f64) -> Self {
        Self { drive: Drive::Power(power), ..self }
    }

    /// Sets the phase.
    pub fn phase(self, phase: f64) -> Self {
        Self { phase, ..self }
    }

    /// Makes it a tone burst of so many periods.
    pub fn cycles(self, cycles: f64) -> Self {
        Self { cycles: Some(cycles), ..self }
    }
}

/// A source as a file spells it. A tagged enum would be shorter, but serde cannot say which key of one is at fault.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct SourceTable {
    #[serde(deserialize_with = "value::word")]
    kind: KindName,
    #[serde(default, deserialize_with = "value::length")]
    position: Option<Point>,
    #[serde(default, deserialize_with = "value::number")]
    direction: Option<Point>,
    #[serde(default, deserialize_with = "value::length")]
    diameter: Option<f64>,
    #[serde(default, deserialize_with = "value::length")]
    curvature_radius: Option<f64>,
    #[serde(default, deserialize_with = "value::length")]
    hole_diameter: Option<f64>,
    boundary: Option<GroupId>,
    #[serde(deserialize_with = "value::frequency")]
    frequency: f64,
    #[serde(default, deserialize_with = "value::pressure")]
    pressure: Option<f64>,
    #[serde(default, deserialize_with = "value::speed")]
    velocity: Option<f64>,
    #[serde(default, deserialize_with = "value::power")]
    power: Option<f64>,
    #[serde(default, deserialize_with = "value::angle")]
    phase: f64,
    #[serde(default, deserialize_with = "value::number")]
    cycles: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum KindName {
    Piston,
    Bowl,
    Boundary,
}

impl TryFrom<SourceTable> for Source {
    type Error = String;

    fn try_from(mut table: SourceTable) -> Result<Self, String> {
        fn take<T>(key: &str, value: &mut Option<T>) -> Result<T, String> {
            value.take().ok_or_else(|| format!("missing key `{key}`"))
        }
        let kind = match table.kind {
            KindName::Piston => SourceKind::Piston {
                position: take("position", &mut table.position)?,
                direction: take("direction", &mut table.direction)?,
                diameter: take("diameter", &mut table.diameter)?,
            },
            KindName::Bowl => SourceKind::Bowl {
                position: take("position", &mut table.position)?,
                direction: take("direction", &mut table.direction)?,
                diameter: take("diameter", &mut table.diameter)?,
                curvature_radius: take("curvature_radius", &mut table.curvature_radius)?,
                hole_diameter: table.hole_diameter.take().unwrap_or(0.0),
            },
            KindName::Boundary => SourceKind::Boundary { boundary: take("boundary", &mut table.boundary)?.to_string() },
        };
        let left_over = [
            table.position.and(Some("position")),
            table.direction.and(Some("direction")),
            table.diameter.and(Some("diameter")),
            table.curvature_radius.and(Some("curvature_radius")),
            table.hole_diameter.and(Some("hole_diameter")),
            table.boundary.and(Some("boundary")),
        ];
        if let Some(key) = left_over.into_iter().flatten().next() {
            return Err(format!("`{key}` does not apply to this kind of source"));
        }
        let drive = value::one_of([
            ("pressure", table.pressure.map(Drive::Pressure)),
            ("velocity", table.velocity.map(Drive::Velocity)),
            ("power", table.power.map(Drive::Power)),
        ])?;
        Ok(Self { kind, frequency: table.frequency, drive, phase: table.phase, cycles: table.cycles })
    }
}
