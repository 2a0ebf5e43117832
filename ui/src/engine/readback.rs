//! Reads a box of a buffer from the device, and a large buffer in chunks.
//!
//! `Buffer::read` would hold a large picture twice on its way, and then keep a copy, which a browser has no room for.

use std::ops::Range;
use std::sync::Arc;

use tintype_runtime::compiler::plan::{Layout, Part};
use tintype_runtime::{Array, Buffer, Device, Diagnostic, Error, wgpu};

/// Frames are drawn between chunks, so one must be quick to work through.
const CHUNK_BYTES: u64 = 8 << 20;
/// Rows that lie closer than this are fetched by one copy, with the gap.
const MAX_GAP: u64 = 256;

/// Boxes that together make up `buffer`.
pub fn chunks(device: &Device, buffer: &Buffer) -> Vec<Part> {
    let layout = Layout::new(buffer.ty(), buffer.extents().iter().map(|&extent| extent as u64).collect());
    Part::allocations(&layout, CHUNK_BYTES.min(device.limits().limits.binding_bytes))
}

/// All of a buffer that `device` has computed.
pub async fn read(device: &Device, buffer: &Buffer) -> Result<Arc<Array>, Error> {
    let chunks = chunks(device, buffer);
    if chunks.len() == 1 || wgpu_holding(device, buffer).is_none() {
        return buffer.read().await;
    }
    let mut whole = zeros(buffer, buffer.extents().to_vec())?;
    for chunk in chunks {
        chunk.paste(&read_box(device, buffer, &chunk).await?, &mut whole);
    }
    Ok(Arc::new(whole))
}

/// A box of a buffer that `device` has computed.
pub async fn read_box(device: &Device, buffer: &Buffer, wanted: &Part) -> Result<Array, Error> {
    let Some(handles) = wgpu_holding(device, buffer) else {
        return Ok(wanted.cut(&*buffer.read().await?).into_owned());
    };
    let mut values = zeros(buffer, extents(wanted))?;
    for (tile, memory) in buffer.parts() {
        let Some(common) = intersection(&tile, wanted) else { continue };
        let bytes = fetch(device, handles, &memory, &rows(&tile.layout, &relative(&common, &tile))).await?;
        let fetched = Array::from_bytes(buffer.ty(), extents(&common), bytes).expect("the rows cover the box");
        relative(&common, wanted).paste(&fetched, &mut values);
    }
    Ok(values)
}

/// `None` if the host's copy is up to date, or another API has the buffer.
fn wgpu_holding<'a>(device: &'a Device, buffer: &Buffer) -> Option<(&'a wgpu::Device, &'a wgpu::Queue)> {
    device.wgpu().filter(|_| buffer.dirty().device)
}

fn zeros(buffer: &Buffer, extents: Vec<usize>) -> Result<Array, Diagnostic> {
    Array::zeros(buffer.ty(), extents)
        .map_err(|_| Diagnostic::out_of_memory(None, "there is not enough memory to read the values back"))
}

fn extents(part: &Part) -> Vec<usize> {
    part.layout.extents().iter().map(|&extent| extent as usize).collect()
}

fn intersection(a: &Part, b: &Part) -> Option<Part> {
    let end = |part: &Part, axis: usize| part.origin[axis] + part.layout.extents()[axis];
    let span = |axis: usize| {
        let (first, end) = (a.origin[axis].max(b.origin[axis]), end(a, axis).min(end(b, axis)));
        (first < end).then(|| (first, end - first))
    };
    let (origin, extents) = (0..a.origin.len()).map(span).collect::<Option<(Vec<_>, Vec<_>)>>()?;
    Some(Part { origin, layout: Layout::new(a.layout.ty(), extents) })
}

/// `inner`, counted from the corner of `outer`.
fn relative(inner: &Part, outer: &Part) -> Part {
    let origin = inner.origin.iter().zip(&outer.origin).map(|(inner, outer)| inner - outer).collect();
    Part { origin, layout: inner.layout.clone() }
}

/// The contiguous ranges of bytes that a box takes in memory with this layout, in order.
fn rows(memory: &Layout, part: &Part) -> Vec<Range<u64>> {
    let size = memory.ty().bytes() as u64;
    let (mut start, mut length, mut outer) = (0, size, Vec::new());
    for ((&origin, &extent), stride) in part.origin.iter().zip(part.layout.extents()).zip(memory.strides()) {
        start += origin * stride * size;
        if outer.is_empty() && length == stride * size {
            length *= extent;
        } else {
            outer.push((extent, stride * size));
        }
    }
    let row = |index: u64| {
        let step = |(start, rest), &(extent, stride): &(u64, u64)| (start + rest % extent * stride, rest / extent);
        let (start, _) = outer.iter().fold((start, index), step);
        start..start + length
    };
    (0..outer.iter().map(|&(extent, _)| extent).product()).map(row).collect()
}

/// The bytes of `rows`, end to end.
async fn fetch(
    device: &Device,
    (gpu, queue): (&wgpu::Device, &wgpu::Queue),
    memory: &wgpu::Buffer,
    rows: &[Range<u64>],
) -> Result<Vec<u8>, Error> {
    // Copies are of whole words.
    let span = |group: &[Range<u64>]| group[0].start / 4 * 4..group[group.len() - 1].end.next_multiple_of(4);
    let groups = || rows.chunk_by(|row, next| next.start - row.end <= MAX_GAP).map(|group| (group, span(group)));
    let staging = gpu.create_buffer(&wgpu::BufferDescriptor {
        label: Some("readback"),
        size: groups().map(|(_, span)| span.end - span.start).sum(),
        usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
        mapped_at_creation: false,
    });
    let (mut encoder, mut offset, mut staged) = (gpu.create_command_encoder(&Default::default()), 0, Vec::new());
    for (group, span) in groups() {
        encoder.copy_buffer_to_buffer(memory, span.start, &staging, offset, span.end - span.start);
        let place = |byte: u64| (offset + byte - span.start) as usize;
        staged.extend(group.iter().map(|row| place(row.start)..place(row.end)));
        offset += span.end - span.start;
    }
    queue.submit([encoder.finish()]);

    let (mapped, is_mapped) = futures_channel::oneshot::channel();
    staging.map_async(wgpu::MapMode::Read, .., move |result| _ = mapped.send(result));
    device.finish().await?;
    let view = is_mapped.await.ok().and_then(Result::ok).and_then(|()| staging.get_mapped_range(..).ok());
    let bytes = view.map(|view| staged.into_iter().map(|row| &view[row]).collect::<Vec<_>>().concat());
    // A browser would otherwise hold the memory until it collects garbage.
    staging.destroy();
    Ok(bytes.ok_or_else(|| Diagnostic::device(None, "the device failed to give back the values"))?)
}
