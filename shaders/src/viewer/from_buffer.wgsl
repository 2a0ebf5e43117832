@group(0) @binding(1) var<storage> words: array<u32>;

fn word(index: u32) -> u32 {
    return words[index];
}
