//! Binds sizes to values, by name or from the extents of inputs.

use index_vec::{IndexVec, index_vec};

use super::{numpy_transpose, transposition};
use crate::diagnostic::Diagnostic;
use crate::{ExprKind, FuncId, Input, Pipeline, Size, SizeId};

#[derive(Clone, Copy)]
struct BoundSize {
    value: i32,
    /// The input that it comes from, unless it was given by name.
    source: Option<FuncId>,
}

/// The sizes that have a value so far.
pub struct SizeBinder<'a> {
    pipeline: &'a Pipeline,
    bound: IndexVec<SizeId, Option<BoundSize>>,
}

impl<'a> SizeBinder<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Self {
        Self { pipeline, bound: index_vec![None; pipeline.sizes.len()] }
    }

    pub fn set(&mut self, id: SizeId, value: i32) -> Result<(), Diagnostic> {
        let Size { name, span } = &self.pipeline.sizes[id];
        if value < 0 {
            return Err(Diagnostic::argument(*span, format!("the size `{name}` can't be negative, but it is {value}")));
        }
        self.bound[id] = Some(BoundSize { value, source: None });
        Ok(())
    }

    /// Binds those of the input's sizes that have no value yet.
    pub fn take_from(&mut self, id: FuncId, input: &Input, extents: &[usize]) {
        for (&expr, &extent) in input.extents.iter().zip(extents) {
            if let ExprKind::Size(size) = self.pipeline.exprs[expr].kind {
                self.bound[size].get_or_insert(BoundSize { value: extent as i32, source: Some(id) });
            }
        }
    }

    pub fn values(&self) -> Result<Vec<i32>, Diagnostic> {
        let value = |id: SizeId| self.bound[id].map(|size| size.value).ok_or_else(|| self.missing(id));
        self.pipeline.sizes.indices().map(value).collect()
    }

    fn missing(&self, id: SizeId) -> Diagnostic {
        let Pipeline { sizes, exprs, funcs, .. } = self.pipeline;
        let binds_it = |input: &Input| input.extents.iter().any(|&expr| exprs[expr].kind == ExprKind::Size(id));
        let input = self.pipeline.inputs().find(|(_, input)| binds_it(input));
        let input = input.map_or("its input".into(), |(input, _)| format!("`{}`", funcs[input].name));
        let unbound = sizes.iter_enumerated().filter(|(id, _)| self.bound[*id].is_none());
        let example: Vec<String> = unbound.map(|(_, size)| format!("{}=512", size.name)).collect();
        Diagnostic::argument(sizes[id].span, format!("the size `{}` has no value", sizes[id].name))
            .hint(format!("give data for {input}, or give sizes such as `{}`", example.join(",")))
    }

    /// Checks the `actual` extents of an input's data or default, as `what` says, against the `declared` ones.
    pub fn check(
        &self,
        id: FuncId,
        input: &Input,
        declared: &[usize],
        actual: &[usize],
        what: &str,
    ) -> Result<(), Diagnostic> {
        let Some(dimension) = declared.iter().zip(actual).position(|(declared, actual)| declared != actual) else {
            return Ok(());
        };
        let Pipeline { sizes, exprs, funcs, .. } = self.pipeline;
        let extent = &exprs[input.extents[dimension]];
        let message = format!("`{}` must have the extents {declared:?}, but its {what} has {actual:?}", funcs[id].name);
        let mut error = Diagnostic::argument(extent.span, message);
        if let ExprKind::Size(size) = extent.kind {
            let (name, value) = (&sizes[size].name, declared[dimension]);
            error = match self.bound[size].and_then(|size| size.source) {
                Some(source) => {
                    error.label(sizes[size].span, format!("`{}` makes `{name}` {value}", funcs[source].name))
                }
                None => error.hint(format!("`{name}` was given as {value}")),
            };
        }
        if actual.len() > 1 {
            error = error.hint("extents are listed innermost first, which is the reverse of a NumPy shape");
        }
        if let Some(sources) = transposition(&Vec::from_iter(declared.iter().copied().map(Some)), actual) {
            error = error.hint(format!("its axes are in another order; `{}` would fit", numpy_transpose(&sources)));
        }
        Err(error)
    }
}
