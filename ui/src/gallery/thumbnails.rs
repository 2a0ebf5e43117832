//! The cards' pictures, which are fetched when they are first seen.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};

use egui::{ColorImage, Context, TextureHandle, TextureId, TextureOptions};
use tintype_examples::{Example, THUMBNAIL_SIZE};
use tintype_runtime::{Extent, Port, Span, Type, files};

/// Receives a fetched file's contents. If it is dropped, the card has no picture.
pub type Reply = Sender<Vec<u8>>;

#[derive(Default)]
pub struct Thumbnails(HashMap<&'static str, Thumbnail>);

struct Thumbnail {
    file: Receiver<Vec<u8>>,
    texture: Option<TextureHandle>,
}

impl Thumbnails {
    pub fn get(
        &mut self,
        context: &Context,
        example: &Example,
        fetch: impl FnOnce(String, Reply),
    ) -> Option<TextureId> {
        let thumbnail = self.0.entry(example.path).or_insert_with(|| {
            let (reply, file) = channel();
            fetch(example.thumbnail_path(), reply);
            Thumbnail { file, texture: None }
        });
        if let Some(image) = thumbnail.file.try_recv().ok().and_then(|file| decode(&file)) {
            thumbnail.texture = Some(context.load_texture(example.path, image, TextureOptions::LINEAR));
        }
        thumbnail.texture.as_ref().map(TextureHandle::id)
    }
}

fn decode(file: &[u8]) -> Option<ColorImage> {
    let [width, height] = THUMBNAIL_SIZE.map(|side| side as usize);
    let extents = [4, width, height];
    let rgba = Port {
        name: String::new(),
        span: Span::default(),
        ty: Type::U8,
        extents: extents.map(Extent::Number).into(),
        has_default: false,
        fed_by: None,
        is_as_stored: false,
    };
    let pixels = files::decode(file, &rgba, "").ok().filter(|pixels| pixels.extents() == extents)?;
    Some(ColorImage::from_rgba_unmultiplied([width, height], pixels.bytes()))
}
