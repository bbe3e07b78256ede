//! Writing binary MSH 4.1.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use fem_core::vector::{ravel, unravel};
use fem_core::{Face, Mesh, Point};

use super::element::{CUBE, Kind, Node, Shape};
use super::numbering::{Site, number};
use crate::{Error, Result};

/// Writes a mesh and its groups as binary MSH 4.1.
///
/// Vertices keep their order. So do cells, except that those in the same volume groups are written together.
pub fn write(path: impl AsRef<Path>, mesh: &Mesh) -> Result<()> {
    let path = path.as_ref();
    let layout = Layout::new(mesh).map_err(|message| Error::input(path, message))?;
    let written = File::create(path).and_then(|file| layout.write(&mut BufWriter::with_capacity(1 << 20, file)));
    written.map_err(|error| Error::system(path, format!("cannot write the file: {error}")))
}

/// Elements that are in the same physical groups.
struct Entity {
    dimension: i32,
    /// The elements' type.
    code: i32,
    physical_tags: Vec<i32>,
    /// Each element's cell, and its entry in [`Layout::lattices`].
    elements: Vec<(u32, u8)>,
}

/// The entry of [`Layout::lattices`] for a whole cell, after those of its six sides.
const WHOLE: u8 = 6;

/// A mesh in Gmsh's terms.
struct Layout<'a> {
    mesh: &'a Mesh,
    /// The nodes of each side and of the whole cell, in Gmsh's order, as indices into a cell's lattice.
    lattices: Vec<Vec<usize>>,
    /// The node at each point of each cell's lattice.
    nodes: Vec<u32>,
    /// Surfaces, then volumes. Tags count from 1 through both.
    entities: Vec<Entity>,
}

impl<'a> Layout<'a> {
    fn new(mesh: &'a Mesh) -> std::result::Result<Self, String> {
        let (order, shape) = (mesh.order(), [mesh.order() + 1; 3]);
        let code = |shape| Kind::code(shape, order).ok_or_else(|| format!("Gmsh has no hexahedra of order {order}"));
        let codes = [code(Shape::Quadrilateral)?, code(Shape::Hexahedron)?];
        if mesh.cells() * shape[0].pow(3) > u32::MAX as usize {
            return Err(format!("{} cells of order {order} are too many to write", mesh.cells()));
        }
        let (mut faces, mut cells) = (BTreeMap::<Face, Vec<i32>>::new(), vec![Vec::new(); mesh.cells()]);
        for group in mesh.groups() {
            let tag = i32::try_from(group.tag).ok().filter(|&tag| tag >= 0 && !group.name.contains(['\n', '\r']));
            let tag =
                tag.ok_or_else(|| format!("MSH cannot hold the tag {} or the name {:?}", group.tag, group.name))?;
            group.faces.iter().for_each(|&face| faces.entry(face).or_default().push(tag));
            group.cells.iter().for_each(|&cell| cells[cell as usize].push(tag));
        }
        let mut entities = gather(2, codes[0], faces.into_iter().map(|(face, tags)| ((face.cell, face.side), tags)));
        entities.extend(gather(3, codes[1], (0..).map(|cell| (cell, WHOLE)).zip(cells)));

        let side =
            |face: &&[usize]| Shape::Quadrilateral.lattice(&face.iter().map(|&c| CUBE[c]).collect::<Vec<_>>(), order);
        let lattices = Shape::Hexahedron.faces().iter().map(side).chain([Shape::Hexahedron.lattice(&CUBE, order)]);
        let lattices = lattices.map(|nodes| nodes.into_iter().map(|node| ravel(node, shape)).collect()).collect();
        let sites: Vec<Site> = (0..shape[0].pow(3)).map(|q| site(unravel(q, shape), order)).collect();
        Ok(Self { mesh, lattices, nodes: number(mesh.corners().as_flattened(), 8, &sites), entities })
    }

    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(b"$MeshFormat\n4.1 1 8\n")?;
        ints(out, [1])?;
        writeln!(out, "\n$EndMeshFormat\n$PhysicalNames\n{}", self.mesh.groups().len())?;
        for group in self.mesh.groups() {
            writeln!(out, "{} {} \"{}\"", group.dimension, group.tag, group.name)?;
        }
        out.write_all(b"$EndPhysicalNames\n$Entities\n")?;
        self.write_entities(out)?;
        out.write_all(b"\n$EndEntities\n$Nodes\n")?;
        self.write_nodes(out)?;
        out.write_all(b"\n$EndNodes\n$Elements\n")?;
        self.write_elements(out)?;
        out.write_all(b"\n$EndElements\n")?;
        out.flush()
    }

    fn write_entities(&self, out: &mut impl Write) -> io::Result<()> {
        sizes(out, (0..4).map(|dimension| self.entities.iter().filter(|e| e.dimension == dimension).count()))?;
        let bounds = self.mesh.bounds();
        for (tag, entity) in (1..).zip(&self.entities) {
            ints(out, [tag])?;
            reals(out, &bounds)?;
            sizes(out, [entity.physical_tags.len()])?;
            ints(out, entity.physical_tags.iter().copied())?;
            sizes(out, [0])?;
        }
        Ok(())
    }

    /// All nodes are in one block, on the last volume.
    fn write_nodes(&self, out: &mut impl Write) -> io::Result<()> {
        let count = self.nodes.iter().max().map_or(0, |&last| last as usize + 1);
        let mut positions = vec![[0.0; 3]; count];
        let points = (0..self.mesh.cells()).flat_map(|cell| self.mesh.cell_points(cell));
        self.nodes.iter().zip(points).for_each(|(&node, &point)| positions[node as usize] = point);
        sizes(out, [1, count, 1, count])?;
        ints(out, [3, self.entities.len() as i32, 0])?;
        sizes(out, [count].into_iter().chain(1..=count))?;
        reals(out, &positions)
    }

    fn write_elements(&self, out: &mut impl Write) -> io::Result<()> {
        let count = self.entities.iter().map(|entity| entity.elements.len()).sum();
        sizes(out, [self.entities.len(), count, 1, count])?;
        let (each, mut element_tags) = (self.lattices[usize::from(WHOLE)].len(), 1..);
        for (tag, entity) in (1..).zip(&self.entities) {
            ints(out, [entity.dimension, tag, entity.code])?;
            sizes(out, [entity.elements.len()])?;
            for &(cell, lattice) in &entity.elements {
                let nodes = self.lattices[usize::from(lattice)].iter().map(|q| self.nodes[cell as usize * each + q]);
                sizes(out, element_tags.next().into_iter().chain(nodes.map(|node| node as usize + 1)))?;
            }
        }
        Ok(())
    }
}

/// Sorts elements into entities by their physical tags.
fn gather(dimension: i32, code: i32, elements: impl Iterator<Item = ((u32, u8), Vec<i32>)>) -> Vec<Entity> {
    let mut sets = BTreeMap::<Vec<i32>, Vec<_>>::new();
    elements.for_each(|(element, tags)| sets.entry(tags).or_default().push(element));
    sets.into_iter().map(|(physical_tags, elements)| Entity { dimension, code, physical_tags, elements }).collect()
}

/// A point of a cell's lattice, by its trilinear weights times `order^3`.
fn site(node: Node, order: usize) -> Site {
    let weight = |c: usize| (0..3).map(|d| if c >> d & 1 == 1 { node[d] } else { order - node[d] } as u32).product();
    (0..8).map(|c| (c, weight(c))).filter(|&(_, weight)| weight > 0).collect()
}

fn ints(out: &mut impl Write, values: impl IntoIterator<Item = i32>) -> io::Result<()> {
    values.into_iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))
}

fn sizes(out: &mut impl Write, values: impl IntoIterator<Item = usize>) -> io::Result<()> {
    values.into_iter().try_for_each(|value| out.write_all(&(value as u64).to_le_bytes()))
}

fn reals(out: &mut impl Write, points: &[Point]) -> io::Result<()> {
    points.as_flattened().iter().try_for_each(|value| out.write_all(&value.to_le_bytes()))
}
