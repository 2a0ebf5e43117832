//! Draws a plane in egui's render pass, from a device buffer or from host memory.

use std::sync::Arc;

use egui::{PaintCallbackInfo, Painter, Rect};
use egui_wgpu::{Callback, CallbackResources, CallbackTrait, RenderState};
use tintype_runtime::files::DisplayTransform;
use tintype_runtime::wgpu::util::{DeviceExt, TextureDataOrder};
use tintype_runtime::{Array, wgpu};
use tintype_shaders::viewer::{FROM_BUFFER, FROM_TEXTURE};

use crate::engine::{Pixels, Plane, Slice, stride};
use crate::theme::Palette;

/// The two sides of the wipe. A frame has at most one plane in each.
#[derive(Clone, Copy)]
pub enum Layer {
    After,
    Before,
}

pub struct Quad {
    /// All of the plane, on the screen.
    pub picture: Rect,
    pub opacity: f32,
}

pub struct Canvas {
    state: RenderState,
    /// For values on the device, and for those on the host.
    pipelines: [Option<wgpu::RenderPipeline>; 2],
    /// For each layer, with its picture's serial.
    uploads: [Option<(u64, wgpu::TextureView)>; 2],
    colour_tables: [Upload<DisplayTransform>; 2],
    mattes: [Upload<Array>; 2],
}

/// Caches the texture of a value that outlives a picture. With no value, the texture is empty.
struct Upload<T>(Option<(Option<Arc<T>>, wgpu::TextureView)>);

impl<T> Default for Upload<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Upload<T> {
    fn of(&mut self, state: &RenderState, value: Option<&Arc<T>>, bytes: fn(&T) -> Vec<u8>) -> &wgpu::TextureView {
        self.0.take_if(|(held, _)| held.as_ref().map(Arc::as_ptr) != value.map(Arc::as_ptr));
        let upload = || (value.cloned(), texture(state, value.map(|value| bytes(value)).unwrap_or_default()));
        &self.0.get_or_insert_with(upload).1
    }
}

/// Each layer's pipeline and bind group. They are stored in egui's renderer, since in a browser a callback can't hold
/// wgpu's handles.
#[derive(Default)]
struct Draws([Option<(wgpu::RenderPipeline, wgpu::BindGroup)>; 2]);

impl Canvas {
    pub fn new(state: &RenderState) -> Self {
        state.renderer.write().callback_resources.insert(Draws::default());
        let (pipelines, uploads, colour_tables, mattes) = Default::default();
        Self { state: state.clone(), pipelines, uploads, colour_tables, mattes }
    }

    pub fn can_draw(&self, plane: &Plane) -> bool {
        let side = self.state.device.limits().max_texture_dimension_2d as usize;
        !matches!(&plane.pixels, Pixels::Host(values) if values.bytes().len().div_ceil(4) > side.saturating_mul(side))
    }

    pub fn draw(&mut self, painter: &Painter, layer: Layer, serial: u64, plane: &Plane, slice: &Slice, at: &Quad) {
        let area = at.picture.intersect(painter.clip_rect());
        if !area.is_positive() || !self.can_draw(plane) {
            return;
        }
        let RenderState { device, target_format, renderer, .. } = &self.state;
        let (values, shader) = match &plane.pixels {
            Pixels::Device(memory) => (memory.as_entire_binding(), FROM_BUFFER),
            Pixels::Host(values) => {
                let upload = &mut self.uploads[layer as usize];
                upload.take_if(|(uploaded, _)| *uploaded != serial);
                let (_, view) = upload.get_or_insert_with(|| (serial, texture(&self.state, values.bytes().into())));
                (wgpu::BindingResource::TextureView(view), FROM_TEXTURE)
            }
        };
        let pipeline = self.pipelines[usize::from(matches!(plane.pixels, Pixels::Host(_)))]
            .get_or_insert_with(|| pipeline(device, *target_format, shader));
        let uniforms = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("viewer"),
            size: UNIFORM_BYTES,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let tags = Tags::of(plane, slice, device.limits().max_texture_dimension_2d as usize);
        self.state.queue.write_buffer(
            &uniforms,
            0,
            &uniform_bytes(painter, plane, slice, &tags, at, target_format.is_srgb()),
        );
        let table = self.colour_tables[layer as usize].of(&self.state, tags.transform, table_bytes);
        let matte = self.mattes[layer as usize].of(&self.state, tags.matte, |matte| matte.bytes().into());
        let [table, matte] = [table, matte].map(wgpu::BindingResource::TextureView);
        let entries = [(0, uniforms.as_entire_binding()), (1, values), (2, table), (3, matte)]
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let layout = &pipeline.get_bind_group_layout(0);
        let group =
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some("viewer"), layout, entries: &entries });
        if let Some(Draws(draws)) = renderer.write().callback_resources.get_mut() {
            draws[layer as usize] = Some((pipeline.clone(), group));
        }
        painter.add(Callback::new_paint_callback(area, layer));
    }
}

impl CallbackTrait for Layer {
    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, resources: &CallbackResources) {
        if let Some((pipeline, group)) = resources.get().and_then(|Draws(draws)| draws[*self as usize].as_ref()) {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, group, &[]);
            pass.draw(0..3, 0..1);
        }
    }
}

/// The parts of a plane's appearance that apply to a slice.
#[derive(Default)]
struct Tags<'a> {
    transform: Option<&'a Arc<DisplayTransform>>,
    matte: Option<&'a Arc<Array>>,
    is_associated: bool,
}

impl<'a> Tags<'a> {
    /// One channel of several is shown as the numbers that it holds.
    fn of(plane: &'a Plane, slice: &Slice, max_texture_side: usize) -> Self {
        if slice.channels != plane.channels() {
            return Self::default();
        }
        let (appearance, size) =
            (&plane.appearance, plane.axes.plane.unwrap_or_default().map(|axis| plane.extents()[axis]));
        let pages = plane.sliced().map(|axis| plane.extents()[axis]).product();
        let fits = |matte: &&Arc<Array>| {
            matte.extents() == [size[0], size[1], pages]
                && matte.len() <= max_texture_side.saturating_mul(max_texture_side)
        };
        Self {
            transform: appearance.transforms[usize::from(slice.channels < 3)].as_ref(),
            matte: appearance.matte.as_ref().filter(fits),
            is_associated: appearance.is_associated,
        }
    }
}

fn table_bytes(transform: &DisplayTransform) -> Vec<u8> {
    transform.curves.iter().chain(&transform.cube).flatten().flat_map(|value| value.to_le_bytes()).collect()
}

const UNIFORM_BYTES: u64 = 112;

/// The bytes of the shader's `Uniforms`.
fn uniform_bytes(
    painter: &Painter,
    plane: &Plane,
    slice: &Slice,
    tags: &Tags<'_>,
    at: &Quad,
    is_linear: bool,
) -> Vec<u8> {
    let (extents, ty, [across, down]) = (plane.extents(), plane.buffer.ty(), plane.axes.plane.unwrap_or_default());
    let strides: Vec<u64> = match plane.pixels {
        Pixels::Device(_) => plane.buffer.strides(),
        Pixels::Host(_) => (0..extents.len()).map(|axis| stride(extents, axis) as u64).collect(),
    };
    let first = slice.start.iter().zip(&strides).map(|(&index, stride)| index as u64 * stride).sum();
    let steps = [first, strides[across], strides[down], plane.axes.channel.map_or(0, |channel| strides[channel])];
    let pixels = at.picture * painter.pixels_per_point();
    let (width, height) = (extents[across] as f32, extents[down] as f32);
    let palette = Palette::for_mode(painter.ctx().theme() == egui::Theme::Dark);
    let squares = [palette.surface, palette.control].map(|shade| shade.to_normalized_gamma_f32());
    let kind = if ty.is_float() { 2 } else { ty.is_signed_integer().into() };
    let flags = [plane.has_alpha, is_linear, tags.is_associated, tags.matte.is_some()];
    let flags = flags.into_iter().enumerate().map(|(bit, is_set)| u32::from(is_set) << bit).sum();
    let (side, gain) = tags.transform.map_or((0, 1.0), |transform| (transform.side as u32, transform.gain));
    let page = plane.sliced().last().map_or(0, |axis| slice.start[axis]);
    let rows = [
        [pixels.min.x, pixels.min.y, width, height].map(f32::to_bits),
        steps.map(|step| step as u32),
        squares[0].map(f32::to_bits),
        squares[1].map(f32::to_bits),
        [pixels.width() / width, slice.range[0], slice.range[1], at.opacity].map(f32::to_bits),
        [ty.bits(), kind, slice.channels as u32, flags],
        [side, gain.to_bits(), (page * extents[across] * extents[down]) as u32, 0],
    ];
    rows.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
}

/// Uploads bytes as a texture of 32-bit words, in as many rows as they take.
fn texture(state: &RenderState, mut bytes: Vec<u8>) -> wgpu::TextureView {
    let words = bytes.len().div_ceil(4).max(1) as u32;
    let width = words.min(state.device.limits().max_texture_dimension_2d);
    let size = wgpu::Extent3d { width, height: words.div_ceil(width), depth_or_array_layers: 1 };
    bytes.resize(4 * size.width as usize * size.height as usize, 0);
    let descriptor = wgpu::TextureDescriptor {
        label: Some("viewer"),
        size,
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::R32Uint,
        usage: wgpu::TextureUsages::TEXTURE_BINDING,
        view_formats: &[],
    };
    let texture = state.device.create_texture_with_data(&state.queue, &descriptor, TextureDataOrder::default(), &bytes);
    texture.create_view(&Default::default())
}

fn pipeline(device: &wgpu::Device, format: wgpu::TextureFormat, shader: &str) -> wgpu::RenderPipeline {
    let (label, source) = (Some("viewer"), wgpu::ShaderSource::Wgsl(shader.into()));
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
    let target =
        wgpu::ColorTargetState { blend: Some(wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING), ..format.into() };
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(target)],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
