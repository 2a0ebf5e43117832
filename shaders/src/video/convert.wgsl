// Converts a video's frame to an input's array. Each thread writes one word, since elements may be packed.

struct Layout {
    // The first three extents, and the strides of the second and the third, in elements.
    extents: vec3u,
    bits: u32,
    strides: vec2u,
    channels: u32,
    is_interleaved: u32,
}

const GROUP_SIZE = 256u;
// Rec. 601, in thousandths.
const LUMA = vec3u(299u, 587u, 114u);

@group(0) @binding(0) var<uniform> shape: Layout;
@group(0) @binding(1) var frame: texture_2d<f32>;
// The element for each level. A table gives exactly the values of an image file, whatever the device's rounding.
@group(0) @binding(2) var<storage> levels: array<u32>;
@group(0) @binding(3) var<storage, read_write> words: array<u32>;

// A 64-bit element has two words, and `half` picks one.
fn element(index: u32, half: u32) -> u32 {
    let in_slab = index % shape.strides.y;
    let at = vec3u(in_slab % shape.strides.x, in_slab / shape.strides.x, index / shape.strides.y);
    if any(at >= shape.extents) {
        return 0u;
    }
    let point = select(at, at.yzx, shape.is_interleaved != 0u);
    var texel = textureLoad(frame, point.xy, 0);
    // Transparency that the input leaves out is laid over white.
    if shape.channels % 2u == 1u {
        texel = vec4f(texel.rgb * texel.a + (1.0 - texel.a), 1.0);
    }
    let samples = vec4u(texel * 255.0 + 0.5);
    var level = samples[point.z];
    if shape.channels < 3u {
        level = select(1000u * samples.a, dot(LUMA, samples.rgb), point.z == 0u);
    }
    return levels[select(level, 2u * level + half, shape.bits == 64u)];
}

@compute @workgroup_size(GROUP_SIZE)
fn convert(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let index = id.x + id.y * groups.x * GROUP_SIZE;
    if index >= arrayLength(&words) {
        return;
    }
    var word = 0u;
    if shape.bits == 64u {
        word = element(index / 2u, index % 2u);
    } else {
        let count = 32u / shape.bits;
        for (var part = 0u; part < count; part++) {
            word |= element(index * count + part, 0u) << (part * shape.bits);
        }
    }
    words[index] = word;
}
