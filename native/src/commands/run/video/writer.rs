//! Writes each frame's results. Frames are downloaded and encoded side by side, and reach a stream in order.

use std::collections::BTreeMap;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use pollster::block_on;
use tintype_runtime::compiler::ir::OutputGroup;
use tintype_runtime::files::{self, FileFormat, Format, Metadata, Table, TableFormat, WriteOptions};
use tintype_runtime::{Array, Buffer, Diagnostic, Pipeline, Port, Prints};

use crate::access::{Access, OutputStream};
use crate::call::outputs::{self, Contents, Destination};
use crate::call::printing;
use crate::call::requests::{self, Request, Subject};
use crate::console;
use crate::failure::Failure;
use crate::source::Source;
use crate::video::series::Series;
use crate::video::y4m;

/// What one frame's run left, all of it perhaps still on the device.
#[derive(Clone)]
pub struct Results {
    pub frame: u64,
    /// For its files in a series.
    pub number: u64,
    pub outputs: Vec<Buffer>,
    /// The planes for each of the writer's videos.
    pub planes: Vec<Vec<Buffer>>,
    /// By input.
    pub metadata: Vec<Metadata>,
    pub prints: Prints,
}

pub struct Writer<'a> {
    pub source: &'a Source,
    pub pipeline: &'a Pipeline,
    /// Those of each output.
    pub extents: Vec<Vec<usize>>,
    /// Each with its header, if it is y4m.
    pub videos: Vec<(Mutex<OutputStream>, Option<y4m::Header>)>,
    pub tables: Vec<(Mutex<OutputStream>, Request, TableFormat)>,
    pub series: Vec<(Request, Series)>,
    pub last: Vec<Destination>,
    /// The outputs to print.
    pub shown: Vec<OutputGroup>,
    /// Whether standard output is taken, so that prints go to standard error.
    pub is_piped: bool,
    pub skips_existing: bool,
    /// Whether the input's frames have more than 8 bits.
    pub is_deep: bool,
    pub write_options: WriteOptions,
    /// For the start of printed lines, in a sweep.
    pub prefix: String,
    /// Later frames would only repeat the first warnings.
    pub warned: Once,
}

impl Writer<'_> {
    /// Refuses, before the work, an output that its format can't hold.
    pub fn check(&self, metadata: &[Metadata]) -> Result<(), Failure> {
        for request in self.file_requests() {
            if let (Some((port, extents)), FileFormat::Array(format)) = (self.array(request)?, request.format) {
                let metadata = Metadata::for_output(&Vec::from_iter(metadata), &port, &extents, format);
                files::check_write(&port, &extents, format, &metadata, &self.options_for(request))?;
            }
        }
        Ok(())
    }

    /// Whether each frame's value of this output comes to the host.
    pub fn downloads(&self, output: usize) -> bool {
        let requests = self.tables.iter().map(|(_, request, _)| request).chain(self.series.iter().map(|(it, _)| it));
        let mut groups = requests.flat_map(groups).chain(&self.shown);
        groups.any(|group| group.columns.contains(&output) || group.rows == Some(output))
    }

    /// Whether every picture that is saved gets back the transparency that this input left out.
    pub fn restores_alpha(&self, metadata: &[Metadata], input: usize) -> bool {
        let restores = |request: &Request| match (self.array(request), request.format) {
            (Ok(Some((port, extents))), FileFormat::Array(format)) => Some(
                Metadata::for_output(&Vec::from_iter(metadata), &port, &extents, format).alpha_source() == Some(input),
            ),
            _ => None,
        };
        self.videos.is_empty() && self.file_requests().filter_map(restores).min() == Some(true)
    }

    pub fn saves_images(&self) -> bool {
        self.file_requests().any(|request| matches!(request.format, FileFormat::Array(_)))
    }

    /// Writes a frame. Its streams wait for their `turn`, which never comes if the frame before has failed.
    ///
    /// Returns whether anything still takes frames.
    pub fn write(&self, results: &Results, turn: &Receiver<()>) -> Result<bool, Failure> {
        let planes = results.planes.iter().map(|planes| planes.iter().map(|plane| block_on(plane.read())).collect());
        let planes: Vec<Vec<Arc<Array>>> = planes.collect::<Result<_, _>>()?;
        let rows = self.tables.iter().map(|(_, request, format)| {
            Ok(format.encode_frame(results.frame, &self.tables_of(groups(request), results)?)?)
        });
        let rows = rows.collect::<Result<Vec<_>, Failure>>()?;
        let mut lines = Vec::new();
        for table in self.tables_of(self.shown.iter(), results)? {
            lines.extend(printing::value(&table)?);
        }
        for (request, series) in &self.series {
            let path = series.path(results.number);
            if !(self.skips_existing && path.is_file()) {
                self.save(&Destination { request: request.clone(), out: Access::default().report(&path)? }, results)?;
            }
        }
        if turn.recv().is_err() {
            return Ok(false);
        }
        self.print(results.frame, &results.prints, &lines)?;
        for ((stream, header), planes) in self.videos.iter().zip(planes) {
            let mut stream = lock(stream);
            if let Some(header) = header {
                let start = if results.frame == 0 { header.line() } else { String::new() };
                stream.write(format!("{start}{}\n", y4m::FRAME).as_bytes())?;
            }
            planes.iter().try_for_each(|plane| stream.write(plane.bytes()))?;
        }
        self.tables.iter().zip(rows).try_for_each(|((stream, ..), rows)| lock(stream).write(&rows))?;
        let has_left = self.streams().map(|stream| lock(stream).is_closed()).min() == Some(true);
        Ok(!has_left || self.file_requests().next().is_some())
    }

    pub fn print(&self, frame: u64, prints: &Prints, values: &[String]) -> Result<(), Failure> {
        let prefix = format!("{}frame {frame}: ", self.prefix);
        if !self.is_piped {
            return printing::prints(&prefix, prints).and_then(|()| printing::lines(&prefix, values));
        }
        prints.lines.iter().for_each(|line| console::eprintln(&format!("{prefix}{line}")));
        printing::prints(&prefix, &Prints { lines: vec![], dropped: prints.dropped })
    }

    /// Saves the outputs that hold only the last frame.
    pub fn save_last(&self, results: &Results) -> Result<(), Failure> {
        self.last.iter().try_for_each(|destination| self.save(destination, results))
    }

    /// Ends the streams after this many frames. Files that exist are replaced only if `may_replace`.
    pub fn finish(self, frames: u64, may_replace: bool) -> Result<(), Failure> {
        let header_alone = |header: Option<y4m::Header>| header.filter(|_| frames == 0).map(|it| it.line());
        let videos = self.videos.into_iter().map(|(stream, it)| (stream, header_alone(it).unwrap_or_default()));
        let tables = self.tables.into_iter().map(|(stream, _, format)| (stream, format.end_of_frames(frames).into()));
        for (stream, end) in videos.chain(tables) {
            let mut stream = stream.into_inner().unwrap_or_else(PoisonError::into_inner);
            stream.write(end.as_bytes())?;
            if may_replace || !stream.replaces_a_file() {
                stream.finish()?;
            }
        }
        Ok(())
    }

    fn save(&self, destination: &Destination, results: &Results) -> Result<(), Failure> {
        let request = &destination.request;
        let array = match (self.array(request)?, request.format) {
            (Some((port, extents)), FileFormat::Array(format)) => {
                let metadata = Metadata::for_output(&Vec::from_iter(&results.metadata), &port, &extents, format);
                Some((port, metadata))
            }
            _ => None,
        };
        let contents = Contents { tables: self.tables_of(groups(request), results)?, array };
        let warnings = outputs::save([(destination, &contents)].into_iter(), &self.options_for(request))?;
        self.warn(&warnings);
        Ok(())
    }

    fn warn(&self, warnings: &[Diagnostic]) {
        if !warnings.is_empty() {
            self.warned.call_once(|| self.source.show(warnings));
        }
    }

    /// Floats that come from deep frames go into a PNG at 16 bits, as those from a deep image do.
    fn options_for(&self, request: &Request) -> WriteOptions {
        let is_float = groups(request).all(|group| self.pipeline.outputs()[group.columns.start].ty.is_float());
        let is_deep = self.is_deep && is_float && request.format == FileFormat::Array(Format::Png);
        WriteOptions { depth: self.write_options.depth.or(is_deep.then_some(16)), ..self.write_options.clone() }
    }

    /// For a format of arrays: the array's declaration and extents.
    fn array(&self, request: &Request) -> Result<Option<(Port, Vec<usize>)>, Failure> {
        let group = groups(request).next().filter(|_| matches!(request.format, FileFormat::Array(_)));
        let array = group.map(|group| {
            let types: Vec<_> = self.pipeline.outputs()[group.columns.clone()].iter().map(|port| port.ty).collect();
            outputs::with_parts(requests::port(self.pipeline, group), self.extents[group.columns.start].clone(), &types)
        });
        array.transpose()
    }

    fn tables_of<'g>(
        &self,
        groups: impl Iterator<Item = &'g OutputGroup>,
        results: &Results,
    ) -> Result<Vec<Table>, Failure> {
        let table = |group: &OutputGroup| {
            let mut arrays = BTreeMap::new();
            for index in group.columns.clone().chain(group.rows) {
                arrays.insert(index, block_on(results.outputs[index].read())?);
            }
            Ok(Table::of(self.pipeline.ir(), group, &|index| arrays[&index].clone()))
        };
        groups.map(table).collect()
    }

    fn file_requests(&self) -> impl Iterator<Item = &Request> {
        self.series.iter().map(|(request, _)| request).chain(self.last.iter().map(|it| &it.request))
    }

    fn streams(&self) -> impl Iterator<Item = &Mutex<OutputStream>> {
        self.videos.iter().map(|(stream, _)| stream).chain(self.tables.iter().map(|(stream, ..)| stream))
    }
}

pub fn groups(request: &Request) -> impl Iterator<Item = &OutputGroup> {
    request.subjects.iter().filter_map(|subject| if let Subject::Output(group) = subject { Some(group) } else { None })
}

fn lock(stream: &Mutex<OutputStream>) -> MutexGuard<'_, OutputStream> {
    stream.lock().unwrap_or_else(PoisonError::into_inner)
}
