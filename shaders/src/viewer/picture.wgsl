// Draws two dimensions of an array. What comes before this file defines `word`, which reads the array's memory.

struct Uniforms {
    // Where the first element's corner is, in the target's pixels.
    corner: vec2f,
    size: vec2f,
    // The index of the tile's first element, then the steps across, down and between channels.
    strides: vec4u,
    // The two shades of the squares behind what is transparent.
    squares: array<vec4f, 2>,
    // The target's pixels for each element.
    scale: vec2f,
    low: f32,
    high: f32,
    bits: u32,
    kind: u32,
    channels: u32,
    flags: u32,
    // The side of the cube in `colour_table`; 0 if the samples are sRGB as they stand.
    cube_side: u32,
    gain: f32,
    // The index in `matte` of the first element's opacity.
    matte_first: u32,
    opacity: f32,
    // The elements that `word` holds, from the first up to the end.
    tile_first: vec2f,
    tile_end: vec2f,
    // Where the corner of `filtered` is, in the target's pixels.
    filtered_corner: vec2f,
    unused: vec2f,
}

const SIGNED = 1u;
const FLOAT = 2u;
const HAS_ALPHA = 1u;
const LINEAR_TARGET = 2u;
const ASSOCIATED = 4u;
const HAS_MATTE = 8u;
const CURVE_POINTS = 256u;
// A pixel that covers more elements than this along a side skips some.
const MAX_SAMPLES = 128.0;

@group(0) @binding(0) var<uniform> uniforms: Uniforms;
// A `DisplayTransform`'s curves and then its cube, three floats to a colour.
@group(0) @binding(2) var colour_table: texture_2d<u32>;
// Opacities for a picture that has no channel of them.
@group(0) @binding(3) var matte: texture_2d<u32>;
// The sum of `accumulate` over the tiles.
@group(0) @binding(4) var filtered: texture_2d<f32>;

fn float_at(floats: texture_2d<u32>, index: u32) -> f32 {
    let width = textureDimensions(floats).x;
    return bitcast<f32>(textureLoad(floats, vec2u(index % width, index / width), 0).x);
}

@vertex
fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
    return vec4f(f32(corner & 1u) * 4.0 - 1.0, f32(corner >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

// An element normalised to the range, and a flag that is 1 for a NaN or an infinity.
fn element(index: u32) -> vec2f {
    if uniforms.bits == 64u {
        let low = word(2u * index);
        let high = word(2u * index + 1u);
        if uniforms.kind != FLOAT {
            return normalized(from_64_bits(low, high));
        }
        return select(normalized(from_f64(low, high)), vec2f(0.0, 1.0), (high & 0x7ff00000u) == 0x7ff00000u);
    }
    let in_word = 32u / uniforms.bits;
    let unused = 32u - uniforms.bits;
    let left_aligned = (word(index / in_word) >> (index % in_word * uniforms.bits)) << unused;
    var value = f32(left_aligned >> unused);
    if uniforms.kind == SIGNED {
        value = f32(bitcast<i32>(left_aligned) >> unused);
    } else if uniforms.kind == FLOAT {
        let exponent = select(0x7f800000u, 0x7c000000u, uniforms.bits == 16u);
        if (left_aligned & exponent) == exponent {
            return vec2f(0.0, 1.0);
        }
        value = select(bitcast<f32>(left_aligned), half(left_aligned >> 16u), uniforms.bits == 16u);
    }
    return normalized(value);
}

fn normalized(value: f32) -> vec2f {
    return vec2f(saturate((value - uniforms.low) / (uniforms.high - uniforms.low)), 0.0);
}

// A 64-bit integer as a float. A negative one is complemented first, or the halves of -1 would cancel to 0.
fn from_64_bits(low: u32, high: u32) -> f32 {
    if uniforms.kind == SIGNED && high >= 0x80000000u {
        return -1.0 - (f32(~high) * 4294967296.0 + f32(~low));
    }
    return f32(high) * 4294967296.0 + f32(low);
}

// A finite `f64`, truncated, with its exponent held within the range of an `f32`'s.
fn from_f64(low: u32, high: u32) -> f32 {
    let exponent = i32((high >> 20u) & 0x7ffu) - 1023 + 127;
    let magnitude = (u32(clamp(exponent, 0, 254)) << 23u) | ((high & 0xfffffu) << 3u) | (low >> 29u);
    return bitcast<f32>((high & 0x80000000u) | magnitude);
}

fn half(bits: u32) -> f32 {
    let exponent = (bits >> 10u) & 31u;
    let magnitude = f32((bits & 1023u) | select(1024u, 0u, exponent == 0u)) * exp2(f32(max(exponent, 1u)) - 25.0);
    return select(magnitude, -magnitude, bits >= 0x8000u);
}

// With premultiplied alpha.
fn colour(point: vec2u) -> vec4f {
    let within = point - vec2u(uniforms.tile_first);
    let first = uniforms.strides.x + within.x * uniforms.strides.y + within.y * uniforms.strides.z;
    let a = element(first);
    var b = a;
    var c = a;
    var d = vec2f(1.0, 0.0);
    let has_alpha = (uniforms.flags & HAS_ALPHA) != 0u;
    if uniforms.channels == 2u && has_alpha {
        d = element(first + uniforms.strides.w);
    } else if uniforms.channels >= 2u {
        b = element(first + uniforms.strides.w);
        c = vec2f(0.0);
    }
    if uniforms.channels >= 3u {
        c = element(first + 2u * uniforms.strides.w);
    }
    if uniforms.channels == 4u && has_alpha {
        d = element(first + 3u * uniforms.strides.w);
    }
    if (uniforms.flags & HAS_MATTE) != 0u {
        d.x = saturate(float_at(matte, uniforms.matte_first + point.y * u32(uniforms.size.x) + point.x));
    }
    if a.y + b.y + c.y + d.y > 0.0 {
        return vec4f(1.0, 0.0, 1.0, 1.0);
    }
    return vec4f(vec3f(a.x, b.x, c.x) * select(d.x, 1.0, (uniforms.flags & ASSOCIATED) != 0u), d.x);
}

fn curve(channel: u32, value: f32) -> f32 {
    let point = saturate(value) * f32(CURVE_POINTS - 1u);
    let below = min(u32(point), CURVE_POINTS - 2u);
    let at = 3u * below + channel;
    return mix(float_at(colour_table, at), float_at(colour_table, at + 3u), point - f32(below));
}

// A stored colour in sRGB, as the file's tags say.
fn to_srgb(stored: vec3f) -> vec3f {
    let side = uniforms.cube_side;
    let point = saturate(vec3f(curve(0u, stored.r), curve(1u, stored.g), curve(2u, stored.b))) * f32(side - 1u);
    let below = min(vec3u(point), vec3u(side - 2u));
    var light = vec3f(0.0);
    for (var corner = 0u; corner < 8u; corner++) {
        let node = below + vec3u(corner & 1u, (corner >> 1u) & 1u, corner >> 2u);
        let weights = 1.0 - abs(point - vec3f(node));
        let at = 3u * (CURVE_POINTS + node.x + side * (node.y + side * node.z));
        let colour = vec3f(float_at(colour_table, at), float_at(colour_table, at + 1u), float_at(colour_table, at + 2u));
        light += weights.x * weights.y * weights.z * colour;
    }
    light = saturate(light * uniforms.gain);
    return select(1.055 * pow(light, vec3f(1.0 / 2.4)) - 0.055, 12.92 * light, light < vec3f(0.0031308));
}

// The part of the picture that a pixel of the target covers: the low corner, then the high one.
fn footprint(position: vec2f) -> vec4f {
    let low = clamp((position - 0.5 - uniforms.corner) / uniforms.scale, vec2f(0.0), uniforms.size);
    let high = clamp((position + 0.5 - uniforms.corner) / uniforms.scale, vec2f(0.0), uniforms.size);
    return vec4f(low, high);
}

// This tile's share of the mean over a footprint. It is a box filter, so that elements are exact squares when enlarged
// and don't alias when reduced.
fn box_filter(area: vec4f) -> vec4f {
    let low = max(area.xy, uniforms.tile_first);
    let high = min(area.zw, uniforms.tile_end);
    if any(high <= low) {
        return vec4f(0.0);
    }
    // Odd, so that it doesn't lock onto every other line.
    let stride = vec2f(vec2u(ceil((high - low) / MAX_SAMPLES)) | vec2u(1u));
    let samples = vec2u(ceil((high - floor(low)) / stride));
    var total = vec4f(0.0);
    for (var y = 0u; y < samples.y; y++) {
        for (var x = 0u; x < samples.x; x++) {
            let point = floor(low) + vec2f(vec2u(x, y)) * stride;
            let covered = (min(point + stride, high) - max(point, low)) / (area.zw - area.xy);
            total += colour(vec2u(point)) * covered.x * covered.y;
        }
    }
    return total;
}

// A mean of stored colours as the target takes it, over the squares.
fn display(stored: vec4f, position: vec2f) -> vec4f {
    var mean = stored;
    if uniforms.cube_side != 0u && mean.a > 0.0 {
        mean = vec4f(to_srgb(mean.rgb / mean.a) * mean.a, mean.a);
    }
    let square = vec2u(position) / 8u;
    var shown = mean.rgb + (1.0 - mean.a) * uniforms.squares[(square.x + square.y) & 1u].rgb;
    if (uniforms.flags & LINEAR_TARGET) != 0u {
        shown = select(pow((shown + 0.055) / 1.055, vec3f(2.4)), shown / 12.92, shown < vec3f(0.04045));
    }
    return vec4f(shown, 1.0) * uniforms.opacity;
}

// A picture of one tile, in one pass.
@fragment
fn paint(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let area = footprint(position.xy);
    if any(area.zw <= area.xy) {
        discard;
    }
    return display(box_filter(area), position.xy);
}

// The first of two passes, drawn for each tile with additive blending.
@fragment
fn accumulate(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return box_filter(footprint(position.xy + uniforms.filtered_corner));
}

@fragment
fn resolve(@builtin(position) position: vec4f) -> @location(0) vec4f {
    let area = footprint(position.xy);
    if any(area.zw <= area.xy) {
        discard;
    }
    return display(textureLoad(filtered, vec2u(position.xy - uniforms.filtered_corner), 0), position.xy);
}
