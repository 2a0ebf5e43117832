//! The types and variables behind a kernel's memories and params.

use index_vec::IndexVec;
use naga::{AddressSpace, ArraySize, Handle, Module, Scalar, Span, StorageAccess, Type, TypeInner, VectorSize};
use tintype_plan::names::identifier;
use tintype_plan::{Kernel, Memory, MemoryId, Shape, Space, Word};

use super::builder::{Expr, FunctionBuilder};
use super::matrix::fragment_type;
use crate::names;

pub fn scalar(word: Word) -> Scalar {
    match word {
        Word::Bool => Scalar::BOOL,
        Word::I32 => Scalar::I32,
        Word::U32 => Scalar::U32,
        Word::F32 => Scalar::F32,
        Word::F64 => Scalar::F64,
    }
}

pub fn scalar_type(module: &mut Module, word: Word) -> Handle<Type> {
    unnamed_type(module, TypeInner::Scalar(scalar(word)))
}

pub fn vector_type(module: &mut Module, size: VectorSize, word: Word) -> Handle<Type> {
    unnamed_type(module, TypeInner::Vector { size, scalar: scalar(word) })
}

pub fn unnamed_type(module: &mut Module, inner: TypeInner) -> Handle<Type> {
    module.types.insert(Type { name: None, inner }, Span::UNDEFINED)
}

/// Declares each memory, and gives a pointer to each.
pub fn memories(module: &mut Module, builder: &mut FunctionBuilder, kernel: &Kernel) -> IndexVec<MemoryId, Expr> {
    let mut bindings = 0..;
    let declare = |memory: &Memory| {
        let (name, ty) = (names::memory(memory), memory_type(module, memory));
        let (space, binding) = match memory.space {
            Space::Private => return builder.variable(name, ty),
            Space::Workgroup => (AddressSpace::WorkGroup, None),
            Space::Global { writable, .. } => {
                let access = if writable { StorageAccess::LOAD | StorageAccess::STORE } else { StorageAccess::LOAD };
                (AddressSpace::Storage { access }, bindings.next())
            }
        };
        builder.add(global(module, name, ty, space, binding))
    };
    kernel.memories.iter().map(declare).collect()
}

fn memory_type(module: &mut Module, memory: &Memory) -> Handle<Type> {
    let (base, words_each) = match memory.shape {
        Shape::Scalar => (scalar_type(module, memory.element), 1),
        Shape::Vector => (vector_type(module, VectorSize::Quad, memory.element), 4),
        Shape::Atomic => (unnamed_type(module, TypeInner::Atomic(scalar(memory.element))), 1),
        Shape::Halves => (unnamed_type(module, TypeInner::Vector { size: VectorSize::Quad, scalar: Scalar::F16 }), 2),
        Shape::Fragments(role) => return fragment_type(module, role),
        Shape::Narrow(_) => unreachable!("a plan for the CPU is refused before this"),
    };
    if memory.is_single_word() {
        return base;
    }
    let size = match memory.space {
        Space::Global { .. } => ArraySize::Dynamic,
        _ => ArraySize::Constant((memory.words / words_each).try_into().expect("a verified memory is not empty")),
    };
    unnamed_type(module, TypeInner::Array { base, size, stride: words_each * 4 })
}

/// Declares the uniform buffer, if the kernel has one, and gives a pointer to it.
pub fn params(module: &mut Module, builder: &mut FunctionBuilder, kernel: &Kernel) -> Option<Expr> {
    if kernel.params.is_empty() {
        return None;
    }
    let members = kernel.params.iter().zip(0..).map(|(param, index)| naga::StructMember {
        name: Some(identifier(&param.name)),
        ty: scalar_type(module, param.ty),
        binding: None,
        offset: index * 4,
    });
    let inner = TypeInner::Struct { members: members.collect(), span: kernel.params.len() as u32 * 4 };
    let ty = module.types.insert(Type { name: Some("Params".into()), inner }, Span::UNDEFINED);
    let binding = kernel.bindings().count() as u32;
    Some(builder.add(global(module, "params".into(), ty, AddressSpace::Uniform, Some(binding))))
}

pub fn global(
    module: &mut Module,
    name: String,
    ty: Handle<Type>,
    space: AddressSpace,
    binding: Option<u32>,
) -> naga::Expression {
    let variable = naga::GlobalVariable {
        name: Some(name),
        space,
        binding: binding.map(|binding| naga::ResourceBinding { group: 0, binding }),
        ty,
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    naga::Expression::GlobalVariable(module.global_variables.append(variable, Span::UNDEFINED))
}
