//! The sweep of a form. It has the patches of the stiffness, and finishes their borders in the same way.

use rayon::prelude::*;

use super::{Local, PatchSweep, set_lane};
use crate::cpu::batch::Batches;
use crate::cpu::integrand::{Plan, Task};
use crate::cpu::memory::{Ahead, Aligned};
use crate::cpu::simd::Scalar;
use crate::cpu::update::Job;
use crate::cpu::{Engine, Sweep};
use crate::forms::{Integral, Integrand};
use crate::pass::Function;
use crate::space::Patch;
use crate::vector::norm;
use crate::{Field, Operator, Program, Result, Space};

/// A back end's integrands.
#[derive(Default)]
pub struct FormSweep<T> {
    /// Each with its [`Integrand::factors`], if the stiffness' metric can serve it.
    integrands: Vec<(Integrand, Option<Function>)>,
    /// For each patch, the monomials of its cells. They are made for the first integrand.
    shapes: Vec<Aligned<T>>,
    /// Whether all cells are parallelepipeds.
    affine: bool,
}

impl<T: Scalar> FormSweep<T> {
    pub fn prepare(&mut self, operator: &Operator, lanes: usize, integrand: Integrand) -> Result<Integral> {
        let (mesh, dofmap) = Integrand::cells(operator.space())?;
        let shapes = |patch: &Patch| {
            let mut shapes = Vec::new();
            for batch in dofmap.order()[patch.cells.clone()].chunks(lanes) {
                let start = shapes.len();
                for lane in 0..lanes {
                    let terms = mesh.monomials(batch[lane.min(batch.len() - 1)] as usize);
                    set_lane(&mut shapes, start, [lane, lanes], terms.as_flattened());
                }
            }
            Aligned::collect(&shapes)
        };
        let affine = |cell| {
            let terms = mesh.monomials(cell);
            let shortest = [1, 2, 4].map(|term| norm(terms[term])).into_iter().fold(f64::INFINITY, f64::min);
            [3, 5, 6, 7].into_iter().all(|term| norm(terms[term]) <= 1e-14 * shortest)
        };
        if self.integrands.is_empty() {
            self.shapes = dofmap.patches().par_iter().map(shapes).collect();
            self.affine = mesh.order() == 1 && (0..mesh.cells()).all(affine);
        }
        let factors = integrand.factors().filter(|_| (0..mesh.cells()).all(|cell| operator.diffusion(cell) == 1.0));
        self.integrands.push((integrand, factors));
        Ok(Integral(self.integrands.len() - 1))
    }

    /// See [`crate::Backend::integrate`].
    pub(in crate::cpu) fn run(
        engine: &mut Engine<T>,
        integral: Integral,
        inputs: &[Field],
        outputs: &[Field],
        parameters: &[f64],
    ) -> Result<()> {
        let Engine { operator, loops, sweep, fields, forms, spare, .. } = engine;
        let (space, (integrand, factors)) = (operator.space(), integral.among(&forms.integrands)?);
        integrand.check(space, inputs, outputs)?;
        let Sweep::Patches(sweep) = sweep else { unreachable!("the check found a mesh") };
        // The update of a pass moves the sums to the outputs.
        let program = &Program::trace(|pass| outputs.iter().for_each(|&field| pass.store(field, pass.sweep(field))));
        let pointers = outputs.iter().chain(inputs).map(|&field| Ok((field, fields.get_mut(field)?.pointer())));
        let fields = pointers.collect::<Result<_>>()?;
        let job = Job { loops: &**loops, program, instructions: Vec::new(), coefficients: &[], fields, spare };
        let total = sweep.total();
        if sweep.slots.len() < outputs.len() * total {
            sweep.slots = Aligned::zeros(outputs.len() * total);
        }
        let slots = sweep.slots.pointer() as usize;
        forms.sweep_patches(sweep, space, &job, &Plan::new(integrand, factors.as_ref(), parameters)?, [slots, total]);
        sweep.finish_borders(&job, total);
        Ok(())
    }

    /// The job's fields are the outputs and then the inputs. The slots start at the address `slots`, and there are
    /// `total` for each output.
    fn sweep_patches(
        &self,
        sweep: &PatchSweep<T>,
        space: &Space,
        job: &Job<T>,
        plan: &Plan<T>,
        [slots, total]: [usize; 2],
    ) {
        let (outputs, pitch) = (job.program.inputs.len(), sweep.pitch);
        let order = Integrand::cells(space).map_or(1, |(mesh, _)| mesh.order());
        let nodal = (outputs + plan.gathered.len()) * pitch;
        job.tasks(
            sweep.locals.len(),
            nodal + plan.room(space.basis().size()) * job.loops.lanes(),
            &|index, updater, room, _| {
                let (local @ Local { patch, others, nodes, geometry, .. }, room) =
                    (&sweep.locals[index], room.pointer());
                let fields: Vec<*const T> = job.fields[outputs..].iter().map(|field| field.1.cast_const()).collect();
                let ([inside, between], mut ahead) = (&patch.interior, Ahead::default());
                if let Some(next) = sweep.locals.get(index + 1) {
                    plan.gathered.iter().for_each(|&input| next.ask_for(fields[input], &mut ahead));
                    ahead.add(next.nodes.as_ptr(), next.nodes.len());
                    let shapes = if plan.scaled && sweep.trilinear { &next.geometry } else { &self.shapes[index + 1] };
                    ahead.add(shapes.as_ptr(), shapes.len());
                }
                // SAFETY: the integrand was checked against its fields, so nothing writes to an input. The patch's own
                // numbers are below the pitch, and no other task has its slots or its interior.
                unsafe {
                    let own_slots = |c: usize| (slots as *mut T).add(c * total + local.slots.start);
                    let input = |(c, &input): (usize, &usize)| {
                        let copy = room.add((outputs + c) * pitch);
                        [between].into_iter().chain(others).fold(copy, |to, nodes| {
                            job.loops.copy(fields[input].add(nodes.start), to, nodes.len());
                            to.add(nodes.len())
                        });
                        [fields[input].add(inside.start), copy.cast_const()]
                    };
                    let result = |c: usize| {
                        ahead.add(own_slots(c), local.slots.len());
                        patch
                            .interior
                            .iter()
                            .for_each(|nodes| ahead.add(job.fields[c].1.add(nodes.start), nodes.len()));
                        let sums = room.add(c * pitch);
                        sums.write_bytes(0, between.len() + local.slots.len());
                        [job.fields[c].1.add(inside.start), sums]
                    };
                    let task = Task {
                        plan,
                        batches: Batches {
                            element: &sweep.element,
                            cells: patch.cells.len(),
                            nodes,
                            geometry,
                            trilinear: sweep.trilinear,
                        },
                        shapes: &self.shapes[index],
                        order,
                        affine: self.affine,
                        inputs: &plan.gathered.iter().enumerate().map(input).collect::<Vec<_>>(),
                        results: &(0..outputs).map(result).collect::<Vec<_>>(),
                        fields: (&fields, patch.cells.start),
                        room: room.add(nodal),
                    };
                    job.loops.integrate(&task, &mut ahead);
                    for (c, [_, sums]) in task.results.iter().enumerate() {
                        job.loops.copy(sums.add(between.len()), own_slots(c), local.slots.len());
                    }
                    updater.update(between.clone(), room, pitch);
                }
            },
        );
    }
}
