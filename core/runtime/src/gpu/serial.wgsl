@group(0) @binding(0) var<storage, read_write> serial: u32;

@compute @workgroup_size(1)
fn advance() {
    serial += 1;
}
