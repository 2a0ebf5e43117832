//! The rules for a kernel's statements: visibility, types, accesses and barriers.
//!
//! Uniformity is WGSL's, except that a load from private memory never counts as uniform. Threads reconverge
//! after every statement, so only an enclosing `If`, or a loop with a `Break`, can keep some from a barrier.

use super::check::{Check, ensure, look_up};
use super::{matrix, types};
use crate::{
    AtomicOp, Binary, Kernel, MatrixStmt, Memory, MemoryId, Op, Plan, Shape, Shuffle, Space, Stmt, Unary, Value,
    ValueId, Word,
};

pub fn check(plan: &Plan, kernel: &Kernel) -> Check {
    let mut checker = BodyChecker {
        plan,
        kernel,
        visible: vec![false; kernel.values.len()],
        varying: vec![false; kernel.values.len()],
        varying_in_subgroup: vec![false; kernel.values.len()],
        scope: Vec::new(),
        used: vec![false; kernel.memories.len()],
        reads_params: false,
        is_divergent: false,
        splits_subgroups: false,
    };
    checker.statements(&kernel.body)?;
    for (memory, used) in kernel.memories.iter().zip(checker.used) {
        ensure!(used, "memory `{}` is never used", memory.name);
    }
    ensure!(checker.reads_params || kernel.params.is_empty(), "the params are never read");
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Load,
    LoadVector,
    Store,
    StoreVector,
    Atomic,
    AtomicUpdate,
}

struct BodyChecker<'a> {
    plan: &'a Plan,
    kernel: &'a Kernel,
    visible: Vec<bool>,
    /// Whether each visible value may differ between the threads of a workgroup.
    varying: Vec<bool>,
    /// The same for the threads of a subgroup.
    varying_in_subgroup: Vec<bool>,
    /// The visible values, in order of definition.
    scope: Vec<ValueId>,
    used: Vec<bool>,
    reads_params: bool,
    /// Whether some threads of a workgroup may skip the current statement.
    is_divergent: bool,
    /// Whether some threads of a subgroup may.
    splits_subgroups: bool,
}

impl<'a> BodyChecker<'a> {
    fn statements(&mut self, block: &[Stmt]) -> Check {
        block.iter().try_for_each(|stmt| self.statement(stmt))
    }

    /// Runs `check` in a scope of its own.
    fn scoped(&mut self, check: impl FnOnce(&mut Self) -> Check) -> Check {
        let outer = self.scope.len();
        check(self)?;
        for id in self.scope.drain(outer..) {
            self.visible[id.index()] = false;
        }
        Ok(())
    }

    fn statement(&mut self, stmt: &Stmt) -> Check {
        match *stmt {
            Stmt::Let(id) => self.compute(id),
            Stmt::Store { memory, index, value } => {
                let element = self.access(Access::Store, memory, index)?;
                self.expect(value, element)
            }
            Stmt::StoreVector { memory, index, values } => {
                let element = self.access(Access::StoreVector, memory, index)?;
                values.iter().try_for_each(|&value| self.expect(value, element))
            }
            Stmt::Atomic { op, memory, index, value, old } => {
                let element = self.access(Access::Atomic, memory, index)?;
                ensure!(element != Word::F32 || op == AtomicOp::Add, "atomic floats can only be added to");
                self.expect(value, element)?;
                old.map_or(Ok(()), |old| self.bind(old, element, true))
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                let element = self.access(Access::AtomicUpdate, memory, index)?;
                ensure!(element != Word::F32, "atomic floats can only be added to");
                ensure!(body.iter().all(|stmt| matches!(stmt, Stmt::Let(_))), "an atomic update holds more than Lets");
                self.bind(old, element, true)?;
                self.scoped(|checker| checker.statements(body).and_then(|()| checker.expect(new, element)))
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                self.expect(condition, Word::Bool)?;
                let outer = (self.is_divergent, self.splits_subgroups);
                self.splits_subgroups |= self.varying_in_subgroup[condition.index()];
                self.is_divergent |= self.varying[condition.index()];
                self.scoped(|checker| checker.statements(then))?;
                self.scoped(|checker| checker.statements(otherwise))?;
                (self.is_divergent, self.splits_subgroups) = outer;
                Ok(())
            }
            Stmt::For { index, count, ref body } => self.scoped(|checker| {
                ensure!(i32::try_from(count).is_ok(), "a loop of {count} steps overflows its index");
                checker.bind(index, Word::I32, false)?;
                let (outer, has_break) =
                    ((checker.is_divergent, checker.splits_subgroups), body.iter().any(Stmt::is_break));
                (checker.is_divergent, checker.splits_subgroups) = (outer.0 || has_break, outer.1 || has_break);
                body.iter().try_for_each(|stmt| match *stmt {
                    Stmt::Break(condition) => checker.expect(condition, Word::Bool),
                    _ => checker.statement(stmt),
                })?;
                (checker.is_divergent, checker.splits_subgroups) = outer;
                Ok(())
            }),
            Stmt::Break(_) => Err("a break is not directly in a loop".into()),
            Stmt::Barrier => {
                ensure!(!self.is_divergent, "a barrier is under a condition that is not uniform");
                Ok(())
            }
            Stmt::Matrix(stmt) => self.matrix(stmt),
            Stmt::Evaluated { func, .. } => {
                ensure!(func.index() < self.plan.func_names.len(), "there is no name for Func {func:?}");
                Ok(())
            }
        }
    }

    fn matrix(&mut self, stmt: MatrixStmt) -> Check {
        matrix::check(self.kernel, stmt)?;
        stmt.memories().for_each(|memory| self.used[memory.index()] = true);
        let MatrixStmt::Copy { memory, index, vector, halves } = stmt else {
            ensure!(!self.splits_subgroups, "tensor cores are used under a condition that varies within a subgroup");
            return Stmt::Matrix(stmt).reads().try_for_each(|index| self.expect(index, Word::I32));
        };
        let element = self.access(Access::StoreVector, memory, index)?;
        let is_from_buffer = match *self.operand(vector)? {
            Value { op: Op::LoadVector { memory, .. }, ty, .. } => {
                ty == element && matches!(self.kernel.memories[memory].space, Space::Global { writable: false, .. })
            }
            _ => false,
        };
        ensure!(is_from_buffer, "{} is copied, and is no vector of a read-only buffer", self.describe(vector));
        self.expect(halves, Word::I32)
    }

    fn compute(&mut self, id: ValueId) -> Check {
        let &Value { op, ty, .. } = self.value(id)?;
        self.operation(id, op, ty).map_err(|message| format!("{}: {message}", self.describe(id)))?;
        let varies_itself = match op {
            Op::ThreadId(_) | Op::Unary(Unary::Subgroup(_), _) | Op::Shuffle { .. } => true,
            Op::Load { memory, .. } | Op::LoadVector { memory, .. } => {
                !matches!(self.kernel.memories[memory].space, Space::Global { writable: false, .. })
            }
            _ => false,
        };
        self.define(id, varies_itself || op.operands().any(|operand| self.varying[operand.index()]))?;
        let in_subgroup = |operand: ValueId| self.varying_in_subgroup[operand.index()];
        self.varying_in_subgroup[id.index()] = match op {
            Op::Shuffle { source: Shuffle::Lane(lane), .. } => in_subgroup(lane),
            _ => varies_itself || op.operands().any(in_subgroup),
        };
        Ok(())
    }

    fn operation(&mut self, id: ValueId, op: Op, ty: Word) -> Check {
        let fits = match op {
            Op::Const(_) => self.scalar(id)? == ty,
            Op::WorkgroupId(axis) | Op::ThreadId(axis) => {
                ensure!(axis < 3, "there is no such axis");
                ty == Word::I32
            }
            Op::Param(index) => {
                self.reads_params = true;
                self.kernel.params.get(index as usize).ok_or("there is no such param")?.ty == ty
            }
            Op::Unary(op, operand) => types::unary_fits(op, self.scalar(operand)?, ty),
            Op::Binary(op, left, right) => {
                let fits = types::binary_fits(op, self.scalar(left)?, self.scalar(right)?, ty);
                self.right_operand(op, right)?;
                fits
            }
            Op::Select { condition, then, otherwise } => {
                [self.scalar(condition)?, self.scalar(then)?, self.scalar(otherwise)?] == [Word::Bool, ty, ty]
                    && ty != Word::F64
            }
            Op::Load { memory, index } => self.access(Access::Load, memory, index)? == ty,
            Op::LoadVector { memory, index } => self.access(Access::LoadVector, memory, index)? == ty,
            Op::Lane { vector, lane } => {
                let vector = self.operand(vector)?;
                ensure!(lane < 4 && matches!(vector.op, Op::LoadVector { .. }), "there is no such lane");
                vector.ty == ty
            }
            Op::Shuffle { value, source, width } => {
                self.shuffle(source, width)?;
                self.scalar(value)? == ty && types::is_word(ty)
            }
            Op::Bound => return Err("only its own statement may define it".into()),
        };
        let operand_types = || op.operands().map(|operand| self.kernel.values[operand].ty).collect::<Vec<_>>();
        ensure!(fits, "it can't give {ty:?} from {:?}", operand_types());
        Ok(())
    }

    /// Every thread that it may read exists and is active.
    fn shuffle(&self, source: Shuffle, width: u8) -> Check {
        ensure!(!self.is_divergent, "a shuffle is under a condition that is not uniform");
        let threads = self.kernel.workgroup_size[0];
        let tiles = width.is_power_of_two() && threads.is_multiple_of(width.into());
        ensure!(tiles, "segments of {width} don't fill a row of {threads} threads");
        match source {
            Shuffle::Lane(lane) => self.expect(lane, Word::U32),
            Shuffle::Xor(bits) | Shuffle::Up(bits) => {
                ensure!(bits < width, "it reaches beyond its segment");
                Ok(())
            }
        }
    }

    /// WGSL rejects these constants even in code that never runs.
    fn right_operand(&self, op: Binary, right: ValueId) -> Check {
        if let Value { op: Op::Const(bits), ty: Word::U32, .. } = self.kernel.values[right] {
            ensure!(bits != 0 || !matches!(op, Binary::Div | Binary::Rem), "the divisor is 0");
            ensure!(bits < 32 || !matches!(op, Binary::Shl | Binary::Shr), "the shift count is {bits}");
        }
        Ok(())
    }

    /// Gives the type of the memory's words.
    fn access(&mut self, access: Access, memory: MemoryId, index: ValueId) -> Check<Word> {
        let &Memory { ref name, space, element, shape, words } = look_up(&self.kernel.memories, memory, "memory")?;
        self.used[memory.index()] = true;
        let (allowed, length) = match access {
            Access::Load => (shape != Shape::Halves, words),
            Access::Store => (!shape.has_vectors(), words),
            Access::LoadVector | Access::StoreVector => (shape.has_vectors(), words / 4),
            Access::Atomic => (shape == Shape::Atomic, words),
            Access::AtomicUpdate => (matches!(shape, Shape::Atomic | Shape::Narrow(_)), words),
        };
        ensure!(allowed, "{shape:?} memory `{name}` takes no {access:?}");
        let reads = matches!(access, Access::Load | Access::LoadVector);
        ensure!(reads || !matches!(space, Space::Global { writable: false, .. }), "memory `{name}` is read-only");
        self.expect(index, Word::I32)?;
        if let Op::Const(bits) = self.kernel.values[index].op {
            ensure!(bits < length, "index {} is outside 0..{length} of memory `{name}`", bits as i32);
        }
        Ok(element)
    }

    fn bind(&mut self, id: ValueId, ty: Word, varying: bool) -> Check {
        let value = self.value(id)?;
        ensure!(value.op == Op::Bound && value.ty == ty, "{} should be a Bound of type {ty:?}", self.describe(id));
        self.define(id, varying)
    }

    fn define(&mut self, id: ValueId, varying: bool) -> Check {
        ensure!(!self.visible[id.index()], "{} is defined twice", self.describe(id));
        self.visible[id.index()] = true;
        (self.varying[id.index()], self.varying_in_subgroup[id.index()]) = (varying, varying);
        self.scope.push(id);
        Ok(())
    }

    fn expect(&self, id: ValueId, expected: Word) -> Check {
        let found = self.scalar(id)?;
        ensure!(found == expected, "{} is {found:?} where {expected:?} is needed", self.describe(id));
        Ok(())
    }

    fn scalar(&self, id: ValueId) -> Check<Word> {
        let value = self.operand(id)?;
        ensure!(!matches!(value.op, Op::LoadVector { .. }), "{} is used as a scalar", self.describe(id));
        Ok(value.ty)
    }

    fn operand(&self, id: ValueId) -> Check<&'a Value> {
        let value = self.value(id)?;
        match value.op {
            Op::Const(bits) => ensure!(types::is_constant(value.ty, bits), "{bits:#x} is no constant {:?}", value.ty),
            _ => ensure!(self.visible[id.index()], "{} is not visible", self.describe(id)),
        }
        Ok(value)
    }

    fn value(&self, id: ValueId) -> Check<&'a Value> {
        look_up(&self.kernel.values, id, "value")
    }

    fn describe(&self, id: ValueId) -> String {
        let value = &self.kernel.values[id];
        let name = value.name.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default();
        format!("{id:?}{name} = {:?}", value.op)
    }
}
