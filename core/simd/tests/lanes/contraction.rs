//! Loops that the microkernel takes, on whole numbers, for which any order of the sums gives the same bits.

use fastrand::Rng;
use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_plan::Word::F32;
use tintype_plan::*;

use crate::harness::Sketch;

#[test]
fn contractions_agree_with_the_interpreter() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let (threads, height, terms) = (rng.choice([9, 70, 150]).unwrap(), rng.i32(1..=13), rng.i32(1..=2));
        let (width, steps) = (rng.i32(threads / 2..=threads), if seed % 8 == 0 { 300 } else { rng.i32(4..20) });
        let (is_transposed, is_reversed, has_rare_step) = (rng.bool(), rng.bool(), rng.bool());
        let mut k = Sketch::new([threads as u32, 1, 1], [1; 3]);
        let [vectors, scalars] = [width, height].map(|extent| {
            let data: Vec<f32> = (0..extent * steps * terms).map(|_| rng.i8(-4..5).into()).collect();
            k.input(Array::from_vec([data.len()], data).unwrap())
        });
        let output = k.output(Type::F32, Shape::Scalar, (threads * height) as u32);
        let (sums, [x, _]) = (k.memory(Space::Private, F32, Shape::Scalar, height as u32), k.thread_numbers());
        let (rows, one) =
            (Vec::from_iter((0..height).map(|row| k.int(row))), k.code.constant(1_f32.to_bits().into(), F32));
        rows.iter().for_each(|&row| k.store(sums, row, one));

        let step = |code: &mut KernelBuilder, index: ValueId| {
            let last = code.constant(steps as u64 - 1, Word::I32);
            let position = if is_reversed { code.binary(Binary::Sub, last, index) } else { index };
            for term in 0..terms {
                let line = code.with(Binary::Add, position, (term * steps) as u64);
                let at = code.multiply_add(line, width as u64, x);
                let vector = code.load(vectors, at);
                for &row in &rows {
                    let at = match is_transposed {
                        true => code.multiply_add(line, height as u64, row),
                        false => code.multiply_add(row, (steps * terms) as u64, line),
                    };
                    let (scalar, old) = (code.load(scalars, at), code.load(sums, row));
                    let product = code.binary(Binary::Mul, scalar, vector);
                    let value = code.binary(Binary::Add, product, old);
                    code.block.push(Stmt::Store { memory: sums, index: row, value });
                }
            }
            if has_rare_step {
                let phase = code.with(Binary::And, index, 7);
                let is_rare = code.with(Binary::Eq, phase, 7);
                code.when(is_rare, |code| {
                    let old = code.load(sums, rows[0]);
                    let value = code.binary(Binary::Sub, one, old);
                    code.block.push(Stmt::Store { memory: sums, index: rows[0], value });
                });
            }
        };
        let is_inside = k.with(Binary::Lt, x, width);
        k.code.when(is_inside, |code| code.repeat(steps as u32, step));
        for &row in &rows {
            let (index, value) = (k.code.multiply_add(row, threads as u64, x), k.code.load(sums, row));
            k.store(output, index, value);
        }
        k.finish().check(&format!("seed {seed}"));
    }
}
