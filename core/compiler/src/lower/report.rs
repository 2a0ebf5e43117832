//! `print` and `require`: a thread claims a record in the log and fills it in.

use super::expr::Env;
use super::kernel::{Lowered, Lowerer};
use tintype_ir::{ExprId, ExprKind, MessagePart, ReportKind, Type};
use tintype_plan::{AtomicOp, Binary, Log, Shape, Stmt, Word};

impl Lowerer<'_> {
    pub fn report(&mut self, env: &mut Env, expr: ExprId) -> Lowered {
        let exprs = &self.pipeline.exprs;
        let ExprKind::Report { kind, when, ref message, .. } = exprs[expr].kind else {
            unreachable!("matched as a report")
        };
        let log = self.context.buffers.log.as_ref().expect("a pipeline that reports has a log");
        let mut words = vec![self.build.uint(self.context.analysis.report_numbers[&expr])];
        for part in message {
            if let MessagePart::Value(shown) = *part {
                let (value, ty) = (self.eval(env, shown)?, exprs[shown].ty);
                let value = if ty == Type::Bool { self.build.cast(value, ty, Type::U32) } else { value };
                words.extend(self.build.words(value));
            }
        }
        let fires = self.eval(env, when)?;
        self.when(fires, |this| {
            let memory = this.bind_buffer(log.buffer, Word::U32, true);
            let build = &mut this.build;
            build.memories[memory].shape = Shape::Atomic;
            // Only the first failure is kept, in the record before the prints.
            let (op, counter, room, first_record) = match kind {
                ReportKind::Print => (AtomicOp::Add, Log::PRINT_COUNTER, log.capacity, 1),
                ReportKind::Failure => (AtomicOp::Or, Log::FAILURE_COUNTER, 1, 0),
            };
            let (index, value, earlier) = (build.int(counter.into()), build.uint(1), build.bound(Word::U32));
            build.write(memory, Stmt::Atomic { op, memory, index, value, old: Some(earlier) });
            let fits = build.with(Binary::Lt, earlier, room.into());
            this.when(fits, |this| {
                let record = this.build.bitcast(earlier, Word::I32);
                let record = this.build.form(record).offset(first_record).scaled(log.record_words.into());
                for (place, word) in (i64::from(Log::HEADER_WORDS)..).zip(words) {
                    let index = this.build.materialise(record.clone().offset(place));
                    this.build.store(memory, index, word);
                }
                Ok(())
            })
        })
    }
}
