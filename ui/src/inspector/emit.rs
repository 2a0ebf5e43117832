//! Code as `tintype emit` writes it. It depends on the text, the sizes and the params, but not on this device.

use tintype_runtime::{Call, Error, Extent, Limits, ParamValue, Planned, Port, Target, typical_limits};

use crate::engine::Run;

pub struct Emitted {
    pub planned: Planned,
    /// The options with which the command line makes the same plan.
    pub options: Vec<String>,
}

pub fn plan(run: &Run, target: Target) -> Result<Emitted, Error> {
    let (call, mut options) = call(run);
    // WGSL is for every browser, unless a written schedule needs more than all of them grant.
    let portable = (target == Target::Wgsl).then(|| run.pipeline.plan(&call, Limits::WEBGPU).ok()).flatten();
    options.extend(portable.is_some().then(|| "--limits webgpu".into()));
    let planned = portable.map_or_else(|| run.pipeline.plan(&call, typical_limits(target)), Ok)?;
    Ok(Emitted { planned, options })
}

/// The command that writes `out` from the text in `file`.
pub fn command(file: &str, options: &[String], target: &str, out: &str) -> String {
    let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    let options: String = options.iter().map(|option| format!(" {option}")).collect();
    format!("tintype emit {}{options} --target {target} --out {}", quoted(&file), quoted(out))
}

/// The run's sizes and params without its data, as a call and as options.
fn call(run: &Run) -> (Call<'static>, Vec<String>) {
    let (mut call, mut options) = (Call::new(), Vec::new());
    // A size must agree with an input's default, unless data takes the place of that.
    let has_sizes = |input: &&Port| input.extents.iter().any(|extent| !matches!(extent, Extent::Number(_)));
    for Port { name, .. } in run.pipeline.inputs().iter().filter(|input| input.has_default).filter(has_sizes) {
        let Some(buffer) = run.input(name) else { continue };
        let file = run.own_files.get(name).map_or_else(|| format!("{name}.npy"), |file| file.name.clone());
        call = call.input_shape(name, buffer.ty(), buffer.extents());
        options.push(format!("--in {}", quoted(&format!("{name}={file}"))));
    }
    let (mut sizes, mut params) = (Vec::new(), Vec::new());
    for (size, &value) in run.pipeline.sizes().iter().zip(&run.arguments.sizes) {
        call = call.size(&size.name, value);
        sizes.push(format!("{}={value}", size.name));
    }
    for (name, value) in &run.params {
        call = call.param(name, *value);
        params.push(match value {
            ParamValue::Bool(value) => format!("{name}={value}"),
            ParamValue::Number(value) => format!("{name}={value}"),
            ParamValue::Integer(value) => format!("{name}={value}"),
        });
    }
    let lists = [("--size", sizes), ("--param", params)].into_iter().filter(|(_, values)| !values.is_empty());
    options.extend(lists.map(|(option, values)| format!("{option} {}", quoted(&values.join(",")))));
    (call, options)
}

/// One word for a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-.,=/".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
