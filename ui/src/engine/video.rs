//! Converts a video's frames to inputs, without leaving the GPU.

use std::sync::Arc;

use tintype_runtime::files::{self, FrameConversion};
use tintype_runtime::wgpu::util::{BufferInitDescriptor, DeviceExt};
use tintype_runtime::{Buffer, Context, Device, Diagnostic, Dirty, Error, Extent, Port, Type, wgpu};
use tintype_shaders::video::CONVERT;

const GROUP_SIZE: u64 = 256;
/// A large frame has more workgroups than one dimension of a dispatch may.
const GROUPS_ACROSS: u64 = 1024;

/// One frame of the camera or of a video file.
#[derive(Clone)]
pub struct VideoFrame {
    /// Identifies the video.
    pub video: u64,
    /// Identifies the frame within it.
    pub serial: u32,
    pub device: Device,
    pub texture: wgpu::Texture,
}

#[derive(Default)]
pub struct VideoInputs {
    kernel: Option<wgpu::ComputePipeline>,
    inputs: Vec<VideoInput>,
}

struct VideoInput {
    key: VideoKey,
    extents: Vec<usize>,
    /// The shader's `shape` and `levels`.
    tables: [wgpu::Buffer; 2],
    /// A buffer that a run still holds is not reused.
    pool: Vec<Arc<Buffer>>,
    current: Option<(u32, Arc<Buffer>)>,
}

/// All that an input's data depends on, but for the frame.
#[derive(PartialEq)]
struct VideoKey {
    index: usize,
    video: u64,
    size: [u32; 2],
    ty: Type,
    is_as_stored: bool,
    extents: Vec<Extent>,
}

impl VideoKey {
    fn new(index: usize, port: &Port, frame: &VideoFrame) -> Self {
        let size = [frame.texture.width(), frame.texture.height()];
        Self {
            index,
            video: frame.video,
            size,
            ty: port.ty,
            is_as_stored: port.is_as_stored,
            extents: port.extents.clone(),
        }
    }
}

impl VideoInputs {
    /// Converts the frames, each for the input of its index. Returns whether any of those is new to its video.
    pub async fn load(&mut self, ports: &[Port], frames: &[(usize, VideoFrame)]) -> Result<bool, Error> {
        let keys: Vec<_> = frames.iter().map(|(index, frame)| VideoKey::new(*index, &ports[*index], frame)).collect();
        self.inputs.retain(|input| keys.contains(&input.key));
        let is_new = self.inputs.len() < keys.len();
        for (key, (index, frame)) in keys.into_iter().zip(frames) {
            let (device, _) = frame.device.wgpu().expect("a texture is on a wgpu device");
            let input = match self.inputs.iter().position(|input| input.key == key) {
                Some(known) => &mut self.inputs[known],
                None => self.inputs.push_mut(VideoInput::new(device, key, &ports[*index])?),
            };
            if input.current.as_ref().is_none_or(|(serial, _)| *serial != frame.serial) {
                input.convert(self.kernel.get_or_insert_with(|| kernel(device)), &ports[*index], frame).await?;
            }
        }
        Ok(is_new)
    }

    /// Each input's index and data. No later frame overwrites a buffer while its `Arc` is held.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Arc<Buffer>)> {
        self.inputs.iter().filter_map(|input| Some((input.key.index, &input.current.as_ref()?.1)))
    }
}

impl VideoInput {
    fn new(device: &wgpu::Device, key: VideoKey, port: &Port) -> Result<Self, Diagnostic> {
        let FrameConversion { extents, channels, is_interleaved, levels } = files::frame_conversion(key.size, port)?;
        let strides = Buffer::new(port.ty, &extents).strides();
        let shape = [
            extents[0] as u32,
            extents[1] as u32,
            extents.get(2).map_or(1, |&extent| extent as u32),
            port.ty.bits(),
            strides[1] as u32,
            strides.get(2).map_or(u32::MAX, |&stride| stride as u32),
            channels as u32,
            is_interleaved.into(),
        ];
        let upload = |words: &[u32], usage| {
            let contents: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            device.create_buffer_init(&BufferInitDescriptor { label: Some("video"), contents: &contents, usage })
        };
        let tables = [upload(&shape, wgpu::BufferUsages::UNIFORM), upload(&levels, wgpu::BufferUsages::STORAGE)];
        Ok(Self { key, extents, tables, pool: Vec::new(), current: None })
    }

    async fn convert(&mut self, kernel: &wgpu::ComputePipeline, port: &Port, frame: &VideoFrame) -> Result<(), Error> {
        self.current = None;
        let buffer = match self.pool.iter().find(|buffer| Arc::strong_count(buffer) == 1) {
            Some(free) => free.clone(),
            None => {
                let fresh = Buffer::new(port.ty, &self.extents);
                fresh.copy_to_device(&frame.device, Context::none()).await?;
                self.pool.push_mut(Arc::new(fresh)).clone()
            }
        };
        let binding_bytes = frame.device.limits().limits.binding_bytes;
        let memory = buffer.memory().filter(|memory| memory.size() <= binding_bytes).ok_or_else(|| {
            let (name, [width, height]) = (&port.name, self.key.size);
            Diagnostic::limit(
                port.span,
                format!("a frame of {width} by {height} is too large for this GPU as `{name}`"),
            )
            .hint("declare it as `u8`, or use a smaller video")
        })?;

        let (device, queue) = frame.device.wgpu().expect("a texture is on a wgpu device");
        let view = frame.texture.create_view(&Default::default());
        let [shape, levels] = self.tables.each_ref().map(wgpu::Buffer::as_entire_binding);
        let entries =
            [(0, shape), (1, wgpu::BindingResource::TextureView(&view)), (2, levels), (3, memory.as_entire_binding())]
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let layout = &kernel.get_bind_group_layout(0);
        let group =
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: Some("video"), layout, entries: &entries });
        let groups = (memory.size() / 4).div_ceil(GROUP_SIZE);
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(kernel);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(groups.min(GROUPS_ACROSS) as u32, groups.div_ceil(GROUPS_ACROSS) as u32, 1);
        drop(pass);
        queue.submit([encoder.finish()]);
        buffer.set_dirty(Dirty::DEVICE);
        self.current = Some((frame.serial, buffer));
        Ok(())
    }
}

fn kernel(device: &wgpu::Device) -> wgpu::ComputePipeline {
    let (label, source) = (Some("video"), wgpu::ShaderSource::Wgsl(CONVERT.into()));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}
