// Advanced last in each compute pass, so that the host can tell whether the system killed the pass.

@group(0) @binding(0) var<storage, read_write> serial: u32;

@compute @workgroup_size(1)
fn advance() {
    serial += 1;
}
