//! Draws a picture off the screen, pixel for pixel, and reads it back. It looks just as it does in the viewer.

use std::sync::{Arc, OnceLock};

use egui::mutex::RwLock;
use egui::{LayerId, PaintCallbackInfo, Painter, Pos2, Rect, vec2};
use egui_wgpu::{CallbackTrait, RenderState, Renderer};
use tintype_runtime::link::View;
use tintype_runtime::wgpu;

use super::paint::{Canvas, Layer, Quad};
use crate::engine::Picture;

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// For pictures of one size.
pub struct Offscreen {
    state: RenderState,
    canvas: Canvas,
    /// It is never run. `Canvas` only wants a painter.
    context: egui::Context,
    target: wgpu::Texture,
}

/// Pixels on their way from the GPU.
pub struct Snapshot {
    device: wgpu::Device,
    buffer: wgpu::Buffer,
    width: usize,
    is_mapped: Arc<OnceLock<bool>>,
}

impl Offscreen {
    pub fn new(window: &RenderState, [width, height]: [u32; 2]) -> Self {
        let renderer = Arc::new(RwLock::new(Renderer::new(&window.device, FORMAT, Default::default())));
        let state = RenderState { target_format: FORMAT, renderer, ..window.clone() };
        let target = state.device.create_texture(&wgpu::TextureDescriptor {
            label: Some("snapshot"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        Self { canvas: Canvas::new(&state), state, context: egui::Context::default(), target }
    }

    pub fn device(&self) -> &wgpu::Device {
        &self.state.device
    }

    pub fn snapshot(&mut self, picture: &Picture, view: &View) -> Snapshot {
        let (size, RenderState { device, queue, renderer, .. }) = (self.target.size(), &self.state);
        let whole = Rect::from_min_size(Pos2::ZERO, vec2(size.width as f32, size.height as f32));
        let (painter, plane) = (Painter::new(self.context.clone(), LayerId::background(), whole), &picture.plane);
        let at = Quad { picture: whole, viewport: whole, opacity: 1.0 };
        self.canvas.draw(&painter, Layer::After, picture.serial, plane, &plane.slice(view), &at);
        self.context.graphics_mut(std::mem::take);

        let mut encoder = device.create_command_encoder(&Default::default());
        let view = &self.target.create_view(&Default::default());
        let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Store };
        let color_attachments =
            &[Some(wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops })];
        let pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments, ..Default::default() });
        let screen_size_px = [size.width, size.height];
        let info = PaintCallbackInfo { viewport: whole, clip_rect: whole, pixels_per_point: 1.0, screen_size_px };
        Layer::After.paint(info, &mut pass.forget_lifetime(), &renderer.read().callback_resources);

        let row_bytes = padded_row_bytes(size.width as usize) as u32;
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("snapshot"),
            size: u64::from(row_bytes * size.height),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row_bytes), ..Default::default() };
        let destination = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
        encoder.copy_texture_to_buffer(self.target.as_image_copy(), destination, size);
        queue.submit([encoder.finish()]);
        let is_mapped = Arc::new(OnceLock::new());
        let verdict = is_mapped.clone();
        buffer.map_async(wgpu::MapMode::Read, .., move |result| _ = verdict.set(result.is_ok()));
        Snapshot { device: device.clone(), buffer, width: size.width as usize, is_mapped }
    }
}

impl Snapshot {
    pub fn is_ready(&self) -> bool {
        self.device.poll(wgpu::PollType::Poll).is_err() || self.is_mapped.get().is_some()
    }

    /// Rows of opaque RGBA, once it [is ready](Self::is_ready). `None` if the device was lost.
    pub fn into_pixels(self) -> Option<Vec<u8>> {
        self.is_mapped.get().filter(|&&is_mapped| is_mapped)?;
        let padded = self.buffer.get_mapped_range(..).ok()?;
        let rows = padded.chunks(padded_row_bytes(self.width)).map(|row| &row[..4 * self.width]);
        let pixels = rows.collect::<Vec<_>>().concat();
        drop(padded);
        // A browser would hold the memory until it collects garbage.
        self.buffer.destroy();
        Some(pixels)
    }
}

fn padded_row_bytes(width: usize) -> usize {
    (4 * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize)
}
