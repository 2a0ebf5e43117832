//! The data of a pipeline's inputs, kept from run to run because decoding takes longer than most runs.

use std::collections::HashMap;
use std::sync::Arc;

use tintype_ir::ValueRange;
use tintype_runtime::files::{self, Decoded, Format};
use tintype_runtime::link::{Photo, Sample};
use tintype_runtime::{Array, Buffer, Diagnostic, Error, Extent, Pipeline, Port, Type};

use super::{Request, shrink};
use crate::appearance::{self, InputFile};
use crate::model::Origin;
use crate::platform::Host;
use crate::run::Run;

#[derive(Default)]
pub struct Inputs {
    photos: HashMap<Photo, Arc<[u8]>>,
    loaded: Vec<Loaded>,
}

pub struct Data {
    pub buffers: Vec<(String, Buffer)>,
    /// Whether any differs from the last run's.
    pub is_new: bool,
    pub is_reduced: bool,
}

#[derive(Clone)]
struct Loaded {
    recipe: Recipe,
    buffer: Buffer,
    /// Laid over white, if the input's channels leave out its file's transparency.
    opaque: Option<Buffer>,
    file: InputFile,
    is_reduced: bool,
}

/// All that an input's data depends on.
#[derive(Clone, PartialEq)]
struct Recipe {
    index: usize,
    origin: Origin,
    ty: Type,
    extents: Vec<Extent>,
    range: Option<ValueRange>,
    /// The extents of the inputs that were loaded before it, which generated data agrees with.
    earlier: Vec<Vec<usize>>,
    /// Set if its extents are expressions, which any edit or slider may change.
    setup: Option<u64>,
}

impl Inputs {
    /// `reduce` makes images small enough for the CPU.
    pub async fn load(&mut self, host: &Host, request: &Request, reduce: bool) -> Result<Data, Error> {
        let ports = request.pipeline.inputs();
        let declared = ports.iter().zip(request.pipeline.ir().inputs()).enumerate();
        let origin_of = |port| Origin::of(&request.link, &request.own, port);
        let mut wanted: Vec<_> =
            declared.filter_map(|(index, (port, (_, input)))| Some((index, origin_of(port)?, input.range))).collect();
        // Files settle the sizes that generated data then takes.
        wanted.sort_by_key(|(_, origin, _)| origin.is_generated());

        let (mut loaded, mut is_new) = (Vec::<Loaded>::new(), false);
        for (index, origin, range) in wanted {
            let Port { ty, extents, .. } = ports[index].clone();
            let followed = if origin.is_generated() { &loaded[..] } else { &[] };
            let earlier = followed.iter().map(|other| other.buffer.extents().to_vec()).collect();
            let setup = (origin.is_generated() && extents.contains(&Extent::Computed)).then_some(request.setup);
            let recipe = Recipe { index, origin, ty, extents, range, earlier, setup };
            let known = self.loaded.iter().find(|known| known.recipe == recipe).cloned();
            is_new |= known.is_none();
            loaded.push(match known {
                Some(known) => known,
                None => self.make(host, request, recipe, &loaded, reduce).await?,
            });
        }
        let buffers = loaded.iter().map(|each| (ports[each.recipe.index].name.clone(), each.buffer.clone())).collect();
        let is_reduced = loaded.iter().any(|each| each.is_reduced);
        self.loaded = loaded;
        Ok(Data { buffers, is_new, is_reduced })
    }

    /// The input whose left-out transparency an output takes back.
    pub fn alpha_source(&self, pipeline: &Pipeline, output: usize, extents: &[usize]) -> Option<usize> {
        let files = self.files(pipeline, |loaded| loaded.file.clone());
        appearance::inherited(&files, &pipeline.outputs()[output], extents, Format::Tiff).alpha_source()
    }

    /// Gives a run its inputs' metadata, and lays all of them but `alpha_source` over white.
    pub fn settle_alpha(&self, run: &mut Run, alpha_source: Option<usize>) {
        let is_source = |loaded: &Loaded| Some(loaded.recipe.index) == alpha_source;
        let file = |loaded: &Loaded| if is_source(loaded) { loaded.file.clone() } else { loaded.file.opaque() };
        run.files = self.files(&run.pipeline, file).into();
        for loaded in self.loaded.iter().filter(|loaded| !is_source(loaded)) {
            let port = &run.pipeline.inputs()[loaded.recipe.index];
            // After its first frame, a fed-back input no longer holds its file.
            let holds_file = port.fed_by.is_none() || run.fed_from.is_none();
            let place = run.inputs.iter_mut().find(|(name, _)| holds_file && *name == port.name);
            if let Some(((_, buffer), opaque)) = place.zip(loaded.opaque.clone()) {
                *buffer = opaque;
            }
        }
    }

    fn files(&self, pipeline: &Pipeline, file: impl Fn(&Loaded) -> InputFile) -> Vec<InputFile> {
        let loaded = |index| self.loaded.iter().find(|loaded| loaded.recipe.index == index);
        (0..pipeline.inputs().len()).map(|index| loaded(index).map(&file).unwrap_or_default()).collect()
    }

    async fn make(
        &mut self,
        host: &Host,
        request: &Request,
        recipe: Recipe,
        earlier: &[Loaded],
        reduce: bool,
    ) -> Result<Loaded, Error> {
        let port = &request.pipeline.inputs()[recipe.index];
        let decoded = match &recipe.origin {
            Origin::File(file) => files::read(&file.bytes, port, &file.name, None)?,
            &Origin::Sample(Sample::Photo(photo)) => {
                files::read(&self.photo(host, photo).await?, port, photo.file_name(), None)?
            }
            Origin::Sample(Sample::Pattern(pattern)) => {
                let mut known = Vec::new();
                for other in earlier {
                    known.push((other.recipe.index, other.buffer.read().await?));
                }
                let known: Vec<_> = known.iter().map(|(index, array)| (*index, &**array)).collect();
                pattern.generate(&request.pipeline, recipe.index, &known, &request.link.params)?.into()
            }
        };
        let may_shrink = reduce && !recipe.origin.is_generated() && files::takes_any_image(port);
        let reduced = |array: &Array| may_shrink.then(|| shrink::image(array)).flatten();
        let opaque = decoded.metadata.leaves_out_alpha().then(|| decoded.clone().into_opaque());
        let Decoded { array, metadata } = decoded;
        Ok(match reduced(opaque.as_ref().unwrap_or(&array)) {
            // No output has the size of the file's transparency now.
            Some(smaller) => {
                let file = InputFile::new(metadata.opaque());
                Loaded { recipe, buffer: smaller.into(), opaque: None, file, is_reduced: true }
            }
            None => {
                let (opaque, file) = (opaque.map(Into::into), InputFile::new(metadata));
                Loaded { recipe, buffer: array.into(), opaque, file, is_reduced: false }
            }
        })
    }

    async fn photo(&mut self, host: &Host, photo: Photo) -> Result<Arc<[u8]>, Diagnostic> {
        if let Some(bytes) = self.photos.get(&photo) {
            return Ok(bytes.clone());
        }
        let name = photo.file_name();
        let bytes = host.fetch(&format!("photos/{name}")).await.map_err(|reason| {
            Diagnostic::error(None, format!("can't fetch the photograph {name}: {reason}"))
                .hint("check the connection, or choose other data under Inputs")
        })?;
        Ok(self.photos.entry(photo).or_insert(bytes.into()).clone())
    }
}
