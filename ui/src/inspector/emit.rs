//! Code as `tintype emit` writes it. It depends on the text, the sizes and the params, but not on this device.

use tintype_runtime::{Error, Extent, Limits, ParamValue, Port, Target, typical_limits};

use crate::context::AppHandle;
use crate::engine::{InputSource, Run};
use crate::worker::{Question, Subject};

/// The answer to a question about the code, and the options with which the command line makes the same plan.
pub async fn ask<Q: Question>(
    app: &AppHandle,
    run: &Run,
    target: Target,
    question: fn(Subject, Target) -> Q,
) -> Result<(Q::Answer, Vec<String>), Error> {
    let mut subject = run.subject();
    // The command line gives a driven param its default, and not its value in this frame.
    for (param, value) in run.pipeline.params().iter().zip(&mut subject.arguments.params) {
        *value = if param.driver.is_some() { param.default } else { *value };
    }
    let ask_for = |limits| app.ask(question(subject.for_export(limits), target));
    // WGSL is for every browser, unless a written schedule needs more than all of them grant.
    if target == Target::Wgsl
        && let Ok(answer) = ask_for(Limits::WEBGPU).await
    {
        return Ok((answer, [options(run), vec!["--limits webgpu".into()]].concat()));
    }
    Ok((ask_for(typical_limits(target)).await?, options(run)))
}

/// The command that writes `out` from the text in `file`.
pub fn command(file: &str, options: &[String], target: &str, out: &str) -> String {
    let file = if file.starts_with('-') { format!("./{file}") } else { file.into() };
    let options: String = options.iter().map(|option| format!(" {option}")).collect();
    format!("tintype emit {}{options} --target {target} --out {}", quoted(&file), quoted(out))
}

/// The run's sizes and params without its data.
fn options(run: &Run) -> Vec<String> {
    let mut options = Vec::new();
    // A size must agree with an input's default, unless data takes the place of that.
    let has_sizes = |input: &&Port| input.extents.iter().any(|extent| !matches!(extent, Extent::Number(_)));
    for Port { name, .. } in run.pipeline.inputs().iter().filter(|input| input.has_default).filter(has_sizes) {
        if run.input(name).is_none() {
            continue;
        }
        let own = |data: &InputSource| data.files().iter().map(|file| file.name.clone()).collect();
        let files = run.own_files.get(name).map_or_else(|| vec![format!("{name}.npy")], own);
        options.extend(files.iter().map(|file| format!("--in {}", quoted(&format!("{name}={file}")))));
    }
    let (mut sizes, mut params) = (Vec::new(), Vec::new());
    for (size, &value) in run.pipeline.sizes().iter().zip(&run.arguments.sizes) {
        sizes.push(format!("{}={value}", size.name));
    }
    for (name, value) in &run.params {
        params.push(match value {
            ParamValue::Bool(value) => format!("{name}={value}"),
            ParamValue::Number(value) => format!("{name}={value}"),
            ParamValue::Integer(value) => format!("{name}={value}"),
        });
    }
    let lists = [("--size", sizes), ("--param", params)].into_iter().filter(|(_, values)| !values.is_empty());
    options.extend(lists.map(|(option, values)| format!("{option} {}", quoted(&values.join(",")))));
    options
}

/// One word for a POSIX shell.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "_-.,=/".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
