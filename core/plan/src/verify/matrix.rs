//! The rules for the statements of tensor cores, apart from those on the values that they read.

use super::check::{Check, ensure, look_up};
use crate::{Fragment, FragmentRole, Kernel, MatrixAddress, MatrixStmt, Memory, Shape, Space, Word};

/// The most batches of copies that may stay in flight.
const MAX_PENDING: u8 = 7;

pub fn check(kernel: &Kernel, stmt: MatrixStmt) -> Check {
    let width = kernel.workgroup_size[0];
    ensure!(width == Fragment::THREADS, "tensor cores are used in a workgroup that is {width} threads wide");
    let expect = |fragment, wanted: FragmentRole| {
        let found = role(kernel, fragment)?;
        ensure!(found == wanted, "a fragment is {found:?} where {wanted:?} is needed");
        Ok(())
    };
    match stmt {
        MatrixStmt::Clear(sum) => expect(sum, FragmentRole::Sum),
        MatrixStmt::Load { fragment, from } => {
            let role = role(kernel, fragment)?;
            ensure!(role != FragmentRole::Sum, "a sum can't be loaded");
            check_address(kernel, from, role)
        }
        MatrixStmt::Store { fragment, to } => {
            expect(fragment, FragmentRole::Sum)?;
            check_address(kernel, to, FragmentRole::Sum)
        }
        MatrixStmt::MultiplyAdd { sum, left, right } => {
            expect(sum, FragmentRole::Sum)?;
            expect(left, FragmentRole::Left)?;
            expect(right, FragmentRole::Right)
        }
        MatrixStmt::Add { total, part } => expect(total, FragmentRole::Sum).and(expect(part, FragmentRole::Sum)),
        MatrixStmt::Copy { memory, .. } => {
            let Memory { name, shape, .. } = look_up(&kernel.memories, memory, "memory")?;
            ensure!(*shape == Shape::Halves, "{shape:?} memory `{name}` takes no copies");
            Ok(())
        }
        MatrixStmt::AwaitCopies { pending } => {
            ensure!(pending <= MAX_PENDING, "{pending} batches of copies are left pending");
            Ok(())
        }
    }
}

/// The rules for a memory's declaration.
pub fn check_memory(&Memory { space, element, shape, words, .. }: &Memory) -> Check {
    let is_declared_so = match shape {
        Shape::Halves => (space, element) == (Space::Workgroup, Word::U32),
        Shape::Fragments(role) => (space, element) == (Space::Private, role.word()) && words % role.words() == 0,
        Shape::Scalar | Shape::Vector | Shape::Atomic => true,
    };
    ensure!(is_declared_so, "it can't have the shape {shape:?}");
    Ok(())
}

fn role(kernel: &Kernel, Fragment { memory, number }: Fragment) -> Check<FragmentRole> {
    let Memory { name, shape, words, .. } = look_up(&kernel.memories, memory, "memory")?;
    let Shape::Fragments(role) = *shape else { return Err(format!("memory `{name}` holds no fragments")) };
    ensure!(number < words / role.words(), "memory `{name}` has no fragment {number}");
    Ok(role)
}

fn check_address(kernel: &Kernel, address: MatrixAddress, role: FragmentRole) -> Check {
    let Memory { name, space, element, shape, words } = look_up(&kernel.memories, address.memory, "memory")?;
    let wanted = if role == FragmentRole::Sum { Shape::Vector } else { Shape::Halves };
    ensure!((*space, *element, *shape) == (Space::Workgroup, role.word(), wanted), "`{name}` can't hold a {role:?}");
    let line = MatrixAddress { stride: 0, ..address }.span(role);
    ensure!(u64::from(address.stride) >= line, "the lines of a matrix in `{name}` overlap");
    ensure!(address.span(role) <= u64::from(words / 4), "a matrix doesn't fit in `{name}`");
    Ok(())
}
