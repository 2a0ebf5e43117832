//! Tables as JSON: nested lists, outermost dimension first, of numbers or of an object for each tuple.

use tintype_ir::Scalar;

use super::Table;

/// One table's value, or an object of several.
pub fn write_run(tables: &[Table], text: &mut String) {
    match tables {
        [only] => write_values(only, only.extents(), 0, text),
        _ => write_object(None, tables, text),
    }
    text.push('\n');
}

/// A list with an object for each file.
pub fn write_batch(runs: &[(String, Vec<Table>)], text: &mut String) {
    write_list(runs.len(), ",\n ", text, &|index, text| {
        write_object(Some(("file", &quoted(&runs[index].0))), &runs[index].1, text)
    });
    text.push('\n');
}

/// `first` is a key that says which run this is, and its value.
pub fn write_object(first: Option<(&str, &str)>, tables: &[Table], text: &mut String) {
    text.push('{');
    text.extend(first.map(|(key, value)| format!("\"{key}\": {value}, ")));
    for (index, table) in tables.iter().enumerate() {
        let name =
            if first.is_some_and(|(key, _)| key == table.name) { &format!("{0}.{0}", table.name) } else { &table.name };
        *text += &format!("{}{}: ", if index > 0 { ", " } else { "" }, quoted(name));
        write_values(table, table.extents(), 0, text);
    }
    text.push('}');
}

/// Writes the block with these `extents` that is number `block` among its like.
fn write_values(table: &Table, extents: &[usize], block: usize, text: &mut String) {
    if let Some((&count, inner)) = extents.split_last() {
        let separator = if inner.is_empty() && !table.is_tuple { ", " } else { ",\n " };
        write_list(count, separator, text, &|index, text| write_values(table, inner, block * count + index, text));
    } else if table.is_tuple {
        let members =
            table.columns.iter().map(|(name, array)| format!("{}: {}", quoted(name), number(array.get(block))));
        *text += &format!("{{{}}}", members.collect::<Vec<_>>().join(", "));
    } else {
        *text += &number(table.columns[0].1.get(block));
    }
}

fn write_list(count: usize, separator: &str, text: &mut String, item: &dyn Fn(usize, &mut String)) {
    text.push('[');
    for index in 0..count {
        *text += if index > 0 { separator } else { "" };
        item(index, text);
    }
    text.push(']');
}

/// JSON has no NaN and no infinity.
fn number(value: Scalar) -> String {
    if value.to_f64().is_finite() { value.to_string() } else { "null".into() }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
