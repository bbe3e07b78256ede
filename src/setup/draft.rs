//! Chooses the degree and the cells of a case, from their sizes alone.

use std::sync::Arc;

use fem_core::Point;
use fem_core::space::Painting;
use fem_mpi::Team;
use meshes::generate::Limits;

use super::boxed::{Boxed, Cut};
use super::meshed::{self, Layered, Meshed};
use super::steepening::Medium;
use super::{Brief, Cells, Needs, Paint, Site, Size, bowl, emission, material_of, slabs};
use crate::Result;
use crate::case::{Case, Domain, Material};

enum Choice<'a> {
    Box(Boxed<'a>, Cut),
    Mesh(Meshed<'a>, Layered, meshed::Cut),
}

/// The choice of a discretisation, before anything large is allocated.
pub struct Draft<'a> {
    pub size: Size,
    pub needs: Needs,
    pub sites: Vec<Site>,
    /// The materials that occur.
    pub materials: Vec<&'a Material>,
    /// The corners of the domain.
    pub region: [Point; 2],
    pub warnings: Vec<String>,
    choice: Choice<'a>,
}

impl<'a> Draft<'a> {
    pub fn new(case: &'a Case, brief: &Brief, paint: Option<&'a Arc<Paint>>) -> Result<Self> {
        let mut draft = match &case.domain {
            Domain::Box { min, max } => Self::boxed(case, brief, paint, [*min, *max])?,
            Domain::Mesh(mesh) => Self::meshed(case, brief, Meshed::new(case, mesh.clone())?)?,
            Domain::Bowl(shape) => {
                let plain =
                    Self::meshed(case, brief, Meshed::new(case, bowl::mesh(case, *shape, Limits::NONE)?.into())?)?;
                match bowl::graded(case, *shape, &plain.needs)? {
                    Some((mesh, graded)) => Self::meshed(case, brief, Meshed::new(case, mesh.into())?.graded(graded))?,
                    None => plain,
                }
            }
            Domain::File { mesh, unit } => {
                let import = meshes::gmsh::read(mesh).map_err(|error| match error.is_input() {
                    true => case.fault("domain.mesh", error),
                    false => error.into(),
                })?;
                let mut draft = Self::meshed(case, brief, Meshed::new(case, Arc::new(import.mesh.scaled(*unit)))?)?;
                let split = |count| {
                    format!(
                        "each of the mesh's {count} tetrahedra was split into four hexahedra, which need shorter steps than a hexahedral mesh"
                    )
                };
                draft.warnings.extend(import.split_tetrahedra.map(split));
                draft
            }
        };
        let (size, wanted) = (draft.size, draft.needs.nodes_per_wavelength(draft.size.degree));
        if size.nodes_per_wavelength < 0.999 * wanted {
            let (has, degree) = (size.nodes_per_wavelength, size.degree);
            draft.warnings.push(format!(
                "{has:.1} nodes a wavelength may not keep the error under 1%: degree {degree} needs {wanted:.1} here"
            ));
        }
        Ok(draft)
    }

    fn needs(
        (case, brief): (&Case, &Brief),
        corners: [Point; 2],
        materials: &[&Material],
        media: &[Medium],
        sites: &[Site],
        passes: impl Fn(&Site) -> f64,
    ) -> Needs {
        let drive = |(source, site)| (site, emission::pressure(case, source, site), passes(site));
        Needs::new(
            (case, brief),
            corners,
            materials,
            media,
            &case.sources.iter().zip(sites).map(drive).collect::<Vec<_>>(),
        )
    }

    fn boxed(case: &'a Case, brief: &Brief, paint: Option<&'a Arc<Paint>>, region: [Point; 2]) -> Result<Self> {
        let boxed = Boxed::new(case, paint, region)?;
        let boxed = if brief.is_of_old_checkpoint { boxed } else { boxed.with_faintness() };
        let (materials, sites) =
            (boxed.materials(None), case.sources.iter().map(|source| boxed.site(source)).collect::<Vec<_>>());
        let medium = |point| match paint {
            Some(paint) => &paint.kinds[paint.at(point) as usize].material,
            None => material_of(case, boxed.material_at(point)),
        };
        let mut needs =
            Self::needs((case, brief), boxed.hull(), &materials, &[&medium], &sites, |site| boxed.passes(site));
        needs.painted = paint.is_some();
        let boxed = boxed.with_modes(&mut needs, brief.trapped)?;
        let cut = |degree| {
            boxed.cut(
                &needs,
                degree,
                case.solver.nodes_per_wavelength.unwrap_or_else(|| needs.nodes_per_wavelength(degree)),
            )
        };
        let cut = cheapest(case, &needs, cut, |cut| cut.size);
        Ok(Self {
            size: cut.size,
            warnings: slabs::strays(case, boxed.hull()).chain(boxed.warnings(&needs)).collect(),
            needs,
            sites,
            materials,
            region,
            choice: Choice::Box(boxed, cut),
        })
    }

    fn meshed(case: &'a Case, brief: &Brief, meshed: Meshed<'a>) -> Result<Self> {
        let (materials, region, stand_in) = (meshed.materials(), meshed.bounds, bowl::stand_in(case));
        let sites: Vec<Site> =
            stand_in.sources.iter().enumerate().map(|(index, source)| meshed.site(index, source)).collect();
        let uniform: Vec<_> = materials.iter().map(|&material| move |_| material).collect();
        let media: Vec<Medium> = uniform.iter().map(|medium| medium as Medium).collect();
        let mut needs = Self::needs((&stand_in, brief), region, &materials, &media, &sites, |_| 1.0);
        let layered = meshed.layered(&stand_in.sources, &sites, needs.frequency, brief.trapped)?;
        needs.longest_mode = meshed.has_facing_walls(&layered).then_some(f64::INFINITY);
        let (size, cut) = cheapest(case, &needs, |degree| meshed.cut(&layered, &needs, degree), |choice| choice.0);
        if size.nodes_per_wavelength < 3.0 {
            let message = format!(
                "gives {:.2} nodes a wavelength in the mesh's largest cell, and at least 3 are needed: raise it, or leave it out",
                size.nodes_per_wavelength
            );
            return Err(case.fault("solver.degree", message));
        }
        Ok(Self {
            size,
            warnings: slabs::strays(case, region).chain(meshed.warning(&layered)).collect(),
            needs,
            sites,
            materials,
            region,
            choice: Choice::Mesh(meshed, layered, cut),
        })
    }

    pub fn build(self, team: Team) -> Result<Cells> {
        match self.choice {
            Choice::Box(boxed, cut) => boxed.build(&cut, team),
            Choice::Mesh(meshed, layered, cut) => meshed.build(&layered, self.size.degree, cut, team),
        }
    }
}

/// What `with_degree` gives for the case's degree or, without one, for the cheapest that is accurate enough. If a
/// given resolution leaves none that is, the highest degree comes nearest.
pub fn cheapest<T>(case: &Case, needs: &Needs, with_degree: impl Fn(usize) -> T, size: impl Fn(&T) -> Size) -> T {
    let accurate =
        |choice: &T| size(choice).nodes_per_wavelength >= 0.999 * needs.nodes_per_wavelength(size(choice).degree);
    let choices = (2..=8).filter(|_| case.solver.degree.is_none()).map(&with_degree).filter(accurate);
    choices
        .min_by(|a, b| size(a).cost().total_cmp(&size(b).cost()))
        .unwrap_or_else(|| with_degree(case.solver.degree.unwrap_or(8)))
}
