//! Annular arrays.

use fem_core::Point;
use serde::Serialize;

/// Rings of a bowl, each with its own amplitude and phase. Lengths are in m.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Annular {
    /// The apex.
    pub position: Point,
    /// From the apex towards the centre of the sphere, of any length.
    pub direction: Point,
    /// The radius of the sphere.
    pub curvature_radius: f64,
    /// Each ring's inner and outer diameter, from the middle out.
    pub rings: Vec<[f64; 2]>,
    /// The diameter of the bowl, if it is wider than the last ring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diameter: Option<f64>,
    /// The diameter of a hole, which lies within the first ring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hole_diameter: Option<f64>,
    /// A factor for each ring. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amplitudes: Option<Vec<f64>>,
    /// A phase for each ring, in radians. The default is 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phases: Option<Vec<f64>>,
    /// Or how far beyond the exit plane the amplitude peaks in free water.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focal_depth: Option<f64>,
    /// How far that plane is from the apex. The default is the plane of the bowl's rim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_plane: Option<f64>,
}

impl Annular {
    /// The diameter of the bowl.
    pub(crate) fn aperture(&self) -> f64 {
        self.diameter.or(self.rings.last().map(|ring| ring[1])).unwrap_or(0.0)
    }

    /// How far the exit plane is from the apex.
    pub(crate) fn exit(&self) -> f64 {
        let (radius, rim) = (self.curvature_radius, self.aperture() / 2.0);
        self.exit_plane.unwrap_or(radius - (radius * radius - rim * rim).sqrt())
    }

    /// How far from the apex the `focal_depth` is.
    pub(crate) fn peak_depth(&self) -> Option<f64> {
        self.focal_depth.map(|depth| self.exit() + depth)
    }
}
