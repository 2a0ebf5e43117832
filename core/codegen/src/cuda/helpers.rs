//! Tracks which of the hand-written helper functions a program calls, so that it defines only those.

use tintype_shaders::cuda::HELPERS;

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    HELPERS.iter().map(|helper| helper.name)
}

/// Those that have been called.
#[derive(Default)]
pub struct Helpers([bool; HELPERS.len()]);

impl Helpers {
    /// Notes a call of any function, whether or not it is a helper.
    pub fn note(&mut self, function: &str) {
        if let Some(index) = names().position(|name| name == function) {
            self.0[index] = true;
        }
    }

    pub fn write(&self) -> String {
        let called = HELPERS.iter().zip(self.0).filter(|&(_, is_called)| is_called);
        called.map(|(helper, _)| helper.definition).collect()
    }
}
