//! The work for one frame: its conversion to the inputs, the pipeline, and the outputs' conversion to planes.

use tintype_runtime::files::{self, Decoded, Metadata};
use tintype_runtime::{Buffer, Call, FrameState, Pipeline, Type};

use super::input::{VideoInput, picture_for};
use super::reader::Frame;
use super::stage::{Conversion, Engine, Stage, exchange};
use super::writer::{Results, Writer};
use crate::call::bindings::Bindings;
use crate::call::inputs;
use crate::failure::Failure;
use crate::video::convert::{Decoding, Encoding};
use crate::video::stream_format::FrameRate;

/// Buffers that frames take in turn, so that one frame's can be downloaded while later ones run.
struct Ring(Vec<Buffer>);

impl Ring {
    fn new(length: usize, ty: Type, extents: &[usize]) -> Self {
        Self((0..length).map(|_| Buffer::new(ty, extents)).collect())
    }

    fn at(&self, frame: u64) -> Buffer {
        self.0[(frame % self.0.len() as u64) as usize].clone()
    }
}

/// A video on its way into an input.
struct Feed {
    /// The input's array.
    buffer: Buffer,
    /// For frames that come as planes.
    decoder: Option<(Decoding, Conversion, Vec<Buffer>)>,
}

struct Encoder {
    output: usize,
    reads_source: bool,
    conversion: Conversion,
    planes: Vec<Ring>,
}

pub struct Chain<'a> {
    engine: Engine,
    bindings: &'a Bindings<'a>,
    /// With the params and the sizes, and no data.
    call: Call<'a>,
    rate: FrameRate,
    pub videos: Vec<VideoInput>,
    /// One for each video.
    feeds: Vec<Feed>,
    stage: Stage,
    /// By input. A fed-back one has its first frame's data here.
    inputs: Vec<Option<Buffer>>,
    pub metadata: Vec<Metadata>,
    outputs: Vec<Ring>,
    encoders: Vec<Encoder>,
}

/// What a [`Chain`] is made from.
pub struct Parts<'a> {
    pub bindings: &'a Bindings<'a>,
    /// The data of the inputs that are the same in every frame.
    pub stills: Vec<(usize, Decoded)>,
    /// The first is the one that the outputs follow.
    pub videos: Vec<VideoInput>,
    /// For each video that comes as planes.
    pub decodings: Vec<Option<Decoding>>,
    /// For each of the writer's videos, with its output's index.
    pub encodings: Vec<(usize, Encoding)>,
    pub rate: FrameRate,
    /// The most frames that the writer holds at once. It is even.
    pub in_flight: usize,
}

impl<'a> Chain<'a> {
    pub fn new(engine: Engine, parts: Parts<'a>, writer: &Writer) -> Result<Self, Failure> {
        let Parts { bindings, stills, videos, decodings, encodings, rate, in_flight } = parts;
        let pipeline = bindings.pipeline();
        let (mut inputs, mut metadata) =
            (vec![None; pipeline.inputs().len()], vec![Metadata::default(); pipeline.inputs().len()]);
        for (index, data) in stills {
            (metadata[index], inputs[index]) = (data.metadata.opaque(), Some(Buffer::from(data.into_opaque())));
        }
        let mut feeds = Vec::new();
        for (video, decoding) in videos.iter().zip(decodings) {
            let decoder = decoding.map(|decoding @ Decoding { format, .. }| {
                let planes = format.pixels.planes(format.size);
                let planes = planes.iter().map(|extents| Buffer::new(format.pixels.sample_type(), extents)).collect();
                Ok::<_, Failure>((decoding, Conversion::new(&engine, &decoding.pipeline())?, planes))
            });
            let buffer = Buffer::new(pipeline.inputs()[video.index].ty, &video.extents);
            inputs[video.index] = Some(buffer.clone());
            metadata[video.index] = video.first.as_ref().map(|first| first.metadata.clone()).unwrap_or_default();
            feeds.push(Feed { buffer, decoder: decoder.transpose()? });
        }
        let ring = |(index, extents): (usize, &Vec<usize>)| {
            let length =
                if writer.downloads(index) { in_flight } else { 1 + usize::from(is_fed_back(pipeline, index)) };
            Ring::new(length, pipeline.outputs()[index].ty, extents)
        };
        let outputs = writer.extents.iter().enumerate().map(ring).collect();
        let encoder = |(output, encoding): (usize, Encoding)| {
            let (pixels, conversion) = (encoding.format.pixels, Conversion::new(&engine, &encoding.pipeline())?);
            let planes = pixels.planes(encoding.format.size);
            let planes = planes.iter().map(|extents| Ring::new(in_flight, pixels.sample_type(), extents)).collect();
            Ok(Encoder { output, reads_source: encoding.reads_source(), conversion, planes })
        };
        let encoders = encodings.into_iter().map(encoder).collect::<Result<_, Failure>>()?;
        let (stage, call) = (Stage::new(&engine, pipeline.clone()), bindings.call(&[]));
        Ok(Self { engine, bindings, call, rate, videos, feeds, stage, inputs, metadata, outputs, encoders })
    }

    /// Submits a frame, given that of each video. It waits for the device only to read a `print` or a `require`.
    pub fn run(&mut self, frame: u64, number: u64, data: Vec<Frame>, writer: &Writer) -> Result<Results, Failure> {
        let first_file = data.first().and_then(|first| first.number);
        for (index, data) in data.into_iter().enumerate() {
            self.feed(index, data, writer)?;
        }
        if frame == 0 {
            self.start_fed_inputs(first_file)?;
        }
        let pipeline = self.bindings.pipeline();
        let before = |output: usize| frame.checked_sub(1).map(|before| self.outputs[output].at(before));
        let inputs = pipeline.inputs().iter().zip(&self.inputs);
        let inputs: Vec<_> = inputs.map(|(port, own)| port.fed_by.and_then(before).or(own.clone())).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|ring| ring.at(frame)).collect();
        let (seconds, has_video) = (self.rate.seconds(frame), !self.videos.is_empty());
        let call = self
            .call
            .clone()
            .at(pipeline, &FrameState { frame: frame as u32, seconds, has_video, ..Default::default() });
        let outcome = self.stage.run(call, &Vec::from_iter(inputs.iter().map(Option::as_ref)), &outputs);
        let outcome = outcome.or_else(|error| writer.print(frame, &error.prints, &[]).and(Err(error.into())))?;
        if frame == 0 {
            writer.source.show(&outcome.warnings);
        }
        let mut planes = Vec::new();
        for encoder in &mut self.encoders {
            let mut inputs = vec![&outputs[encoder.output]];
            if let Some(Feed { buffer, decoder: Some((.., planes)) }) =
                self.feeds.first().filter(|_| encoder.reads_source)
            {
                inputs.extend(planes.iter().chain([buffer]));
            }
            let encoded = planes.push_mut(Vec::from_iter(encoder.planes.iter().map(|ring| ring.at(frame))));
            encoder.conversion.run(&inputs, encoded)?;
        }
        Ok(Results { frame, number, outputs, planes, metadata: self.metadata.clone(), prints: outcome.prints })
    }

    fn feed(
        &mut self,
        index: usize,
        Frame { mut arrays, metadata, .. }: Frame,
        writer: &Writer,
    ) -> Result<(), Failure> {
        let (video, Feed { buffer, decoder }) = (&self.videos[index], &mut self.feeds[index]);
        if let Some((_, conversion, planes)) = decoder {
            let spares = planes.iter().zip(arrays).map(|(plane, array)| exchange(plane, array));
            video.reader.recycle(spares.collect::<Result<_, _>>()?);
            return conversion.run(&Vec::from_iter(&*planes), std::slice::from_ref(buffer));
        }
        self.metadata[video.index] = metadata.clone();
        let mut array = arrays.remove(0);
        if metadata.leaves_out_alpha() && !writer.restores_alpha(&self.metadata, video.index) {
            self.metadata[video.index] = metadata.opaque();
            array = Decoded { array, metadata }.into_opaque();
        }
        Ok(buffer.write(array)?)
    }

    /// Gives each fed-back input that has no data the first frame, if it is declared for an image of the video's size, and
    /// otherwise random values.
    fn start_fed_inputs(&mut self, first_file: Option<u64>) -> Result<(), Failure> {
        let pipeline = self.bindings.pipeline();
        for (index, port) in pipeline.inputs().iter().enumerate() {
            if self.inputs[index].is_some() || port.has_default {
                continue;
            }
            let shapes = pipeline.inputs().iter().zip(&self.inputs).filter_map(|(port, it)| Some((port, it.as_ref()?)));
            let call =
                shapes.fold(self.call.clone(), |call, (port, it)| call.input_shape(&port.name, it.ty(), it.extents()));
            let binding = pipeline.bind(&call)?;
            let [extents, _] = binding.extents()?;
            let sides = files::image_size_names(port);
            let video = self.videos.first().zip(self.feeds.first());
            let video = video.filter(|(video, _)| {
                sides.is_some() && sides == files::image_size_names(&pipeline.inputs()[video.index])
            });
            let mut start = None;
            if let Some((_, Feed { decoder: Some((decoding, _, planes)), .. })) = video {
                let decoding = Decoding { picture: picture_for(port, &decoding.format)?, ..*decoding };
                let buffer = start.insert(Buffer::new(port.ty, &decoding.picture.extents()));
                Conversion::new(&self.engine, &decoding.pipeline())?
                    .run(&Vec::from_iter(planes), std::slice::from_ref(buffer))?;
            } else if let Some((series, number)) = video.and_then(|(video, _)| video.series.as_ref()).zip(first_file) {
                let loaded = inputs::load(port, &series.path(number), self.bindings.read_options());
                start = loaded.ok().map(|data| Buffer::from(data.into_opaque()));
            } else if let Some((_, feed)) = video {
                start = Some(feed.buffer.clone());
            }
            self.inputs[index] = match start.filter(|it| (it.ty(), it.extents()) == (port.ty, &extents[index][..])) {
                Some(buffer) => Some(buffer),
                None => Some(binding.random_input(index)?.into()),
            };
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Failure> {
        Ok(pollster::block_on(self.engine.device.finish())?)
    }
}

pub fn is_fed_back(pipeline: &Pipeline, output: usize) -> bool {
    pipeline.inputs().iter().any(|input| input.fed_by == Some(output))
}
