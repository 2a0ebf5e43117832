//! Draws a plane within egui's own render pass, from wherever its values are.

use egui::{PaintCallbackInfo, Painter, Rect};
use egui_wgpu::{Callback, CallbackResources, CallbackTrait, RenderState};
use tintype_runtime::wgpu::util::{DeviceExt, TextureDataOrder};
use tintype_runtime::{Array, wgpu};

use crate::picture::{Cut, Pixels, Plane};
use crate::theme::Palette;

const FROM_BUFFER: &str = concat!(
    "@group(0) @binding(1) var<storage> words: array<u32>;
     fn word(index: u32) -> u32 { return words[index]; }",
    include_str!("picture.wgsl")
);
/// WebGL has no storage buffers.
const FROM_TEXTURE: &str = concat!(
    "@group(0) @binding(1) var words: texture_2d<u32>;
     fn word(index: u32) -> u32 {
         let width = textureDimensions(words).x;
         return textureLoad(words, vec2u(index % width, index / width), 0).x;
     }",
    include_str!("picture.wgsl")
);

/// A frame has at most one plane in each.
#[derive(Clone, Copy)]
pub enum Layer {
    After,
    Before,
}

pub struct Placement {
    /// All of the plane, on the screen.
    pub picture: Rect,
    pub opacity: f32,
}

pub struct Canvas {
    state: RenderState,
    /// For values on the device, and on the host.
    pipelines: [Option<wgpu::RenderPipeline>; 2],
    /// For each layer, with its picture's serial.
    uploads: [Option<(u64, wgpu::TextureView)>; 2],
}

/// What each layer draws. It lives with egui's renderer, since in a browser a callback can't hold wgpu's handles.
#[derive(Default)]
struct Draws([Option<(wgpu::RenderPipeline, wgpu::BindGroup)>; 2]);

impl Canvas {
    pub fn new(state: &RenderState) -> Self {
        state.renderer.write().callback_resources.insert(Draws::default());
        Self { state: state.clone(), pipelines: Default::default(), uploads: Default::default() }
    }

    pub fn can_draw(&self, plane: &Plane) -> bool {
        let side = self.state.device.limits().max_texture_dimension_2d as usize;
        !matches!(&plane.pixels, Pixels::Host(values) if values.bytes().len().div_ceil(4) > side.saturating_mul(side))
    }

    pub fn draw(&mut self, painter: &Painter, layer: Layer, serial: u64, plane: &Plane, cut: &Cut, at: &Placement) {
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
                let (_, view) = upload.get_or_insert_with(|| (serial, texture(&self.state, values)));
                (wgpu::BindingResource::TextureView(view), FROM_TEXTURE)
            }
        };
        let pipeline = self.pipelines[usize::from(matches!(plane.pixels, Pixels::Host(_)))]
            .get_or_insert_with(|| pipeline(device, *target_format, shader));
        let look = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("viewer"),
            size: LOOK_BYTES,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        self.state.queue.write_buffer(&look, 0, &look_bytes(painter, plane, cut, at, target_format.is_srgb()));
        let entries = [(0, look.as_entire_binding()), (1, values)]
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

const LOOK_BYTES: u64 = 96;

/// The shader's `Look`.
fn look_bytes(painter: &Painter, plane: &Plane, cut: &Cut, at: &Placement, is_linear: bool) -> Vec<u8> {
    let (extents, ty, [across, down]) = (plane.extents(), plane.buffer.ty(), plane.axes.plane.unwrap_or_default());
    let strides: Vec<u64> = match plane.pixels {
        Pixels::Device(_) => plane.buffer.strides(),
        Pixels::Host(_) => (0..extents.len()).map(|axis| extents[..axis].iter().product::<usize>() as u64).collect(),
    };
    let first = cut.start.iter().zip(&strides).map(|(&index, stride)| index as u64 * stride).sum();
    let steps = [first, strides[across], strides[down], plane.axes.channel.map_or(0, |channel| strides[channel])];
    let pixels = at.picture * painter.pixels_per_point();
    let (width, height) = (extents[across] as f32, extents[down] as f32);
    let palette = Palette::for_mode(painter.ctx().theme() == egui::Theme::Dark);
    let squares = [palette.surface, palette.control].map(|shade| shade.to_normalized_gamma_f32());
    let kind = if ty.is_float() { 2 } else { ty.is_signed_integer().into() };
    let flags = u32::from(plane.has_alpha) | u32::from(is_linear) << 1;
    let rows = [
        [pixels.min.x, pixels.min.y, width, height].map(f32::to_bits),
        steps.map(|step| step as u32),
        squares[0].map(f32::to_bits),
        squares[1].map(f32::to_bits),
        [pixels.width() / width, cut.range[0], cut.range[1], at.opacity].map(f32::to_bits),
        [ty.bits(), kind, cut.channels as u32, flags],
    ];
    rows.into_iter().flatten().flat_map(u32::to_le_bytes).collect()
}

/// The array's bytes, four to a texel, in as many rows as they take.
fn texture(state: &RenderState, values: &Array) -> wgpu::TextureView {
    let words = values.bytes().len().div_ceil(4).max(1) as u32;
    let width = words.min(state.device.limits().max_texture_dimension_2d);
    let size = wgpu::Extent3d { width, height: words.div_ceil(width), depth_or_array_layers: 1 };
    let mut bytes = values.bytes().to_vec();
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
