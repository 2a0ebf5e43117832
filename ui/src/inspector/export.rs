//! The formats of the Code tab and of the export menu.

use egui::Ui;
use tintype_runtime::compiler::Listing;
use tintype_runtime::link::View;
use tintype_runtime::{Target, files};

use super::emit;
use super::text::Syntax::{self, Braces, Ir, Python, Spirv};
use crate::context::PanelContext;
use crate::engine::Run;
use crate::model::{Command, InspectorTab, Notice, Tab};
use crate::widgets;
use crate::worker::Emit;

/// Why copying and saving are disabled.
pub const NOT_RUN: &str = "The text has to run first.";

#[derive(PartialEq)]
pub struct Format {
    pub name: &'static str,
    /// `None` for the npm example, which embeds the pipeline's text.
    pub target: Option<Target>,
    pub syntax: Syntax,
    extension: &'static str,
    title: &'static str,
}

const fn format(
    name: &'static str,
    target: Target,
    syntax: Syntax,
    extension: &'static str,
    title: &'static str,
) -> Format {
    Format { name, target: Some(target), syntax, extension, title }
}

pub static FORMATS: [Format; 9] = [
    format("WGSL", Target::Wgsl, Braces, "wgsl", "WebGPU shaders"),
    format("MSL", Target::Msl, Braces, "metal", "Metal shaders"),
    format("HLSL", Target::Hlsl, Braces, "hlsl", "Direct3D shaders"),
    format("SPIR-V", Target::Spirv, Spirv, "spv", "Vulkan shaders"),
    format("CUDA", Target::Cuda, Braces, "cu", "CUDA, with host code"),
    format("JS", Target::Js, Braces, "js", "JavaScript module"),
    format("Halide", Target::Halide, Python, "py", "Halide program"),
    format("IR", Target::Ir, Ir, "ir", "Kernel IR"),
    Format { name: "npm", target: None, syntax: Braces, extension: "js", title: "Use the npm package…" },
];

impl Format {
    /// The one that the Code tab shows. A link keeps the choice.
    pub fn chosen(cx: &PanelContext) -> &'static Format {
        let chosen = cx.model.document.view.target.as_deref().unwrap_or_default();
        FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(chosen)).unwrap_or(&FORMATS[0])
    }

    pub fn choose(&self, cx: &mut PanelContext) {
        let target = (*self != FORMATS[0]).then(|| self.name.to_lowercase());
        cx.send(Command::SetView(View { target, ..cx.model.document.view.clone() }));
    }

    /// It is named after the first output.
    fn file_name(&self, run: &Run) -> String {
        let words = run.pipeline.outputs()[0].name.split(|c: char| !c.is_alphanumeric());
        format!("{}.{}", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"), self.extension)
    }

    /// The command that writes the same file, given the [options](emit::ask) of its plan.
    pub fn command(&self, run: &Run, source_file: Option<&str>, options: &[String]) -> String {
        let target = self.name.to_lowercase().replace('-', "");
        emit::command(source_file.unwrap_or("pipeline.tin"), options, &target, &self.file_name(run))
    }

    /// Offers the code as a file.
    pub fn save(&'static self, cx: &PanelContext) {
        let Some(run) = cx.model.current_run().cloned() else { return };
        let source_file = cx.model.document.file_name();
        cx.app.job(async move |app| {
            let Some(target) = self.target else {
                return app.save(self.file_name(&run), npm_example(&run).text.into());
            };
            let code = emit::ask(&app, &run, target, Emit).await;
            app.send(Command::Notify(match code {
                Ok((code, options)) => {
                    app.save(self.file_name(&run), code);
                    let command = self.command(&run, source_file.as_deref(), &options);
                    Notice::done(format!("`{command}` writes the same file. The Code tab has it to copy."))
                }
                Err(error) => Notice::error(error.to_string()),
            }));
        });
    }
}

pub fn menu(ui: &mut Ui, cx: &mut PanelContext) {
    let run = cx.model.current_run().cloned();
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
            Some(_) if format.target.is_some() => format.save(cx),
            Some(_) => {
                format.choose(cx);
                cx.send(Command::ShowTab(Tab::Inspector(InspectorTab::Code)));
            }
            None => {}
        }
    }
}

/// For a template literal.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('`', r"\`").replace("${", r"\${")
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
        add(&escaped(line.trim_end()), Some(offset));
        offset += line.len() as u32;
    }
    if run.source.imports.is_empty() {
        add("`);\n", None);
    } else {
        add("`, { imports: {", None);
        for (path, text) in run.source.imports.iter() {
            add(&format!("[`{}`]: `\n{}\n`,", escaped(path), escaped(text.trim_end())), None);
        }
        add("} });\n", None);
    }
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
