//! Taking a pipeline elsewhere.

use std::sync::Arc;

use egui::{Button, RichText, Ui};
use tintype_runtime::Target;

use super::code::Code;
use super::text::Language;
use crate::model::{Command, Notice};
use crate::run::Run;
use crate::{Shell, widgets};

pub struct Format {
    pub name: &'static str,
    pub target: Target,
    pub language: Language,
    extension: &'static str,
    title: &'static str,
}

pub static FORMATS: [Format; 5] = [
    Format {
        name: "WGSL",
        target: Target::Wgsl,
        language: Language::Braces,
        extension: "wgsl",
        title: "WebGPU shaders",
    },
    Format { name: "MSL", target: Target::Msl, language: Language::Braces, extension: "metal", title: "Metal shaders" },
    Format {
        name: "HLSL",
        target: Target::Hlsl,
        language: Language::Braces,
        extension: "hlsl",
        title: "Direct3D shaders",
    },
    Format {
        name: "SPIR-V",
        target: Target::Spirv,
        language: Language::Spirv,
        extension: "spv",
        title: "Vulkan shaders",
    },
    Format {
        name: "CUDA",
        target: Target::Cuda,
        language: Language::Braces,
        extension: "cu",
        title: "CUDA, with its host code",
    },
];

impl Format {
    /// Offers the code as a file that is named after the first output.
    pub fn save(&'static self, shell: &Shell, run: Arc<Run>) {
        shell.host.job(async move |host| {
            let words = run.pipeline.outputs()[0].name.split(|c: char| !c.is_alphanumeric());
            let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
            match run.pipeline.plan(&run.call(), run.device.limits()).and_then(|planned| planned.source(self.target)) {
                Ok(code) => host.save(format!("{stem}.{}", self.extension), code),
                Err(error) => host.send(Command::Notify(Notice::error(error.to_string()))),
            }
        });
    }
}

pub fn menu(ui: &mut Ui, shell: &mut Shell, _code: &mut Code) {
    let results = &shell.model.results;
    let run = results.run.clone().filter(|_| !results.picture_is_stale);
    let sizes = run.iter().flat_map(|run| run.pipeline.sizes().iter().zip(&run.arguments.sizes));
    let sizes: Vec<String> = sizes.map(|(size, value)| format!("{} = {value}", size.name)).collect();
    widgets::heading(ui, &if sizes.is_empty() { "Code".into() } else { format!("Code for {}", sizes.join(", ")) });
    for format in &FORMATS {
        let entry = Button::new(format.title).right_text(RichText::new(format!(".{}", format.extension)).weak());
        let entry = ui.add_enabled(run.is_some(), entry).on_disabled_hover_text("The pipeline has to run first.");
        if let Some(run) = run.as_ref().filter(|_| entry.clicked()) {
            format.save(shell, run.clone());
        }
    }
}
