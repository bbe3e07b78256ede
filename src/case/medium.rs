//! Materials, and where they lie.

use std::f64::consts::TAU;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::value;

/// A fluid. It is lossless and linear unless it says otherwise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of a material's values")]
pub struct Material {
    /// At the drive frequency, in m/s.
    #[serde(deserialize_with = "value::speed")]
    pub sound_speed: f64,
    /// In kg/m^3.
    #[serde(deserialize_with = "value::density")]
    pub density: f64,
    /// Loss as a power law. Excludes `diffusivity`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attenuation: Option<Attenuation>,
    /// Loss as the diffusivity of sound, in m^2/s.
    #[serde(default, deserialize_with = "value::diffusivity", skip_serializing_if = "Option::is_none")]
    pub diffusivity: Option<f64>,
    /// The coefficient of nonlinearity. Excludes `b_over_a`.
    #[serde(default, deserialize_with = "value::number", skip_serializing_if = "Option::is_none")]
    pub beta: Option<f64>,
    /// The parameter of nonlinearity, `2 (beta - 1)`.
    #[serde(default, deserialize_with = "value::number", skip_serializing_if = "Option::is_none")]
    pub b_over_a: Option<f64>,
}

impl Material {
    /// A lossless, linear material.
    pub fn new(sound_speed: f64, density: f64) -> Self {
        Self { sound_speed, density, ..Self::default() }
    }

    /// Sets a loss of `value` Np/m at the frequency `at`, which grows with frequency to the given `power`.
    pub fn attenuation(self, value: f64, at: f64, power: f64) -> Self {
        Self { attenuation: Some(Attenuation { value, at, power }), ..self }
    }

    /// Sets the diffusivity of sound.
    pub fn diffusivity(self, diffusivity: f64) -> Self {
        Self { diffusivity: Some(diffusivity), ..self }
    }

    /// Sets the coefficient of nonlinearity.
    pub fn beta(self, beta: f64) -> Self {
        Self { beta: Some(beta), ..self }
    }

    /// Sets the parameter of nonlinearity.
    pub fn b_over_a(self, b_over_a: f64) -> Self {
        Self { b_over_a: Some(b_over_a), ..self }
    }

    /// The coefficient of nonlinearity, from `beta` or `b_over_a`.
    pub fn nonlinearity(&self) -> Option<f64> {
        self.beta.or(self.b_over_a.map(|ratio| 1.0 + ratio / 2.0))
    }

    /// The loss in Np/m at a frequency: the power law, or `diffusivity w^2 / (2 c^3)`.
    pub fn attenuation_at(&self, frequency: f64) -> f64 {
        match self.attenuation {
            Some(Attenuation { value, at, power }) => value * (frequency / at).powf(power),
            None => self.diffusivity.unwrap_or(0.0) * (TAU * frequency).powi(2) / (2.0 * self.sound_speed.powi(3)),
        }
    }
}

/// A loss of amplitude of `value (f / at)^power` at the frequency `f`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { value = "4 dB/cm", at = "500 kHz", power = 1 }"#)]
pub struct Attenuation {
    /// In Np/m.
    #[serde(deserialize_with = "value::attenuation")]
    pub value: f64,
    /// In Hz.
    #[serde(deserialize_with = "value::frequency")]
    pub at: f64,
    /// From 0 to 2.
    #[serde(deserialize_with = "value::number")]
    pub power: f64,
}

/// The arrangement of the materials.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub struct Medium {
    /// The name of the material that fills whatever no region covers.
    pub background: String,
    /// Each covers those before it.
    #[serde(default)]
    pub regions: Vec<Region>,
}

/// A part of space filled with one material.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "RegionTable")]
pub struct Region {
    /// The material's name.
    pub material: String,
    /// What it fills.
    #[serde(flatten)]
    pub extent: Extent,
}

impl Region {
    /// A flat layer between two coordinates along an axis.
    pub fn slab(material: impl Into<String>, axis: Axis, from: f64, to: f64) -> Self {
        Self { material: material.into(), extent: Extent::Slab(Slab { axis, from, to }) }
    }

    /// A volume group of the mesh, by name or tag.
    pub fn group(material: impl Into<String>, group: impl Into<GroupId>) -> Self {
        Self { material: material.into(), extent: Extent::Group(group.into()) }
    }
}

/// What a region fills.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    /// A flat layer.
    Slab(Slab),
    /// A volume group of the mesh.
    Group(GroupId),
}

/// All the space between two planes across an axis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { axis = "z", from = "12 mm", to = "15 mm" }"#)]
pub struct Slab {
    /// The axis across the planes.
    #[serde(deserialize_with = "value::word")]
    pub axis: Axis,
    /// The lower plane's coordinate, in m.
    #[serde(deserialize_with = "value::length")]
    pub from: f64,
    /// The upper plane's coordinate, in m.
    #[serde(deserialize_with = "value::length")]
    pub to: f64,
}

/// A coordinate axis. `axis as usize` indexes a point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    /// The first.
    X,
    /// The second.
    Y,
    /// The third.
    Z,
}

/// How a case refers to a physical group of a mesh.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a group's name or its whole-number tag")]
pub enum GroupId {
    /// By its name.
    Name(String),
    /// By its number.
    Tag(i64),
}

impl From<&str> for GroupId {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl From<i64> for GroupId {
    fn from(tag: i64) -> Self {
        Self::Tag(tag)
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Tag(tag) => tag.fmt(f),
        }
    }
}

/// A region as a file spells it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
struct RegionTable {
    material: String,
    slab: Option<Slab>,
    group: Option<GroupId>,
}

impl TryFrom<RegionTable> for Region {
    type Error = String;

    fn try_from(RegionTable { material, slab, group }: RegionTable) -> Result<Self, String> {
        let extent = value::one_of([("slab", slab.map(Extent::Slab)), ("group", group.map(Extent::Group))])?;
        Ok(Self { material, extent })
    }
}
