//! Records: lists of numbers of any types, kept as plain words. Values leave a block, a loop or a thread through them.

use tintype_ir::Type;
use tintype_plan::{Memory, MemoryId, Shape, Space, ValueId, Word};

use super::builder::{Affine, Builder};
use super::legalize::register_word;

/// Numbers of any types in a memory of `U32`s: the first word at `start`, and each of the others `stride` further on.
#[derive(Clone)]
pub struct Record {
    pub memory: MemoryId,
    pub start: Affine,
    pub stride: i64,
}

impl Record {
    /// One that has a private memory to itself.
    pub fn private(build: &mut Builder, name: &str, types: &[Type]) -> Self {
        let memory = declare_words(build, name, Space::Private, words(types));
        Self { memory, start: Affine::default(), stride: 1 }
    }

    pub fn store(&self, build: &mut Builder, values: &[ValueId]) {
        let words: Vec<ValueId> = values.iter().flat_map(|&value| build.words(value)).collect();
        for (position, word) in (0..).zip(words) {
            let word = if build.ty(word) == Word::Bool { build.cast(word, Type::Bool, Type::U32) } else { word };
            let index = self.index(build, position);
            build.store(self.memory, index, word);
        }
    }

    pub fn load(&self, build: &mut Builder, types: &[Type]) -> Vec<ValueId> {
        let mut positions = 0..;
        let mut next = |build: &mut Builder| {
            let index = self.index(build, positions.next().expect("the range is endless"));
            build.load(self.memory, index)
        };
        let number = |&ty: &Type| match (ty, next(build)) {
            (_, low) if ty.is_64_bit() => {
                let high = next(build);
                build.pair([low, high])
            }
            (Type::Bool, word) => build.cast(word, Type::U32, ty),
            (_, word) => build.bitcast(word, register_word(ty)),
        };
        types.iter().map(number).collect()
    }

    fn index(&self, build: &mut Builder, position: i64) -> ValueId {
        build.materialise(self.start.clone().offset(position * self.stride))
    }
}

pub fn words(types: &[Type]) -> i64 {
    types.iter().map(|ty| ty.words() as i64).sum()
}

pub fn declare_words(build: &mut Builder, name: &str, space: Space, words: i64) -> MemoryId {
    let words = words.try_into().unwrap_or(u32::MAX);
    build.declare(Memory { name: name.into(), space, element: Word::U32, shape: Shape::Scalar, words })
}
