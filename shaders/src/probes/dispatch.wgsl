// Dispatch cost: the least a kernel can do that still depends on the one before it.

@group(0) @binding(0) var<storage, read_write> dispatches: u32;

@compute @workgroup_size(1)
fn count() {
    dispatches += 1u;
}
