@group(0) @binding(1) var words: texture_2d<u32>;

fn word(index: u32) -> u32 {
    let width = textureDimensions(words).x;
    return textureLoad(words, vec2u(index % width, index / width), 0).x;
}
