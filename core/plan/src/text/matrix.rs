//! The statements for tensor cores, as text.

use crate::{Fragment, MatrixAddress, MatrixStmt, MemoryId, ValueId};

pub fn print(stmt: MatrixStmt, memory: impl Fn(MemoryId) -> String, value: impl Fn(ValueId) -> String) -> String {
    let fragment = |fragment: Fragment| format!("{}.matrix[{}]", memory(fragment.memory), fragment.number);
    let address = |address: MatrixAddress| {
        let lines = if address.is_transposed { "columns" } else { "rows" };
        format!("{}.{lines}[{}, every {}]", memory(address.memory), value(address.index), address.stride)
    };
    match stmt {
        MatrixStmt::Clear(sum) => format!("{} = 0", fragment(sum)),
        MatrixStmt::Load { fragment: operand, from } => format!("{} = {}", fragment(operand), address(from)),
        MatrixStmt::Store { fragment: sum, to } => format!("{} = {}", address(to), fragment(sum)),
        MatrixStmt::MultiplyAdd { sum, left, right } => {
            format!("{} += {} * {}", fragment(sum), fragment(left), fragment(right))
        }
        MatrixStmt::StartProduct { sums, left, right, replaces } => {
            let lines = right.panel_stride.map_or("columns".into(), |stride| format!("rows, panels every {stride}"));
            let right =
                format!("{}.panels[{}, {} wide, {lines}]", memory(right.memory), value(right.index), right.width);
            format!("start {} {} {} * {right}", fragment(sums), if replaces { "=" } else { "+=" }, fragment(left))
        }
        MatrixStmt::AwaitProducts { sums } => format!("await_products({})", memory(sums)),
        MatrixStmt::Add { total, part } => format!("{} += {}", fragment(total), fragment(part)),
        MatrixStmt::Copy { memory: to, index, vector, halves } => {
            format!("start_copy({}.x4[{}], {}, {})", memory(to), value(index), value(vector), value(halves))
        }
        MatrixStmt::AwaitCopies { pending } => format!("await_copies({pending})"),
    }
}
