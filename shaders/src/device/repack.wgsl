// Each thread fills one word of the destination, and leaves the bytes outside its rows as they are.

struct Shape {
    row_bytes: u32,
    rows: u32,
    source_stride: u32,
    destination_stride: u32,
    source_start: u32,
    destination_start: u32,
}

@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> destination: array<u32>;
@group(0) @binding(2) var<uniform> shape: Shape;

const THREADS = 128u;

@compute @workgroup_size(THREADS)
fn repack(@builtin(global_invocation_id) thread: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let number = thread.x + thread.y * groups.x * THREADS;
    let index = shape.destination_start / 4 + number;
    if index >= arrayLength(&destination) {
        return;
    }
    var row = number * 4 / shape.destination_stride;
    var column = number * 4 % shape.destination_stride;
    let start = shape.source_start + row * shape.source_stride + column;
    if start % 4 == 0 && column + 4 <= shape.row_bytes {
        destination[index] = source[start / 4];
        return;
    }
    var word = destination[index];
    for (var byte = 0u; byte < 4; byte++) {
        if row < shape.rows && column < shape.row_bytes {
            let offset = shape.source_start + row * shape.source_stride + column;
            word = insertBits(word, source[offset / 4] >> (offset % 4 * 8), byte * 8, 8u);
        }
        column++;
        if column == shape.destination_stride {
            column = 0;
            row++;
        }
    }
    destination[index] = word;
}
