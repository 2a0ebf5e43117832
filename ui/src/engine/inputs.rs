//! Loads a pipeline's inputs, and caches them, because decoding takes longer than most runs.

use std::collections::HashMap;
use std::sync::Arc;

use tintype_runtime::files::{self, Decoded, Format, Stack};
use tintype_runtime::link::{Photo, Sample};
use tintype_runtime::{Buffer, Diagnostic, Error, Extent, Pipeline, Port, Type, ValueRange};

use super::appearance::{self, InputFile};
use super::run::Run;
use super::source::InputSource;
use super::video::VideoInputs;
use super::{RunRequest, buffers};
use crate::platform::{File, Platform};
use crate::worker::{self, Decode};

#[derive(Default)]
pub struct InputCache {
    photos: HashMap<Photo, Arc<[u8]>>,
    loaded: Vec<Loaded>,
    videos: VideoInputs,
}

pub struct BoundInputs {
    pub buffers: Vec<(String, Buffer)>,
    /// Those that hold a video's frame, which is kept for as long as these are.
    pub frames: Vec<Arc<Buffer>>,
    /// Whether any differs from the last run's, other than by being a video's next frame.
    pub is_new: bool,
}

#[derive(Clone)]
struct Loaded {
    key: InputKey,
    buffer: Buffer,
    /// The data composited over white, if the input's channels leave out its file's alpha.
    opaque: Option<Buffer>,
    file: InputFile,
}

/// The cache key: all that an input's data depends on.
#[derive(Clone, PartialEq)]
struct InputKey {
    index: usize,
    data: InputSource,
    ty: Type,
    is_as_stored: bool,
    extents: Vec<Extent>,
    range: Option<ValueRange>,
    /// The extents of the inputs that were loaded before it, which generated data must match.
    earlier: Vec<Vec<usize>>,
    /// Set if its extents are expressions, which any edit or slider may change.
    setup_id: Option<u64>,
}

impl InputCache {
    pub async fn load(&mut self, platform: &dyn Platform, request: &RunRequest) -> Result<BoundInputs, Error> {
        let ports = request.pipeline.inputs();
        let declared = ports.iter().zip(request.pipeline.ir().inputs()).enumerate();
        let source_of = |port| InputSource::of(&request.link, &request.own_files, port);
        let mut wanted: Vec<_> =
            declared.filter_map(|(index, (port, (_, input)))| Some((index, source_of(port)?, input.range))).collect();
        wanted.retain(|(index, ..)| request.frames.iter().all(|(covered, _)| covered != index));
        // Files come first, since they bind the sizes that generated data then takes.
        wanted.sort_by_key(|(_, data, _)| data.is_generated());

        let mut is_new = self.videos.load(ports, &request.frames).await?;
        let mut buffers: Vec<_> = self.videos.buffers().map(|(index, frame)| (index, Buffer::clone(frame))).collect();
        let mut loaded = Vec::<Loaded>::new();
        for (index, data, range) in wanted {
            let Port { ty, extents, is_as_stored, .. } = ports[index].clone();
            let followed = if data.is_generated() { &buffers[..] } else { &[] };
            let earlier = followed.iter().map(|(_, other)| other.extents().to_vec()).collect();
            let setup_id = (data.is_generated() && extents.contains(&Extent::Computed)).then_some(request.setup_id);
            let key = InputKey { index, data, ty, is_as_stored, extents, range, earlier, setup_id };
            let known = self.loaded.iter().find(|known| known.key == key).cloned();
            is_new |= known.is_none();
            let input = loaded.push_mut(match known {
                Some(known) => known,
                None => self.make(platform, request, key, &buffers).await?,
            });
            buffers.push((index, input.buffer.clone()));
        }
        let buffers = buffers.into_iter().map(|(index, buffer)| (ports[index].name.clone(), buffer)).collect();
        let frames = self.videos.buffers().map(|(_, frame)| frame.clone()).collect();
        self.loaded = loaded;
        Ok(BoundInputs { buffers, frames, is_new })
    }

    /// The input whose left-out alpha is restored on this output.
    pub fn alpha_source(&self, pipeline: &Pipeline, output: usize, extents: &[usize]) -> Option<usize> {
        let files = self.files(pipeline, |loaded| loaded.file.clone());
        appearance::inherited(&files, &pipeline.outputs()[output], extents, Format::Tiff).alpha_source()
    }

    /// Attaches the inputs' metadata to a run, and composites every input but `alpha_source` over white.
    pub fn resolve_alpha(&self, run: &mut Run, alpha_source: Option<usize>) {
        let is_source = |loaded: &Loaded| Some(loaded.key.index) == alpha_source;
        let file = |loaded: &Loaded| if is_source(loaded) { loaded.file.clone() } else { loaded.file.opaque() };
        run.files = self.files(&run.pipeline, file).into();
        for loaded in self.loaded.iter().filter(|loaded| !is_source(loaded)) {
            let port = &run.pipeline.inputs()[loaded.key.index];
            // After its first frame, a fed-back input no longer holds its file.
            let holds_file = port.fed_by.is_none() || run.fed_from.is_none();
            let slot = run.inputs.iter_mut().find(|(name, _)| holds_file && *name == port.name);
            if let Some(((_, buffer), opaque)) = slot.zip(loaded.opaque.clone()) {
                *buffer = opaque;
            }
        }
    }

    fn files(&self, pipeline: &Pipeline, file: impl Fn(&Loaded) -> InputFile) -> Vec<InputFile> {
        let loaded = |index| self.loaded.iter().find(|loaded| loaded.key.index == index);
        (0..pipeline.inputs().len()).map(|index| loaded(index).map(&file).unwrap_or_default()).collect()
    }

    async fn make(
        &mut self,
        platform: &dyn Platform,
        request: &RunRequest,
        key: InputKey,
        earlier: &[(usize, Buffer)],
    ) -> Result<Loaded, Error> {
        let port = &request.pipeline.inputs()[key.index];
        let decoded = match &key.data {
            InputSource::File(file) => read(platform, file, port, 1).await?,
            InputSource::Stack(all) => {
                let mut stack = Stack::new(port, all.len())?;
                for file in all.iter() {
                    stack.push(read(platform, file, &stack.item(), all.len()).await?, &file.name)?;
                }
                stack.finish()?
            }
            &InputSource::Sample(Sample::Photo(photo)) => {
                let bytes = self.photo(platform, photo).await?;
                read(platform, &File { name: photo.file_name().into(), path: None, bytes }, port, 1).await?
            }
            InputSource::Sample(Sample::Pattern(pattern)) => {
                let mut known = Vec::new();
                for (index, buffer) in earlier {
                    known.push((*index, buffer.read().await?));
                }
                let known: Vec<_> = known.iter().map(|(index, array)| (*index, &**array)).collect();
                pattern.generate(&request.pipeline, key.index, &known, &request.link.params)?.into()
            }
        };
        let opaque = decoded.metadata.leaves_out_alpha().then(|| decoded.clone().into_opaque().into());
        Ok(Loaded { key, buffer: decoded.array.into(), opaque, file: InputFile::new(decoded.metadata) })
    }

    async fn photo(&mut self, platform: &dyn Platform, photo: Photo) -> Result<Arc<[u8]>, Diagnostic> {
        if let Some(bytes) = self.photos.get(&photo) {
            return Ok(bytes.clone());
        }
        let name = photo.file_name();
        let bytes = platform.fetch(&format!("photos/{name}")).await.map_err(|reason| {
            Diagnostic::file(None, format!("can't fetch the photograph {name}: {reason}"))
                .hint("check the connection, or choose other data under Inputs")
        })?;
        Ok(self.photos.entry(photo).or_insert(bytes.into()).clone())
    }
}

/// `count` is the number of such files that the input takes.
async fn read(platform: &dyn Platform, file: &File, port: &Port, count: usize) -> Result<Decoded, Error> {
    // There a job has a thread of its own.
    if platform.is_desktop() {
        return Ok(files::read(&file.bytes, port, &file.name, None)?);
    }
    buffers::check_image(file, port, count)?;
    let bytes = file.bytes.to_vec().into();
    worker::ask(platform, Decode { name: file.name.clone(), input: port.clone(), bytes }).await
}
