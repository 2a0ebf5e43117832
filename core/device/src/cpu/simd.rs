//! The interface of the kernel executor. It translates no kernel yet.

#![allow(dead_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

pub struct Program;
pub struct Dispatch<'a>(PhantomData<&'a ()>);
#[derive(Default)]
pub struct Scratch(Vec<u8>);
pub struct InstructionSet;

pub enum Binding<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

#[derive(Clone, Copy)]
pub enum Error {
    Unsupported,
    BadBinding,
    OutOfMemory { bytes: u64 },
    Stopped,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the cpu back end has no kernel executor yet")
    }
}

impl InstructionSet {
    pub fn best() -> Self {
        Self
    }

    pub fn name(self) -> &'static str {
        "scalar"
    }
}

impl Program {
    pub fn new(_: &tintype_plan::Verified, _: usize) -> Result<Self, Error> {
        Err(Error::Unsupported)
    }

    pub fn is_parallel(&self) -> bool {
        false
    }

    pub fn bind<'a>(&'a self, _: Vec<Binding<'a>>, _: &[u32], _: [u32; 3], _: usize) -> Result<Dispatch<'a>, Error> {
        Err(Error::Unsupported)
    }
}

impl Dispatch<'_> {
    pub fn workgroups(&self) -> u64 {
        0
    }

    pub fn run(&self, _: Range<u64>, _: &mut Scratch, _: &dyn Fn() -> bool) -> Result<(), Error> {
        Err(Error::Unsupported)
    }
}
