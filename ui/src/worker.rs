//! One run of the pipeline: from the sample photograph to a picture that egui can draw.

use egui::{ColorImage, Context, TextureFilter, TextureHandle, TextureOptions};
use tintype_compiler::arguments::{self, Given};
use tintype_compiler::evaluate;
use tintype_runtime::{
    Array, Call, Device, Diagnostic, Error, Extent, Outcome, ParamValue, Pipeline, Port, Prints, Runner, Type, files,
};

const PHOTO: &[u8] = include_bytes!("../../examples/photos/coffee.png");
const PHOTO_NAME: &str = "coffee.png";

/// An extent with one digit too many must be an error, and not the end of a page with unsaved text in it.
const MOST_OUTPUT_VALUES: usize = 1 << 26;

pub struct Request {
    pub revision: u64,
    pub pipeline: Pipeline,
    pub params: Vec<(String, ParamValue)>,
}

pub struct Report {
    pub revision: u64,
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
        Self { context: context.clone(), runner: Runner::new(device), photos: vec![] }
    }

    pub async fn run(&mut self, request: Request) -> Report {
        let revision = request.revision;
        let Outcome { outputs, prints, warnings } = match self.compute(&request).await {
            Ok(outcome) => outcome,
            Err(Error { diagnostics, prints }) => return Report { revision, picture: None, diagnostics, prints },
        };
        match self.picture(&outputs[0], &request.pipeline.outputs()[0]) {
            Ok(picture) => Report { revision, picture: Some(picture), diagnostics: warnings, prints },
            Err(error) => Report { revision, picture: None, diagnostics: [vec![error], warnings].concat(), prints },
        }
    }

    async fn compute(&mut self, request: &Request) -> Result<Outcome, Error> {
        let inputs: Vec<&Port> = request.pipeline.inputs().iter().filter(|input| !input.has_default).collect();
        self.decode_photos(&inputs)?;
        let photo = |input: &&Port| self.photos.iter().find(|photo| photo.suits(input)).map(|photo| &photo.data);
        let data: Vec<&Array> = inputs.iter().filter_map(photo).collect();
        check_output_sizes(request, &data)?;

        let call = inputs.iter().zip(data).fold(Call::new(), |call, (input, data)| call.input(&input.name, data));
        let call = request.params.iter().fold(call, |call, (name, value)| call.param(name, *value));
        self.runner.run(&request.pipeline, &call).await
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
fn check_output_sizes(request: &Request, data: &[&Array]) -> Result<(), Diagnostic> {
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
    Ok(())
}

fn too_large(output: &Port, extents: &[usize]) -> Diagnostic {
    Diagnostic::error(output.span, format!("the output `{}` is too large to show, at {extents:?}", output.name))
}
