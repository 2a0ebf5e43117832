//! Draws a plane in egui's render pass, from a device buffer or from host memory.
//!
//! A plane that is in tiles, or much reduced, is first filtered into a texture of the viewport's size. That is kept, so
//! the other frames don't read 50 megapixels each.

use std::sync::Arc;

use egui::{PaintCallbackInfo, Painter, Rect};
use egui_wgpu::{Callback, CallbackResources, CallbackTrait, RenderState};
use tintype_runtime::compiler::plan::Part;
use tintype_runtime::files::DisplayTransform;
use tintype_runtime::wgpu::BindingResource::TextureView;
use tintype_runtime::wgpu::util::{DeviceExt, TextureDataOrder};
use tintype_runtime::{Array, Buffer, wgpu};
use tintype_shaders::viewer::{FROM_BUFFER, FROM_TEXTURE};

use super::uniforms::{Tags, Uniforms};
use crate::engine::{Pixels, Plane, Slice};
use crate::theme::Palette;

/// A picture at a smaller scale takes two passes.
const MIN_DIRECT_SCALE: f32 = 0.25;
const FILTERED_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba16Float;

/// The two sides of the wipe. A frame has at most one plane in each.
#[derive(Clone, Copy)]
pub enum Layer {
    After,
    Before,
}

pub struct Quad {
    /// All of the plane, on the screen.
    pub picture: Rect,
    /// The painter's clip lies within this.
    pub viewport: Rect,
    pub opacity: f32,
}

#[derive(Clone, Copy)]
enum Pass {
    FromBuffer,
    FromTexture,
    Accumulate,
    Resolve,
}

pub struct Canvas {
    state: RenderState,
    pipelines: [Option<wgpu::RenderPipeline>; 4],
    layers: [LayerCache; 2],
}

#[derive(Default)]
struct LayerCache {
    /// Values from the host, with their picture's serial.
    upload: Option<(u64, wgpu::TextureView)>,
    colour_table: Upload<DisplayTransform>,
    matte: Upload<Array>,
    filtered: Option<Filtered>,
    /// The frame is submitted after its commands, which may drop the picture and so destroy its memory.
    in_use: Option<Buffer>,
}

struct Filtered {
    texture: wgpu::Texture,
    /// The picture's serial, and the uniforms.
    contents: Option<(u64, Vec<u8>)>,
}

/// Caches the texture of a value that outlives a picture. With no value, the texture is empty.
struct Upload<T>(Option<(Option<Arc<T>>, wgpu::TextureView)>);

impl<T> Default for Upload<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Upload<T> {
    fn of(&mut self, state: &RenderState, value: Option<&Arc<T>>, bytes: fn(&T) -> Vec<u8>) -> wgpu::TextureView {
        self.0.take_if(|(held, _)| held.as_ref().map(Arc::as_ptr) != value.map(Arc::as_ptr));
        let upload = || (value.cloned(), upload(state, value.map(|value| bytes(value)).unwrap_or_default()));
        self.0.get_or_insert_with(upload).1.clone()
    }
}

/// Each layer's pipeline and bind group. They are stored in egui's renderer, since in a browser a callback can't hold
/// wgpu's handles.
#[derive(Default)]
struct Draws([Option<Draw>; 2]);

struct Draw(wgpu::RenderPipeline, wgpu::BindGroup);

impl Draw {
    fn record(&self, pass: &mut wgpu::RenderPass<'_>) {
        pass.set_pipeline(&self.0);
        pass.set_bind_group(0, &self.1, &[]);
        pass.draw(0..3, 0..1);
    }
}

impl CallbackTrait for Layer {
    fn paint(&self, _: PaintCallbackInfo, pass: &mut wgpu::RenderPass<'static>, resources: &CallbackResources) {
        if let Some(draw) = resources.get().and_then(|Draws(draws)| draws[*self as usize].as_ref()) {
            draw.record(pass);
        }
    }
}

impl Canvas {
    pub fn new(state: &RenderState) -> Self {
        state.renderer.write().callback_resources.insert(Draws::default());
        Self { state: state.clone(), pipelines: Default::default(), layers: Default::default() }
    }

    /// Lets go of the last frame's buffers.
    pub fn begin_frame(&mut self) {
        self.layers.iter_mut().for_each(|layer| layer.in_use = None);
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
        let (state, cache) = (&self.state, &mut self.layers[layer as usize]);
        let viewport = at.viewport * painter.pixels_per_point();
        let viewport = Rect::from_min_max(viewport.min.floor(), viewport.max.ceil());
        let uniforms = Uniforms {
            plane,
            slice,
            tags: Tags::of(plane, slice, state.device.limits().max_texture_dimension_2d as usize),
            picture: at.picture * painter.pixels_per_point(),
            opacity: at.opacity,
            palette: Palette::for_mode(painter.ctx().theme() == egui::Theme::Dark),
            is_linear: state.target_format.is_srgb(),
            filtered_corner: viewport.min,
        };
        let table = cache.colour_table.of(state, uniforms.tags.transform, table_bytes);
        let matte = cache.matte.of(state, uniforms.tags.matte, |matte| matte.bytes().into());
        let with_tags = |values| [(1, values), (2, TextureView(&table)), (3, TextureView(&matte))];
        cache.in_use = Some(plane.buffer.clone());

        let values;
        let draw = match &plane.pixels {
            Pixels::Host(array) => {
                cache.upload.take_if(|(uploaded, _)| *uploaded != serial);
                values = cache.upload.get_or_insert_with(|| (serial, upload(state, array.bytes().into()))).1.clone();
                self.bind(Pass::FromTexture, &uniforms.bytes(None), with_tags(TextureView(&values)))
            }
            Pixels::Device(tiles) if tiles.len() == 1 && uniforms.scale().min_elem() >= MIN_DIRECT_SCALE => {
                let (tile, memory) = &tiles[0];
                self.bind(Pass::FromBuffer, &uniforms.bytes(Some(tile)), with_tags(memory.as_entire_binding()))
            }
            Pixels::Device(tiles) => {
                let (filtered, bytes) = (cache.filtered(&state.device, viewport), uniforms.bytes(None));
                let (view, contents) = (filtered.texture.create_view(&Default::default()), (serial, bytes.clone()));
                if filtered.contents.replace(contents.clone()) != Some(contents) {
                    self.accumulate(&view, tiles, &uniforms, &matte);
                }
                self.bind(Pass::Resolve, &bytes, [(2, TextureView(&table)), (4, TextureView(&view))])
            }
        };
        if let Some(Draws(draws)) = self.state.renderer.write().callback_resources.get_mut() {
            draws[layer as usize] = Some(draw);
        }
        painter.add(Callback::new_paint_callback(area, layer));
    }

    /// Filters the tiles into `view`.
    fn accumulate(
        &mut self,
        view: &wgpu::TextureView,
        tiles: &[(Part, wgpu::Buffer)],
        uniforms: &Uniforms<'_>,
        matte: &wgpu::TextureView,
    ) {
        let mut encoder = self.state.device.create_command_encoder(&Default::default());
        let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::TRANSPARENT), store: wgpu::StoreOp::Store };
        let target = wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(target)],
            ..Default::default()
        });
        for (tile, memory) in tiles.iter().filter(|(tile, _)| uniforms.shows(tile)) {
            let resources = [(1, memory.as_entire_binding()), (3, TextureView(matte))];
            self.bind(Pass::Accumulate, &uniforms.bytes(Some(tile)), resources).record(&mut pass);
        }
        drop(pass);
        self.state.queue.submit([encoder.finish()]);
    }

    fn bind<'a>(
        &mut self,
        pass: Pass,
        uniforms: &[u8],
        resources: impl IntoIterator<Item = (u32, wgpu::BindingResource<'a>)>,
    ) -> Draw {
        let RenderState { device, queue, target_format, .. } = &self.state;
        let pipeline = self.pipelines[pass as usize].get_or_insert_with(|| pipeline(device, *target_format, pass));
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("viewer"),
            size: uniforms.len() as u64,
            usage: wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        queue.write_buffer(&buffer, 0, uniforms);
        let mut entries = vec![wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }];
        for (binding, resource) in resources {
            entries.push(wgpu::BindGroupEntry { binding, resource });
        }
        let layout = &pipeline.get_bind_group_layout(0);
        let group =
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some("viewer"), layout, entries: &entries });
        Draw(pipeline.clone(), group)
    }
}

impl LayerCache {
    /// `viewport` is in whole pixels.
    fn filtered(&mut self, device: &wgpu::Device, viewport: Rect) -> &mut Filtered {
        let side = |pixels: f32| (pixels as u32).clamp(1, device.limits().max_texture_dimension_2d);
        let size = [side(viewport.width()), side(viewport.height())];
        // A browser would hold the memory until it collects garbage, and a drag resizes the pane at every frame.
        if let Some(outdated) = self.filtered.take_if(|it| [it.texture.width(), it.texture.height()] != size) {
            outdated.texture.destroy();
        }
        let descriptor = descriptor(size, FILTERED_FORMAT, wgpu::TextureUsages::RENDER_ATTACHMENT);
        self.filtered.get_or_insert_with(|| Filtered { texture: device.create_texture(&descriptor), contents: None })
    }
}

fn table_bytes(transform: &DisplayTransform) -> Vec<u8> {
    transform.curves.iter().chain(&transform.cube).flatten().flat_map(|value| value.to_le_bytes()).collect()
}

/// Uploads bytes as a texture of 32-bit words, in as many rows as they take.
fn upload(state: &RenderState, mut bytes: Vec<u8>) -> wgpu::TextureView {
    let words = bytes.len().div_ceil(4).max(1) as u32;
    let width = words.min(state.device.limits().max_texture_dimension_2d);
    let height = words.div_ceil(width);
    bytes.resize(4 * width as usize * height as usize, 0);
    let descriptor = descriptor([width, height], wgpu::TextureFormat::R32Uint, wgpu::TextureUsages::COPY_DST);
    let texture = state.device.create_texture_with_data(&state.queue, &descriptor, TextureDataOrder::default(), &bytes);
    texture.create_view(&Default::default())
}

fn descriptor(
    [width, height]: [u32; 2],
    format: wgpu::TextureFormat,
    filled_as: wgpu::TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: Some("viewer"),
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::TEXTURE_BINDING | filled_as,
        view_formats: &[],
    }
}

fn pipeline(device: &wgpu::Device, screen: wgpu::TextureFormat, pass: Pass) -> wgpu::RenderPipeline {
    let add = wgpu::BlendComponent { dst_factor: wgpu::BlendFactor::One, ..wgpu::BlendComponent::REPLACE };
    let over = wgpu::BlendState::PREMULTIPLIED_ALPHA_BLENDING;
    let (shader, entry_point, format, blend) = match pass {
        Pass::FromBuffer => (FROM_BUFFER, "paint", screen, over),
        Pass::FromTexture => (FROM_TEXTURE, "paint", screen, over),
        Pass::Accumulate => (FROM_BUFFER, "accumulate", FILTERED_FORMAT, wgpu::BlendState { color: add, alpha: add }),
        Pass::Resolve => (FROM_BUFFER, "resolve", screen, over),
    };
    let (label, source) = (Some("viewer"), wgpu::ShaderSource::Wgsl(shader.into()));
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source });
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label,
        layout: None,
        vertex: wgpu::VertexState { module, entry_point: None, compilation_options: Default::default(), buffers: &[] },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            targets: &[Some(wgpu::ColorTargetState { blend: Some(blend), ..format.into() })],
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}
