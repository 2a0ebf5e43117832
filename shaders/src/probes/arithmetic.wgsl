// Arithmetic rate: 16 independent chains of multiply-adds a thread, all in registers.
//
// The host sets `scale` and `step` to 1, which no shader compiler can know. Each chain then counts its own
// multiply-adds exactly, so a thread's sum proves that all of them were done.

struct Settings {
    scale: f32,
    step: f32,
    rounds: u32,
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;

fn four_steps(x: vec4f, scale: vec4f, by: vec4f) -> vec4f {
    return fma(fma(fma(fma(x, scale, by), scale, by), scale, by), scale, by);
}

// Unrolled, to make the loop overhead negligible.
fn sixteen_steps(x: vec4f, scale: vec4f, by: vec4f) -> vec4f {
    return four_steps(four_steps(four_steps(four_steps(x, scale, by), scale, by), scale, by), scale, by);
}

@compute @workgroup_size(256)
fn multiply_add(@builtin(global_invocation_id) thread: vec3u) {
    let scale = vec4f(settings.scale);
    let by = vec4f(settings.step);
    // Distinct seeds, or common subexpression elimination would merge the chains.
    var a = f32(thread.x % 1024u) + vec4f(0.0, 1.0, 2.0, 3.0);
    var b = a + 4.0;
    var c = a + 8.0;
    var d = a + 12.0;
    for (var left = settings.rounds; left > 0u; left--) {
        a = sixteen_steps(a, scale, by);
        b = sixteen_steps(b, scale, by);
        c = sixteen_steps(c, scale, by);
        d = sixteen_steps(d, scale, by);
    }
    sums[thread.x] = dot(a + b + c + d, vec4f(1.0));
}
