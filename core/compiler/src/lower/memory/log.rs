//! Appends a record to the plan's [`Log`]: a thread claims a slot with an atomic, and fills it if there is room.

use tintype_ir::ReportKind;
use tintype_plan::{AtomicOp, Binary, Log, Shape, Stmt, ValueId, Word};

use super::Access;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

impl Access<'_> {
    pub fn append_to_log(&mut self, kind: ReportKind, record: &[ValueId]) -> Lowered {
        let log = self.cx.buffers.log();
        let memory = self.bind_buffer(log.buffer, Word::U32, true);
        let build = &mut *self.build;
        build.memory_mut(memory).shape = Shape::Atomic;
        // Only the first failure is kept, in the slot before the prints.
        let (op, counter, capacity, first_slot) = match kind {
            ReportKind::Print => (AtomicOp::Add, Log::PRINT_COUNTER, log.capacity, 1),
            ReportKind::Failure => (AtomicOp::Or, Log::FAILURE_COUNTER, 1, 0),
        };
        let (index, value, earlier) = (build.int(counter.into()), build.uint(1), build.statement_result(Word::U32));
        build.write(memory, Stmt::Atomic { op, memory, index, value, old: Some(earlier) });
        let has_room = build.binary_imm(Binary::Lt, earlier, capacity.into());
        self.if_then(has_room, |this| {
            let slot = this.build.bitcast(earlier, Word::I32);
            let start = this.build.affine(slot).offset(first_slot).scaled(log.record_words.into());
            for (offset, &word) in (i64::from(Log::HEADER_WORDS)..).zip(record) {
                let index = this.build.materialise(start.clone().offset(offset));
                this.build.store(memory, index, word);
            }
            Ok(())
        })
    }
}
