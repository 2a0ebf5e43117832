//! Taking a pipeline elsewhere.

use egui::Ui;
use tintype_codegen::Listing;
use tintype_runtime::{Target, files};

use super::text::Language::{self, Braces, Python, Spirv};
use crate::model::{Command, Notice, Tab};
use crate::run::Run;
use crate::{Shell, widgets};

/// Why code can't be taken away.
pub const NOT_RUN: &str = "The text has to run first.";

#[derive(PartialEq)]
pub struct Format {
    pub name: &'static str,
    /// `None` for a use of the npm package, which takes the text itself.
    pub target: Option<Target>,
    pub language: Language,
    extension: &'static str,
    title: &'static str,
}

const fn format(
    name: &'static str,
    target: Target,
    language: Language,
    extension: &'static str,
    title: &'static str,
) -> Format {
    Format { name, target: Some(target), language, extension, title }
}

pub static FORMATS: [Format; 8] = [
    format("WGSL", Target::Wgsl, Braces, "wgsl", "WebGPU shaders"),
    format("MSL", Target::Msl, Braces, "metal", "Metal shaders"),
    format("HLSL", Target::Hlsl, Braces, "hlsl", "Direct3D shaders"),
    format("SPIR-V", Target::Spirv, Spirv, "spv", "Vulkan shaders"),
    format("CUDA", Target::Cuda, Braces, "cu", "CUDA, with host code"),
    format("JS", Target::Js, Braces, "js", "JavaScript module"),
    format("Halide", Target::Halide, Python, "py", "Halide program"),
    Format { name: "npm", target: None, language: Braces, extension: "js", title: "Use the npm package…" },
];

impl Format {
    /// The one that the Code tab shows. A link keeps the choice.
    pub fn chosen(shell: &Shell) -> &'static Format {
        let chosen = shell.model.document.view.target.as_deref().unwrap_or_default();
        FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(chosen)).unwrap_or(&FORMATS[0])
    }

    pub fn choose(&self, shell: &mut Shell) {
        let mut view = shell.model.document.view.clone();
        view.target = (*self != FORMATS[0]).then(|| self.name.to_lowercase());
        shell.send(Command::Look(view));
    }

    /// Offers the code as a file that is named after the first output.
    pub fn save(&'static self, shell: &Shell) {
        let Some(run) = shell.model.current_run().cloned() else { return };
        shell.host.job(async move |host| {
            let words = run.pipeline.outputs()[0].name.split(|c: char| !c.is_alphanumeric());
            let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
            let code = match self.target {
                Some(target) => run.pipeline.plan(&run.call(), run.device.limits()).and_then(|it| it.source(target)),
                None => Ok(npm_example(&run).text.into()),
            };
            match code {
                Ok(code) => host.save(format!("{stem}.{}", self.extension), code),
                Err(error) => host.send(Command::Notify(Notice::error(error.to_string()))),
            }
        });
    }
}

pub fn menu(ui: &mut Ui, shell: &mut Shell) {
    let run = shell.model.current_run().cloned();
    let sizes = run.iter().flat_map(|run| run.pipeline.sizes().iter().zip(&run.arguments.sizes));
    let sizes: Vec<String> = sizes.map(|(size, value)| format!("{} = {value}", size.name)).collect();
    widgets::menu_heading(ui, &if sizes.is_empty() { "Code".into() } else { format!("Code for {}", sizes.join(", ")) });
    for format in &FORMATS {
        if format.target.is_none() {
            widgets::menu_heading(ui, "For any size");
        }
        let detail = format.target.map_or(String::new(), |_| format!(".{}", format.extension));
        let entry = ui.add_enabled_ui(run.is_some(), |ui| widgets::menu_item(ui, format.title, &detail, false)).inner;
        let is_clicked = entry.on_disabled_hover_text(NOT_RUN).clicked();
        match run.as_ref().filter(|_| is_clicked) {
            Some(_) if format.target.is_some() => format.save(shell),
            Some(_) => {
                format.choose(shell);
                shell.send(Command::ShowTab(Tab::Insight(super::Tab::Code)));
            }
            None => {}
        }
    }
}

/// A module that runs the pipeline's text, with its params as they are now.
pub fn npm_example(run: &Run) -> Listing {
    let mut listing = Listing::default();
    let mut add = |lines: &str, origin| lines.split('\n').for_each(|line| listing.push(line, origin));
    add("// In Tintype's repository, `cargo xtask package` builds the package. Then:", None);
    add(concat!("//   npm install target/npm/tintype-", env!("CARGO_PKG_VERSION"), ".tgz"), None);
    add("import { compile } from \"tintype\";\n\nconst pipeline = await compile(`", None);
    let mut offset = 0;
    for line in run.source.split_inclusive('\n') {
        add(&line.trim_end().replace('\\', r"\\").replace('`', r"\`").replace("${", r"\${"), Some(offset));
        offset += line.len() as u32;
    }
    add("`);\n", None);
    for port in run.pipeline.inputs() {
        let image = if files::takes_any_image(port) { "an ImageData, or " } else { "" };
        add(&format!("// inputs.{} is {port}: {image}{{ data, extents }}.", port.name), Some(port.span.start));
    }
    for port in run.pipeline.outputs() {
        add(
            &format!("// The result has {}, which is {port}: {{ data, extents, toImageData() }}.", port.name),
            Some(port.span.start),
        );
    }
    add("export function run(inputs = {}) {\n  const params = {", None);
    for (param, value) in run.pipeline.params().iter().zip(&run.arguments.params) {
        add(&format!("    \"{}\": {value},", param.name), Some(param.span.start));
    }
    add("  };\n  return pipeline.run({ inputs, params });\n}", None);
    listing
}
