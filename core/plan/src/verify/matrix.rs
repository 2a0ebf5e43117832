//! The rules for the statements of tensor cores, apart from those on the values that they read.

use super::check::{Check, ensure, look_up};
use crate::{Fragment, FragmentRole, Kernel, MatrixAddress, MatrixStmt, Memory, Panels, Shape, Space, Word};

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
        MatrixStmt::StartProduct { sums, left, right, .. } => {
            ensure!((1..=16).contains(&right.width), "a product is {} fragments wide", right.width);
            expect(sums, FragmentRole::Sum)?;
            expect(Fragment { number: sums.number + u32::from(right.width) - 1, ..sums }, FragmentRole::Sum)?;
            expect(left, FragmentRole::Left)?;
            check_panels(kernel, right)
        }
        MatrixStmt::AwaitProducts { sums } => expect(Fragment { memory: sums, number: 0 }, FragmentRole::Sum),
        MatrixStmt::Add { total, part } => expect(total, FragmentRole::Sum).and(expect(part, FragmentRole::Sum)),
        MatrixStmt::Copy { memory, .. } => {
            let Memory { name, shape, .. } = look_up(&kernel.memories, memory, "memory")?;
            ensure!(*shape == Shape::Halves, "{shape:?} memory `{name}` takes no copies");
            Ok(())
        }
        MatrixStmt::AwaitCopies { pending } => {
            ensure!(kernel.memories.iter().any(|memory| memory.shape == Shape::Halves), "there are no copies to await");
            ensure!(pending <= MAX_PENDING, "{pending} batches of copies are left pending");
            Ok(())
        }
    }
}

/// The rules for a memory's declaration.
pub fn check_memory(&Memory { space, element, shape, words, .. }: &Memory) -> Check {
    let is_declared_so = match shape {
        Shape::Halves => (space, element) == (Space::Workgroup, Word::U32) && words % 32 == 0,
        Shape::Fragments(role) => (space, element) == (Space::Private, role.word()) && words % role.words() == 0,
        Shape::Narrow(_) => space != Space::Private && element != Word::F32,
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

fn check_panels(kernel: &Kernel, panels: Panels) -> Check {
    let subgroups = kernel.workgroup_threads() / u64::from(Fragment::THREADS);
    ensure!(subgroups.is_multiple_of(Panels::SUBGROUPS.into()), "{subgroups} subgroups don't make runs of four");
    let Memory { name, shape, words, .. } = look_up(&kernel.memories, panels.memory, "memory")?;
    let block = 8 * Panels::LINE;
    ensure!(*shape == Shape::Halves && words.is_multiple_of(4 * block), "`{name}` can't hold panels");
    let is_apart =
        |stride: u32| stride >= Fragment::SIDE * Panels::LINE && stride <= *words / 4 && stride.is_multiple_of(block);
    ensure!(panels.panel_stride.is_none_or(is_apart), "the panels in `{name}` are wrongly spaced");
    ensure!(panels.span() <= u64::from(words / 4), "a matrix doesn't fit in `{name}`");
    Ok(())
}

fn check_address(kernel: &Kernel, address: MatrixAddress, role: FragmentRole) -> Check {
    let Memory { name, space, element, shape, words } = look_up(&kernel.memories, address.memory, "memory")?;
    let holds_sums = (*space, *element, *shape) == (Space::Workgroup, Word::F32, Shape::Vector);
    ensure!(*shape == Shape::Halves || role == FragmentRole::Sum && holds_sums, "`{name}` can't hold a {role:?}");
    let line = MatrixAddress { stride: 0, ..address }.span(role);
    ensure!(u64::from(address.stride) >= line, "the lines of a matrix in `{name}` overlap");
    ensure!(address.span(role) <= u64::from(words / 4), "a matrix doesn't fit in `{name}`");
    Ok(())
}
