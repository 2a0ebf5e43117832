// Memory bandwidth: a copy of 16 bytes a thread. Each row of the grid is 256 workgroups, and so 1 MiB.

@group(0) @binding(0) var<storage, read> source: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> matches: atomic<u32>;

fn flat_index(thread: vec3u) -> u32 {
    return thread.y * 65536u + thread.x;
}

// Noise, because some GPUs compress regular data on its way to memory.
fn pattern(index: u32) -> vec4u {
    let spread = (index * 4u + vec4u(1u, 2u, 3u, 4u)) * 0x9e3779b1u;
    return (spread ^ (spread >> vec4u(15u))) * 0x85ebca6bu;
}

@compute @workgroup_size(256)
fn fill(@builtin(global_invocation_id) thread: vec3u) {
    destination[flat_index(thread)] = pattern(flat_index(thread));
}

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) thread: vec3u) {
    destination[flat_index(thread)] = source[flat_index(thread)];
}

@compute @workgroup_size(256)
fn check(@builtin(global_invocation_id) thread: vec3u) {
    if all(source[flat_index(thread)] == pattern(flat_index(thread))) {
        atomicAdd(&matches, 1u);
    }
}
