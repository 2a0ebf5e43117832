//! Builds a plan of one kernel, and runs it.

use tintype_cpu::interpret;
use tintype_ir::Type;
use tintype_ir::array::Array;
use tintype_plan::*;
use tintype_simd::{Binding, InstructionSet, Program, Scratch};

pub struct Sketch {
    pub code: KernelBuilder,
    plan: Plan,
    inputs: Vec<Array>,
}

pub struct Case {
    pub plan: Verified,
    pub inputs: Vec<Array>,
}

impl Sketch {
    pub fn new(workgroup_size: [u32; 3], grid: [u32; 3]) -> Self {
        let kernel = Kernel { name: "sketch".into(), workgroup_size, grid, ..Kernel::default() };
        Self { code: KernelBuilder { kernel, block: Block::new() }, plan: Plan::default(), inputs: Vec::new() }
    }

    pub fn memory(&mut self, space: Space, element: Word, shape: Shape, words: u32) -> MemoryId {
        let name = format!("m{}", self.code.kernel.memories.len());
        self.code.kernel.memories.push(Memory { name, space, element, shape, words })
    }

    fn buffer(&mut self, layout: &Layout, role: Role, shape: Shape) -> MemoryId {
        let writable = matches!(role, Role::Output { .. });
        let buffer = self.plan.buffers.push(Buffer { name: "buffer".into(), bytes: layout.bytes(), role });
        let element = if layout.ty() == Type::F32 { Word::F32 } else { Word::I32 };
        self.memory(Space::Global { buffer, writable }, element, shape, layout.elements() as u32)
    }

    pub fn input(&mut self, data: Array) -> MemoryId {
        let (index, layout) = (self.inputs.len(), Layout::dense(data.ty(), vec![data.len() as u64]));
        let spec = InputSpec { name: format!("in{index}"), layout: layout.clone(), default: None, fed_by: None };
        self.plan.signature.inputs.push(spec);
        self.inputs.push(data);
        self.buffer(&layout, Role::whole_input(index, &layout), shape_of(layout.ty()))
    }

    pub fn output(&mut self, ty: Type, shape: Shape, elements: u32) -> MemoryId {
        let (index, layout) = (self.plan.signature.outputs.len(), Layout::dense(ty, vec![elements.into()]));
        self.plan.signature.outputs.push(OutputSpec { name: format!("out{index}"), layout: layout.clone() });
        self.buffer(&layout, Role::whole_output(index, &layout), shape)
    }

    /// With one site, which has one value.
    pub fn log(&mut self) -> MemoryId {
        let site = LogSite { span: Default::default(), parts: vec![SitePart::Value(Type::I32)] };
        let log = Log::new(self.plan.buffers.next_idx(), vec![site]);
        let buffer = self.plan.buffers.push(Buffer { name: "log".into(), bytes: log.bytes(), role: Role::Log });
        let words = self.plan.log.insert(log).bytes() as u32 / 4;
        self.memory(Space::Global { buffer, writable: true }, Word::I32, Shape::Atomic, words)
    }

    pub fn int(&mut self, number: i32) -> ValueId {
        self.code.constant(u64::from(number as u32), Word::I32)
    }

    pub fn with(&mut self, op: Binary, left: ValueId, number: i32) -> ValueId {
        self.code.with(op, left, u64::from(number as u32))
    }

    pub fn unary(&mut self, op: Unary, operand: ValueId, to: Word) -> ValueId {
        self.code.value(Op::Unary(op, operand), to)
    }

    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        self.code.block.push(Stmt::Store { memory, index, value });
    }

    /// The thread's number in its workgroup, and in the dispatch.
    pub fn thread_numbers(&mut self) -> [ValueId; 2] {
        let Kernel { workgroup_size, grid, .. } = self.code.kernel;
        let mut number = |id: fn(u8) -> Op, extents: [u32; 3]| {
            let [x, y, z] = [0, 1, 2].map(|axis| self.code.value(id(axis), Word::I32));
            let row = self.code.multiply_add(z, extents[1].into(), y);
            self.code.multiply_add(row, extents[0].into(), x)
        };
        let (local, group) = (number(Op::ThreadId, workgroup_size), number(Op::WorkgroupId, grid));
        [local, self.code.multiply_add(group, workgroup_size.iter().product::<u32>().into(), local)]
    }

    pub fn finish(mut self) -> Case {
        self.code.kernel.body = self.code.block;
        self.plan.kernels.push(self.code.kernel);
        self.plan.steps.push(Step::Dispatch(0));
        Case { plan: harden(self.plan, &Target::CPU).unwrap(), inputs: self.inputs }
    }
}

pub fn shape_of(ty: Type) -> Shape {
    match ty {
        Type::U8 => Shape::Narrow(Narrow::U8),
        Type::I8 => Shape::Narrow(Narrow::I8),
        Type::U16 => Shape::Narrow(Narrow::U16),
        Type::I16 => Shape::Narrow(Narrow::I16),
        _ => Shape::Scalar,
    }
}

impl Case {
    pub fn interpret(&self) -> Vec<Array> {
        interpret::run(&self.plan, &[], &Vec::from_iter(&self.inputs)).unwrap().outcome.outputs
    }

    pub fn zeroed_outputs(&self) -> Vec<Array> {
        let zeros = |output: &OutputSpec| Array::zeros(output.layout.ty(), vec![output.layout.elements() as usize]);
        self.plan.signature.outputs.iter().map(|output| zeros(output).unwrap()).collect()
    }

    pub fn bindings<'a>(&'a self, outputs: &'a mut [Array]) -> Vec<Binding<'a>> {
        let (mut inputs, mut outputs) = (self.inputs.iter(), outputs.iter_mut());
        let binding = |(_, is_written)| match is_written {
            true => Binding::Write(outputs.next().unwrap().bytes_mut()),
            false => Binding::Read(inputs.next().unwrap().bytes()),
        };
        self.plan.kernels[0].bindings().map(binding).collect()
    }

    pub fn run(&self, set: InstructionSet) -> Vec<Array> {
        let (program, mut outputs) =
            (Program::with_instruction_set(&self.plan, 0, set).unwrap(), self.zeroed_outputs());
        let dispatch = program.bind(self.bindings(&mut outputs), &[], self.plan.kernels[0].grid, 1).unwrap();
        dispatch.run(0..dispatch.workgroups(), &mut Scratch::default(), &|| false).unwrap();
        drop(dispatch);
        outputs
    }

    /// Checks that all outputs have the interpreter's bits.
    pub fn check(&self, name: &str) {
        let expected = self.interpret();
        for set in InstructionSet::available() {
            for (output, (found, expected)) in self.run(set).iter().zip(&expected).enumerate() {
                if let Some(at) = (0..found.len()).find(|&at| found.get(at) != expected.get(at)) {
                    let (plan, set, found, expected) =
                        (self.plan.listing().text, set.name(), found.get(at), expected.get(at));
                    panic!(
                        "{plan}\n{name}, with {set}: element {at} of output {output} is {found:?}, not {expected:?}"
                    );
                }
            }
        }
    }
}
