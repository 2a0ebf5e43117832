//! Transposes the buffers from which an operand would be gathered an element at a time, as those of a convolution are
//! when its channels aren't innermost.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, FuncRef};

use super::Survey;
use super::fusion::Fusion;
use crate::contraction::{Across, Axes, Trace, Transposition, VECTOR};
use crate::schedule::{LoopLevel, Schedule};

impl Survey<'_> {
    /// The same fusion, with each such buffer's rows along its product's innermost loop. Copies may take no more memory
    /// than inlining saves.
    pub(super) fn with_transposed_operands(&self, root: FuncId, fusion: &Fusion) -> Option<Fusion> {
        let (trace, mut transpositions) = (&fusion.trace, Vec::new());
        let mut spare: f32 = fusion.inlined().filter(|&func| self.can_store(func)).map(|func| self.bytes(func)).sum();
        for pass in
            fusion.arrangement.passes.iter().filter(|pass| pass.nested.is_empty() && pass.sweep.order[0].1 >= VECTOR)
        {
            let operands = pass.products.iter().flat_map(|it| [(&it.left, Across::Rows), (&it.right, Across::Columns)]);
            let gathered =
                operands.filter(|&(operand, across)| fusion.operand_effort(pass, operand, across, &pass.sweep).gathers);
            for term in
                trace.reachable(gathered.map(|(operand, _)| operand.value)).into_iter().map(|it| &trace.terms[it])
            {
                let leading = term.operands.iter().position(|&index| trace.terms[index].axes == pass.sweep.innermost());
                let Some((load, leading)) = term.load.zip(leading) else { continue };
                let transposition = Transposition { func: load.func, reader: load.reader, leading };
                let copied = if self.is_transposed_in_place(transposition) { 0.0 } else { self.bytes(load.func) };
                let is_new = load.along_row != Some(term.operands[leading]) && !transpositions.contains(&transposition);
                if is_new
                    && copied <= spare
                    && !self.schedule.func(load.func).has_updates()
                    && !self.schedule.is_wrapped(load.func)
                {
                    spare -= copied;
                    transpositions.push(transposition);
                }
            }
        }
        if transpositions.is_empty() {
            return None;
        }
        let trace =
            Trace::new(self.schedule, root, &|func| fusion.inlined().any(|it| it == func), &transpositions).ok()?;
        let [rows, columns] = [0, 1].map(|side| Axes::dimensions(&fusion.dimensions[side]));
        let arrangement = trace.arrange(rows, columns).ok()?;
        Some(Fusion { trace, arrangement, transpositions, ..fusion.clone() })
    }

    /// Whether the buffer's own kernel can store it so. Otherwise it is copied.
    pub(super) fn is_transposed_in_place(&self, Transposition { func, reader, .. }: Transposition) -> bool {
        let is_default = self.schedule.of(func).storage_order.is_sorted();
        self.is_open(func)
            && is_default
            && !self.schedule.is_output(func)
            && self.readers.of(func).all(|it| it == reader)
    }
}

pub fn emit(schedule: &mut Schedule, transposition: Transposition, is_in_place: bool) -> Result<(), Diagnostic> {
    let Transposition { mut func, reader, leading } = transposition;
    if !is_in_place {
        func = schedule.emit(func, DirectiveKind::In { reader: FuncRef::Defined(reader) })?;
        schedule.compute_at(func, LoopLevel::Root)?;
    }
    let others = schedule.of(func).storage_order.iter().copied().filter(|&dimension| dimension != leading);
    let order: Vec<usize> = [leading].into_iter().chain(others).collect();
    schedule.store_in_order(func, &order)
}
