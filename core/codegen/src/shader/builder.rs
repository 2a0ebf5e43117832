//! Builds a `naga` function statement by statement, and keeps its `Emit` bookkeeping.

use naga::{BinaryOperator, Block, Expression, Function, Handle, Literal, Span, Statement, Type};

pub type Expr = Handle<Expression>;

#[derive(Default)]
pub struct FunctionBuilder {
    /// Its `body` is the innermost open block.
    function: Function,
    outer_blocks: Vec<Block>,
    /// The source of the statements being added.
    pub span: Span,
}

impl FunctionBuilder {
    pub fn finish(self) -> Function {
        self.function
    }

    /// Evaluates `expression` at this point.
    pub fn add(&mut self, expression: Expression) -> Expr {
        let needs_emit = !expression.needs_pre_emit()
            && !matches!(expression, Expression::AtomicResult { .. } | Expression::SubgroupOperationResult { .. });
        let handle = self.function.expressions.append(expression, Span::UNDEFINED);
        if needs_emit {
            self.push(Statement::Emit(naga::Range::new_from_bounds(handle, handle)));
        }
        handle
    }

    pub fn push(&mut self, statement: Statement) {
        self.function.body.push(statement, self.span);
    }

    /// Starts an inner block, which takes all statements until [`close`](Self::close).
    pub fn open(&mut self) {
        self.outer_blocks.push(std::mem::take(&mut self.function.body));
    }

    /// How many inner blocks are open.
    pub fn depth(&self) -> usize {
        self.outer_blocks.len()
    }

    pub fn close(&mut self) -> Block {
        let outer = self.outer_blocks.pop().expect("a block is open");
        std::mem::replace(&mut self.function.body, outer)
    }

    /// Closes the open block as the body of a loop.
    ///
    /// There is no `continuing` block, which MSL and HLSL would have to imitate with a flag.
    pub fn close_loop(&mut self) {
        let body = self.close();
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
    }

    pub fn break_if(&mut self, condition: Expr) {
        let accept = Block::from_vec(vec![Statement::Break]);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    /// Gives `expr` a `let` of its own.
    pub fn name(&mut self, expr: Expr, name: String) -> Expr {
        self.function.named_expressions.insert(expr, name);
        expr
    }

    pub fn built_in(&mut self, name: &str, ty: Handle<Type>, built_in: naga::BuiltIn) -> Expr {
        let (name, binding) = (Some(name.to_owned()), Some(naga::Binding::BuiltIn(built_in)));
        let arguments = &mut self.function.arguments;
        let index = arguments.iter().position(|argument| argument.binding == binding).unwrap_or_else(|| {
            arguments.push(naga::FunctionArgument { name, ty, binding });
            arguments.len() - 1
        });
        self.add(Expression::FunctionArgument(index as u32))
    }

    /// Declares a variable, and gives a pointer to it.
    pub fn variable(&mut self, name: String, ty: Handle<Type>) -> Expr {
        let variable = naga::LocalVariable { name: Some(name), ty, init: None };
        let handle = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.add(Expression::LocalVariable(handle))
    }

    pub fn literal(&mut self, literal: Literal) -> Expr {
        self.add(Expression::Literal(literal))
    }

    pub fn binary(&mut self, op: BinaryOperator, left: Expr, right: Expr) -> Expr {
        self.add(Expression::Binary { op, left, right })
    }

    pub fn binary_literal(&mut self, op: BinaryOperator, left: Expr, right: Literal) -> Expr {
        let right = self.literal(right);
        self.binary(op, left, right)
    }

    pub fn math(&mut self, fun: naga::MathFunction, arg: Expr, arg1: Option<Expr>) -> Expr {
        self.add(Expression::Math { fun, arg, arg1, arg2: None, arg3: None })
    }

    pub fn convert(&mut self, expr: Expr, to: naga::Scalar) -> Expr {
        self.add(Expression::As { expr, kind: to.kind, convert: Some(to.width) })
    }

    pub fn bitcast(&mut self, expr: Expr, to: naga::Scalar) -> Expr {
        self.add(Expression::As { expr, kind: to.kind, convert: None })
    }

    /// A member, a lane or an element; or a pointer to one, if `base` is a pointer.
    pub fn component(&mut self, base: Expr, index: u32) -> Expr {
        self.add(Expression::AccessIndex { base, index })
    }

    pub fn element(&mut self, base: Expr, index: Expr) -> Expr {
        self.add(Expression::Access { base, index })
    }

    pub fn load(&mut self, pointer: Expr) -> Expr {
        self.add(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Expr, value: Expr) {
        self.push(Statement::Store { pointer, value });
    }
}
