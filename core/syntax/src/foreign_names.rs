//! What NumPy, C and the shading languages call the built-ins, for hints.
//!
//! Each table is one string, which is smaller in the npm package than an array of them. A line is `names: ours`.

/// Those that take the same arguments.
const SYNONYMS: &str = "PI M_PI π: pi
NaN NAN: nan
Inf INFINITY Infinity: inf
isnan: is_nan
isinf: is_inf
isfinite: is_finite
clip: clamp
mix: lerp
where: select
ln: log
power: pow
absolute fabs fabsf: abs
fmin fminf: min
fmax fmaxf: max
rint roundEven: round
fix: trunc
arcsin: asin
arccos: acos
arctan: atan
arctan2: atan2
norm: length
average: mean
prod: product
amin nanmin: minimum
amax nanmax: maximum
bitCount countOneBits: popcount
floatBitsToUint asuint: to_bits
uintBitsToFloat asfloat: from_bits
reversed: rev";

const FORMULAS: &str = "mod fmod remainder: a % b
frac: v % 1.0
saturate: clamp(v, 0, 1)
square: v * v
cbrt: pow(v, 1.0 / 3)
rsqrt inversesqrt inverseSqrt: 1 / sqrt(v)
log1p: log(1 + v)
expm1: exp(v) - 1
fma mad: a * b + c
radians deg2rad: v * pi / 180
degrees rad2deg: v * 180 / pi
distance: length(a - b)
reflect: v - 2 * dot(n, v) * n
heaviside: step(0, v)
rand: random(x, y)
count_nonzero: sum(i32(c) for i in a..b)
percentile quantile partition sort: nth_smallest(k, e for i in a..b)
cumsum: f(i) += f(i - 1) for i in 1..n
zeros zeros_like: f(x, y) = 0
ones ones_like: f(x, y) = 1
pad: repeat_edge(img)
textureSize textureDimensions: extent(img, 0)
texelFetch textureLoad: img(x, y)
texture texture2D textureSample: sample.linear(img, x, y)";

fn look_up(table: &'static str, name: &str) -> Option<&'static str> {
    let mut rows = table.lines().filter_map(|line| line.split_once(": "));
    rows.find(|(names, _)| names.split(' ').any(|foreign| foreign == name)).map(|(_, ours)| ours)
}

/// The name to write in place of `name`.
pub fn synonym(name: &str) -> Option<&'static str> {
    look_up(SYNONYMS, name)
}

/// How to write what the function `name` does.
pub fn formula(name: &str) -> Option<&'static str> {
    look_up(FORMULAS, name)
}

/// Such as `vec3`, `ivec2`, `vec4f` and `float3`.
pub fn is_vector_type(name: &str) -> bool {
    let stem = name.trim_end_matches(['f', 'i', 'u']).strip_suffix(['2', '3', '4']);
    stem.is_some_and(|stem| matches!(stem, "vec" | "ivec" | "uvec" | "float" | "int" | "uint"))
}
