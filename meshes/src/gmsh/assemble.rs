//! From a file's nodes and elements to a mesh.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fem_core::vector::{add_scaled, bounds, norm, ravel, sub, unravel};
use fem_core::{Face, Group, Mesh, Point};
use rayon::prelude::*;

use super::element::Shape;
use super::numbering::{number, sorted};
use super::parse::{Batch, Contents, Element};
use super::template::{Template, trilinear};
use super::{Fault, Import, Parsed};

/// Positions count as the same within this share of the size of a cell or mesh. Gmsh's own error is near 1e-11.
const ROUNDING: f64 = 1e-9;

pub(super) fn import(contents: Contents) -> Parsed<Import> {
    let (batch, template) = volume_batch(&contents)?;
    if batch.node_tags.len().max(8 * batch.elements.len() * template.cells.len()) > u32::MAX as usize {
        return Err(Fault::overall(format!("{} are too many", batch.kind.describe(batch.elements.len()))));
    }
    let index = NodeIndex::new(&contents)?;
    let volume = Volume::new(batch, &template, index.resolve(batch)?);
    let groups = volume.groups(&contents, &index)?;
    let (order, points) = straighten(batch.kind.order, volume.points(&contents.positions));
    let mesh = Mesh::new(order, volume.corners(), points, groups).map_err(|error| match error {
        fem_core::Error::Tangled { cell, .. } => {
            let element = &batch.elements[volume.distinct[cell / template.cells.len()]];
            Fault::at(element.offset, format!("element {}: {error}", element.tag))
        }
        _ => Fault::overall(error.to_string()),
    })?;
    let split_tetrahedra = (batch.kind.shape == Shape::Tetrahedron).then_some(volume.distinct.len());
    Ok(Import { mesh, split_tetrahedra, geometry_order: batch.kind.order })
}

/// The file's three-dimensional elements, if they are of one usable type.
fn volume_batch(contents: &Contents) -> Parsed<(&Batch, Template)> {
    let batches = contents.batches.values().filter(|batch| !batch.elements.is_empty());
    let dimension = batches.clone().map(|batch| batch.kind.shape.dimension()).max();
    let dimension = dimension.ok_or_else(|| Fault::overall("the file holds no elements"))?;
    let mut top: Vec<&Batch> = batches.filter(|batch| batch.kind.shape.dimension() == dimension).collect();
    top.sort_by_key(|batch| std::cmp::Reverse(batch.elements.len()));
    let held = top.iter().map(|batch| batch.kind.describe(batch.elements.len())).collect::<Vec<_>>().join(", ");
    let message = match (dimension, top.len()) {
        (3, 1) => match Template::new(top[0].kind) {
            Some(template) => return Ok((top[0], template)),
            None => format!("the mesh holds {held}, but its cells must be hexahedra or complete tetrahedra"),
        },
        (3, _) => format!("this is a mixed mesh of {held}: it must be all hexahedra or all tetrahedra, of one order"),
        _ => format!(
            "this is a {dimension}D mesh of {held}, with no volume elements: mesh it with `gmsh -3`, and if it has \
             physical groups put the volumes in one, or Gmsh leaves them out"
        ),
    };
    Err(Fault::at(top[top.len() - 1].elements[0].offset, message))
}

/// Finds a node by its tag: in a table up to a few times the number of nodes, and in a map beyond.
struct NodeIndex {
    table: Vec<Option<u32>>,
    beyond: HashMap<u64, Option<u32>>,
}

impl NodeIndex {
    /// A tag may come twice, if it has the same position each time.
    fn new(Contents { node_tags, positions, .. }: &Contents) -> Parsed<Self> {
        let count = u32::try_from(node_tags.len()).map_err(|_| Fault::overall("the file has 2^32 nodes or more"))?;
        let mut index = Self { table: vec![None; 4 * node_tags.len()], beyond: HashMap::new() };
        let [low, high] = bounds(positions.iter().copied());
        for (node, &tag) in (0..count).zip(node_tags) {
            let slot = usize::try_from(tag).ok().and_then(|tag| index.table.get_mut(tag));
            let first = *slot.unwrap_or_else(|| index.beyond.entry(tag).or_default()).get_or_insert(node);
            let [here, there] = [first, node].map(|node| positions[node as usize]);
            if norm(sub(here, there)) > ROUNDING * norm(sub(high, low)) {
                return Err(Fault::overall(format!("node {tag} is defined twice: at {here:?} and at {there:?}")));
            }
        }
        Ok(index)
    }

    fn get(&self, tag: u64) -> Option<u32> {
        *usize::try_from(tag).ok().and_then(|tag| self.table.get(tag)).or_else(|| self.beyond.get(&tag))?
    }

    /// The nodes of a batch's elements.
    fn resolve(&self, batch: &Batch) -> Parsed<Vec<u32>> {
        let nodes: Vec<u32> = batch.node_tags.par_iter().map(|&tag| self.get(tag).unwrap_or(u32::MAX)).collect();
        let Some(missing) = nodes.iter().position(|&node| node == u32::MAX) else { return Ok(nodes) };
        let (Element { tag, offset, .. }, node) =
            (&batch.elements[missing / batch.kind.nodes()], batch.node_tags[missing]);
        Err(Fault::at(*offset, format!("element {tag} has node {node}, which the file does not define")))
    }
}

/// The three-dimensional elements. Those with the same corners are one, since MSH 2.2 repeats an element for each
/// physical group that it is in.
struct Volume<'a> {
    batch: &'a Batch,
    template: &'a Template,
    /// The nodes of all the batch's elements.
    nodes: Vec<u32>,
    /// The batch's elements that repeat no earlier one.
    distinct: Vec<usize>,
    /// For each of the batch's elements, its place among the distinct ones.
    places: Vec<u32>,
}

impl<'a> Volume<'a> {
    fn new(batch: &'a Batch, template: &'a Template, nodes: Vec<u32>) -> Self {
        let corners = batch.kind.shape.corners();
        let key =
            |(element, nodes): (usize, &[u32])| (sorted(nodes[..corners].iter().copied(), u32::MAX), element as u32);
        let mut keys: Vec<([u32; 8], u32)> = nodes.par_chunks(batch.kind.nodes()).enumerate().map(key).collect();
        keys.par_sort_unstable();
        let mut firsts = vec![0; keys.len()];
        for copies in keys.chunk_by(|a, b| a.0 == b.0) {
            copies.iter().for_each(|&(_, element)| firsts[element as usize] = copies[0].1 as usize);
        }
        let (mut distinct, mut places) = (Vec::new(), Vec::new());
        for (element, first) in firsts.into_iter().enumerate() {
            places.push(if first == element { distinct.len() as u32 } else { places[first] });
            distinct.extend((first == element).then_some(element));
        }
        Self { batch, template, nodes, distinct, places }
    }

    fn nodes_of(&self, element: usize) -> &[u32] {
        let each = self.batch.kind.nodes();
        &self.nodes[element * each..][..each]
    }

    fn corners(&self) -> Vec<[u32; 8]> {
        let (count, Template { sites, cells, .. }) = (self.batch.kind.shape.corners(), self.template);
        let mut vertices = vec![0; self.distinct.len() * count];
        let elements = vertices.par_chunks_mut(count).zip(&self.distinct);
        elements.for_each(|(vertices, &element)| vertices.copy_from_slice(&self.nodes_of(element)[..count]));
        let numbers = number(&vertices, count, sites);
        let corners = |i: usize| cells[i % cells.len()].map(|site| numbers[i / cells.len() * sites.len() + site]);
        (0..self.distinct.len() * cells.len()).into_par_iter().map(corners).collect()
    }

    fn points(&self, positions: &[Point]) -> Vec<Point> {
        let stencils = &self.template.stencils;
        let mut points = vec![[0.0; 3]; self.distinct.len() * stencils.len()];
        let elements = points.par_chunks_mut(stencils.len()).zip(&self.distinct);
        elements.for_each_init(Vec::new, |nodes, (points, &element)| {
            // A loop that only gathers lets the cache misses of a shuffled file overlap.
            nodes.clear();
            nodes.extend(self.nodes_of(element).iter().map(|&node| positions[node as usize]));
            for (point, stencil) in points.iter_mut().zip(stencils) {
                *point = stencil.iter().fold([0.0; 3], |sum, &(i, weight)| add_scaled(sum, weight, nodes[i]));
            }
        });
        points
    }

    fn groups(&self, contents: &Contents, index: &NodeIndex) -> Parsed<Vec<Group>> {
        let used = contents.physical_tags.iter().flat_map(|(key, tags)| tags.iter().map(|&tag| (key.0, tag)));
        let empty = |key @ (dimension, tag)| {
            let name = contents.names.get(&key).cloned().unwrap_or_default();
            (key, Group { name, tag, dimension, ..Group::default() })
        };
        let keys: BTreeSet<_> = used.chain(contents.names.keys().copied()).collect();
        let mut groups: BTreeMap<(usize, i64), Group> = keys.into_iter().map(empty).collect();
        let tags = |dimension, element: &Element| {
            contents.physical_tags.get(&(dimension, element.entity)).into_iter().flatten()
        };

        let cells = self.template.cells.len() as u32;
        for (element, place) in self.batch.elements.iter().zip(&self.places) {
            for &tag in tags(3, element) {
                groups.entry((3, tag)).or_default().cells.extend(place * cells..(place + 1) * cells);
            }
        }
        for batch in contents.batches.values().filter(|batch| batch.kind.shape.dimension() == 2) {
            for (element, found) in
                batch.elements.iter().zip(self.find_faces(batch, index, contents.positions.len())?)
            {
                let Some((place, face)) = found else { continue };
                let faces = self.template.faces[face].iter().map(|&f| Face { cell: place * cells + f.cell, ..f });
                tags(2, element).for_each(|&tag| groups.entry((2, tag)).or_default().faces.extend(faces.clone()));
            }
        }
        for group in groups.values_mut() {
            group.cells.sort_unstable();
            group.cells.dedup();
            group.faces.sort_unstable();
            group.faces.dedup();
        }
        Ok(groups.into_values().collect())
    }

    /// For each of some triangles or quadrilaterals, the first distinct element that has it as a face, and which.
    fn find_faces(&self, batch: &Batch, index: &NodeIndex, node_count: usize) -> Parsed<Vec<Option<(u32, usize)>>> {
        let (nodes, corners) = (index.resolve(batch)?, batch.kind.shape.corners());
        let keys: Vec<[u32; 4]> =
            nodes.chunks(batch.kind.nodes()).map(|nodes| sorted(nodes[..corners].iter().copied(), u32::MAX)).collect();
        // Most faces have a corner that is on no surface, and need no look-up.
        let mut on_surface = vec![false; node_count];
        nodes.iter().for_each(|&node| on_surface[node as usize] = true);
        let on_surface = &on_surface;
        let candidates = self.distinct.par_iter().enumerate().flat_map_iter(|(place, &element)| {
            let nodes = self.nodes_of(element);
            self.batch.kind.shape.faces().iter().enumerate().filter_map(move |(face, corners)| {
                let vertices = corners.iter().map(|&corner| nodes[corner]);
                let wanted = vertices.clone().all(|node| on_surface[node as usize]);
                wanted.then(|| (sorted(vertices, u32::MAX), (place as u32, face)))
            })
        });
        let mut faces: Vec<([u32; 4], (u32, usize))> = candidates.collect();
        faces.par_sort_unstable();
        let find =
            |key: &[u32; 4]| faces.get(faces.partition_point(|f| f.0 < *key)).filter(|f| f.0 == *key).map(|f| f.1);
        Ok(keys.par_iter().map(find).collect())
    }
}

/// Lattices of `order`, or only their corners if that is enough for every cell.
fn straighten(order: usize, points: Vec<Point>) -> (usize, Vec<Point>) {
    let (shape, each) = ([order + 1; 3], (order + 1).pow(3));
    let corners: [usize; 8] = std::array::from_fn(|c| ravel(unravel(c, [2; 3]).map(|i| i * order), shape));
    let weights: Vec<[f64; 8]> = (0..each).map(|q| trilinear(unravel(q, shape), order)).collect();
    let is_trilinear = |cell: &[Point]| {
        // The second term is the rounding of the coordinates, which counts in a small cell far from the origin.
        let tolerance = ROUNDING * norm(sub(cell[each - 1], cell[0])) + 16.0 * f64::EPSILON * norm(cell[0]);
        cell.iter().zip(&weights).all(|(&point, weights)| {
            let terms = corners.iter().zip(weights);
            norm(terms.fold([0.0; 3], |sum, (&q, &weight)| add_scaled(sum, weight, sub(cell[q], point)))) <= tolerance
        })
    };
    if order == 1 || !points.par_chunks(each).all(is_trilinear) {
        return (order, points);
    }
    (1, points.par_chunks(each).flat_map_iter(|cell| corners.map(|q| cell[q])).collect())
}
