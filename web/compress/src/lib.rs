//! Context mixing for WebAssembly. It makes the compiler a third smaller than a registry's gzip does, and a tenth
//! smaller than LZMA at its best, which keeps the npm package under 1 MB.
//!
//! Each byte is a path through a Huffman tree, so that a common one takes few decisions. An arithmetic coder codes each
//! decision by a probability that is mixed from several contexts, as in lpaq.
//!
//! | Module | Job |
//! | --- | --- |
//! | `repeat` | Earlier code that the current code repeats |
//! | `syntax` | What kind of byte comes next, and its contexts |
//! | `trees` | A Huffman tree for each kind |
//! | `model` | The probability of each decision |
//! | `coder` | The arithmetic coder |

mod coder;
mod model;
mod repeat;
mod syntax;
mod trees;

use coder::{Decoder, Encoder};
use model::Model;
use syntax::{KINDS, Syntax};
use trees::Trees;

/// The first `code_bytes` are taken for instructions. Any bytes come back the same, so nothing has to parse.
pub fn compress(module: &[u8], code_bytes: usize) -> Vec<u8> {
    let (mut counts, mut syntax) = (vec![[0; 256]; KINDS], Syntax::new(code_bytes));
    for &byte in module {
        counts[syntax.kind()][usize::from(byte)] += 1;
        syntax.advance(byte);
    }
    let trees = Trees::huffman(&counts);
    let mut packed = [module.len() as u32, code_bytes as u32, checksum(module)].map(u32::to_le_bytes).concat();
    trees.write(&mut packed);
    let (paths, mut encoder, mut model) = (trees.paths(), Encoder::new(packed), Model::new(trees, code_bytes));
    for &byte in module {
        let mut path = paths[model.kind()][usize::from(byte)].iter();
        model.code(|probability| encoder.encode(path.next() == Some(&true), probability));
    }
    encoder.finish()
}

/// `None` if the bytes are damaged.
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let (header, mut rest) = packed.split_at_checked(12)?;
    let [length, code_bytes, expected] = [0, 1, 2].map(|index| u32::from_le_bytes(header.as_chunks().0[index]));
    let mut model = Model::new(Trees::read(&mut rest)?, code_bytes as usize);
    let (mut decoder, mut module) = (Decoder::new(rest), Vec::new());
    while module.len() < length as usize && !decoder.is_past_end() {
        decode_some(&mut model, &mut decoder, (length as usize - module.len()).min(1024), &mut module);
    }
    (checksum(&module) == expected).then_some(module)
}

/// An engine optimises a function only for its later calls, so the long loop mustn't be a single one.
#[inline(never)]
fn decode_some(model: &mut Model, decoder: &mut Decoder, count: usize, module: &mut Vec<u8>) {
    module.extend((0..count).map(|_| model.code(|probability| decoder.decode(probability))));
}

/// FNV-1a.
fn checksum(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_damage_is_noticed() {
        let noise = (0..3000_u32).map(|index| (index.wrapping_mul(index).wrapping_mul(0x9e37_79b9) >> 24) as u8);
        let module: Vec<u8> = noise.chain([0x20, 1, 0x41, 0x80, 1, 0x6a].repeat(2000)).collect();
        for (length, code_bytes) in [(0, 0), (1, 1), (3000, 1000), (module.len(), module.len())] {
            assert_eq!(decompress(&compress(&module[..length], code_bytes)).as_deref(), Some(&module[..length]));
        }
        let mut packed = compress(&module, module.len());
        assert!(packed.len() < compress(&module[..3000], 3000).len() + 500, "repeats cost little");
        let middle = packed.len() - 1000;
        assert_eq!(decompress(&packed[..middle]), None);
        packed[middle] ^= 1;
        assert_eq!(decompress(&packed), None);
    }
}
