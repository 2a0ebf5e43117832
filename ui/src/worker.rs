//! One run of the pipeline: from the sample photograph to a picture that egui can draw.

use std::sync::Arc;

use egui::{ColorImage, Context, TextureFilter, TextureHandle, TextureOptions};
use tintype_compiler::arguments::{self, Given};
use tintype_compiler::evaluate;
use tintype_compiler::ir::Arguments;
use tintype_runtime::{
    Array, Buffer, Call, Device, Diagnostic, Error, Extent, Outcome, ParamValue, Pipeline, Port, Prints, Runner, Type,
    files,
};

use crate::run::Run;

const PHOTO: &[u8] = include_bytes!("../../examples/photos/coffee.png");
const PHOTO_NAME: &str = "coffee.png";

/// An extent with one digit too many must be an error, and not the end of a page with unsaved text in it.
const MOST_OUTPUT_VALUES: usize = 1 << 26;

pub struct Request {
    pub revision: u64,
    pub source: Arc<str>,
    pub pipeline: Pipeline,
    pub params: Vec<(String, ParamValue)>,
}

pub struct Report {
    pub revision: u64,
    pub run: Option<Arc<Run>>,
    pub picture: Option<Picture>,
    pub diagnostics: Vec<Diagnostic>,
    pub prints: Prints,
}

pub struct Picture {
    pub texture: TextureHandle,
    /// The output's name, type and extents.
    pub caption: String,
}

pub struct Worker {
    context: Context,
    runner: Runner,
    runs: u64,
    /// The photograph in each form that the pipeline's inputs ask for, since decoding takes longer than a run.
    photos: Vec<Photo>,
}

struct Photo {
    ty: Type,
    extents: Vec<Extent>,
    data: Array,
}

impl Photo {
    fn suits(&self, input: &Port) -> bool {
        self.ty == input.ty && self.extents == input.extents
    }
}

impl Worker {
    pub fn new(context: &Context, device: &Device) -> Self {
        Self { context: context.clone(), runner: Runner::new(device), runs: 0, photos: vec![] }
    }

    pub async fn run(&mut self, request: Request) -> Report {
        let revision = request.revision;
        let (Outcome { outputs, prints, warnings }, run) = match self.compute(&request).await {
            Ok(both) => both,
            Err(Error { diagnostics, prints }) => {
                return Report { revision, run: None, picture: None, diagnostics, prints };
            }
        };
        let run = Some(Arc::new(run));
        match self.picture(&outputs[0], &request.pipeline.outputs()[0]) {
            Ok(picture) => Report { revision, run, picture: Some(picture), diagnostics: warnings, prints },
            Err(error) => {
                Report { revision, run, picture: None, diagnostics: [vec![error], warnings].concat(), prints }
            }
        }
    }

    async fn compute(&mut self, request: &Request) -> Result<(Outcome, Run), Error> {
        let inputs: Vec<&Port> = request.pipeline.inputs().iter().filter(|input| !input.has_default).collect();
        self.decode_photos(&inputs)?;
        let photo = |input: &&Port| self.photos.iter().find(|photo| photo.suits(input)).map(|photo| &photo.data);
        let data: Vec<&Array> = inputs.iter().filter_map(photo).collect();
        let arguments = check_output_sizes(request, &data)?;
        let buffers =
            inputs.iter().zip(&data).map(|(input, &data)| (input.name.clone(), data.clone().into())).collect();

        let call = inputs.iter().zip(data).fold(Call::new(), |call, (input, data)| call.input(&input.name, data));
        let call = request.params.iter().fold(call, |call, (name, value)| call.param(name, *value));
        let outcome = self.runner.run(&request.pipeline, &call).await?;
        self.runs += 1;
        let run = Run {
            setup: self.runs,
            revision: request.revision,
            source: request.source.clone(),
            pipeline: request.pipeline.clone(),
            device: self.runner.device().clone(),
            arguments,
            inputs: buffers,
            params: request.params.clone(),
            outputs: outcome.outputs.iter().cloned().map(Buffer::from).collect(),
        };
        Ok((outcome, run))
    }

    fn decode_photos(&mut self, inputs: &[&Port]) -> Result<(), Diagnostic> {
        self.photos.retain(|photo| inputs.iter().any(|input| photo.suits(input)));
        for input in inputs {
            if !self.photos.iter().any(|photo| photo.suits(input)) {
                let data = files::decode(PHOTO, input, PHOTO_NAME)?;
                self.photos.push(Photo { ty: input.ty, extents: input.extents.clone(), data });
            }
        }
        Ok(())
    }

    fn picture(&self, array: &Array, output: &Port) -> Result<Picture, Diagnostic> {
        let (size, rgba) = files::rgba(array, output)?;
        let longest = self.context.input(|input| input.max_texture_side);
        if size.iter().any(|&side| side > longest) {
            return Err(too_large(output, array.extents()).hint(format!("a side may have up to {longest} pixels")));
        }
        let sampling = TextureOptions { magnification: TextureFilter::Nearest, ..TextureOptions::LINEAR };
        Ok(Picture {
            texture: self.context.load_texture("picture", ColorImage::from_rgba_unmultiplied(size, &rgba), sampling),
            caption: format!("{}: {}{:?}", output.name, array.ty(), array.extents()),
        })
    }
}

/// `data` is for the inputs that have no default.
fn check_output_sizes(request: &Request, data: &[&Array]) -> Result<Arguments, Diagnostic> {
    let ir = request.pipeline.ir();
    let inputs = ir.inputs().filter(|(_, input)| input.default.is_none());
    let shapes = inputs.zip(data).map(|((id, _), data)| (id, data.ty(), data.extents().to_vec())).collect();
    let arguments = arguments::bind(ir, &Given { shapes, sizes: vec![], params: request.params.clone() })?;
    for (output, port) in ir.outputs.iter().zip(request.pipeline.outputs()) {
        let extents = evaluate::extents(ir, &arguments, &output.extents)?;
        if extents.iter().fold(1, |values: usize, &extent| values.saturating_mul(extent)) > MOST_OUTPUT_VALUES {
            let hint = format!("the playground takes up to {MOST_OUTPUT_VALUES} values; `tintype run` takes more");
            return Err(too_large(port, &extents).hint(hint));
        }
    }
    Ok(arguments)
}

fn too_large(output: &Port, extents: &[usize]) -> Diagnostic {
    Diagnostic::error(output.span, format!("the output `{}` is too large to show, at {extents:?}", output.name))
}
