//! Several files as one input, whose last dimension they fill.

use std::cmp::Ordering;

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::suggest::pluralize;
use tintype_ir::{Extent, Port};

use crate::metadata::{Decoded, Metadata};
use crate::raster::samples::SampleFormat;
use crate::raster::shape::MAX_CHANNELS;

/// Gathers files one at a time, so that only one of them is held twice.
pub struct Stack<'a> {
    input: &'a Port,
    count: usize,
    bytes: Vec<u8>,
    /// The name and the extents of the first file.
    first: Option<(String, Vec<usize>)>,
    metadata: Metadata,
}

impl<'a> Stack<'a> {
    /// Refuses an input whose last extent can't be `count`.
    pub fn new(input: &'a Port, count: usize) -> Result<Self, Diagnostic> {
        if input.extents.len() < 2 || matches!(input.extents.last(), Some(&Extent::Number(last)) if last != count) {
            return Err(Self::no_room(input, count));
        }
        Ok(Self { input, count, bytes: vec![], first: None, metadata: Metadata::default() })
    }

    /// The error for an input that lacks a dimension for `count` files.
    pub fn no_room(input: &Port, count: usize) -> Diagnostic {
        let given = format!("the input `{}` is given {}", input.name, pluralize(count, "file"));
        let wider = Port { extents: [&input.extents[..], &[Extent::Size("FILES".into())]].concat(), ..input.clone() };
        Diagnostic::argument(input.span, format!("{given}, and {input} has no dimension for them"))
            .hint(format!("several files fill the last dimension, as in `{wider}`"))
    }

    /// The input that each file is to be read as.
    pub fn item(&self) -> Port {
        Port { extents: self.input.extents[..self.input.extents.len() - 1].into(), ..self.input.clone() }
    }

    /// Transparency that the input leaves out is laid over white. The first file's tags are the stack's.
    pub fn push(&mut self, data: Decoded, file_name: &str) -> Result<(), Diagnostic> {
        let (metadata, array) = (data.metadata.opaque(), data.into_opaque());
        let refuse = |cause: String| {
            Diagnostic::argument(
                self.input.span,
                format!("can't read {file_name} as part of the input `{}`: {cause}", self.input.name),
            )
        };
        if metadata.is_luma && self.fills_channels() {
            return Err(Self::no_room(self.input, self.count));
        }
        match &self.first {
            Some((first, extents)) if extents != array.extents() => {
                return Err(refuse(format!(
                    "its extents are {:?}, and those of {first} are {extents:?}",
                    array.extents()
                )));
            }
            Some((first, _))
                if self.metadata.alpha.zip(metadata.alpha).is_some_and(|(ours, theirs)| ours != theirs) =>
            {
                return Err(refuse(format!(
                    "its alpha is not of the same kind, straight or associated, as that of {first}"
                )));
            }
            Some(_) => {
                let encodings = self.metadata.encoding.into_iter().chain(metadata.encoding);
                self.metadata.encoding = encodings.max_by_key(|it| (it.class == SampleFormat::Float, it.bytes));
                self.metadata.alpha = self.metadata.alpha.or(metadata.alpha);
            }
            None => {
                let reserved = self.bytes.try_reserve_exact(array.bytes().len().saturating_mul(self.count));
                reserved.map_err(|_| refuse(format!("there is not enough memory for {} such files", self.count)))?;
                (self.first, self.metadata) = (Some((file_name.into(), array.extents().into())), metadata);
            }
        }
        self.bytes.extend_from_slice(array.bytes());
        Ok(())
    }

    /// Up to 4 planes of a fixed count are channels, so each file has to be one.
    fn fills_channels(&self) -> bool {
        matches!(self.input.extents[..], [_, _, Extent::Number(..=MAX_CHANNELS)])
    }

    /// Fails unless every file has been pushed.
    pub fn finish(mut self) -> Result<Decoded, Diagnostic> {
        let mut extents = self.first.take().map(|(_, extents)| extents).unwrap_or_default();
        extents.push(self.count);
        if self.input.extents.len() == 3 {
            self.metadata.stack = self.input.extents.last().filter(|_| !self.fills_channels()).cloned();
        }
        Ok(Decoded { array: Array::from_bytes(self.input.ty, extents, self.bytes)?, metadata: self.metadata })
    }
}

/// The order of a file manager: `frame2` comes before `frame10`, and case counts only in a tie.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    /// A run of digits sorts as the character 0 would, and then by its value.
    fn key(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
            if run[0].is_ascii_digit() {
                (b'0', digits.len(), digits)
            } else {
                (run[0].to_ascii_lowercase(), 0, &[][..])
            }
        })
    }
    key(a).cmp(key(b)).then_with(|| a.cmp(b))
}
