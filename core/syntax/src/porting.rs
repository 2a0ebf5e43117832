//! Hints and fixes for code ported from Halide's C++ or Python, NumPy or a shading language.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::suggest::{closest, with_suggestion};
use tintype_ir::{Constant, Type};

use crate::ast::Name;
use crate::builtins;
use crate::foreign_names::{formula, is_vector_type, synonym};
use crate::lexer::line_breaks::STATEMENT_KEYWORDS;
use crate::lexer::{Token, TokenKind, number, tokens};
use crate::source_map::standard_modules;

const NO_FUNC: &str = "a Func needs no declaration: define it with `f(x, y) = ...`";
const NO_VAR: &str = "variables need no declaration: `f(x, y) = ...` introduces `x` and `y`";
const NO_RDOM: &str = "write the range where it is used: `f(x) += g(x + r) for r in 0..n`";
const NO_WHILE: &str = "every loop has a range: write `for i in 0..limit { if done { break } ... }`";
const INPUT: &str = "declare an input as `input img: u8[W, H]`";
const PARAM: &str = "declare a param as `param gain: f32 = 1.0`";
const MODULES: [&str; 9] = ["hl", "halide", "np", "numpy", "jnp", "torch", "math", "Halide", "BoundaryConditions"];
const PYTHON_PACKAGES: [&str; 8] = ["halide", "numpy", "math", "scipy", "cv2", "imageio", "sys", "os"];

/// The type that C++, NumPy or Rust means by `name`, or the nearest one that Tintype has.
pub fn equivalent_type(name: &str) -> Option<Type> {
    Some(match name.trim_end_matches("_t") {
        "float" | "float32" => Type::F32,
        "double" | "float64" => Type::F64,
        "half" | "float16" => Type::F16,
        "int" | "int32" => Type::I32,
        "int64" | "long" => Type::I64,
        "uint" | "unsigned" | "uint32" => Type::U32,
        "uint64" | "ulong" => Type::U64,
        "int16" | "short" => Type::I16,
        "uint16" | "ushort" => Type::U16,
        "int8" => Type::I8,
        "uint8" | "uchar" => Type::U8,
        "bool" => Type::Bool,
        _ => return None,
    })
}

fn any_type(name: &str) -> Option<Type> {
    Type::from_name(name).or_else(|| equivalent_type(name))
}

fn texts<'s, const N: usize>(tokens: &[Token<'s>]) -> [&'s str; N] {
    std::array::from_fn(|at| tokens.get(at).map_or("", |token| token.text))
}

fn span_of(tokens: &[Token]) -> Span {
    tokens[0].span.to(tokens[tokens.len() - 1].span)
}

/// The hint for a declaration of Halide's `class`, and whether the fix is to delete the statement.
fn declared_class(class: &str) -> Option<(&'static str, bool)> {
    Some(match class {
        "Func" => (NO_FUNC, true),
        "Var" | "RVar" | "Vars" | "vars" => (NO_VAR, true),
        "RDom" => (NO_RDOM, false),
        "ImageParam" | "Buffer" | "Input" | "InputBuffer" => (INPUT, false),
        "Param" | "GeneratorParam" => (PARAM, false),
        "Output" | "OutputBuffer" => ("name a result with `output f[W, H]`", false),
        _ => return None,
    })
}

/// The error for a declaration in another language's syntax. `line` holds the tokens up to the statement's end.
pub fn diagnose_declaration(line: &[Token], source: &str) -> Option<Diagnostic> {
    let [first, second, third] = texts(line);
    let error = || Diagnostic::syntax(line[0].span, format!("`{first}` doesn't start a statement"));
    let advise = |error: Diagnostic, (hint, is_redundant): (&str, bool)| match line.iter().position(|it| it.text == "=")
    {
        // C++'s `Func edge = ...` names a Func, as it does here without the first word.
        Some(2) if first == "Func" => {
            error.fix("Remove `Func`", [(Span { end: line[1].span.start, ..line[0].span }, "")])
        }
        _ if is_redundant => error.hint(hint).fix("Remove the statement", [(deletion_span(span_of(line), source), "")]),
        _ => error.hint(hint),
    };
    if line.first()?.kind != TokenKind::Name {
        return None;
    }
    // Python's `x, y = hl.Var("x"), hl.Var("y")`.
    if let Some(equals) = line.iter().position(|token| token.text == "=").filter(|_| matches!(second, "=" | ","))
        && let ["hl" | "halide", ".", class, "("] = texts(&line[equals + 1..])
        && let Some(advice) = declared_class(class)
    {
        let span = span_of(&line[equals + 1..equals + 4]);
        return Some(advise(Diagnostic::syntax(span, format!("there is no `{class}` to make")), advice));
    }
    let is_template = second == "<" && (any_type(third).is_some() || third == "Buffer");
    let opens_with_two_names = line.get(1)?.kind == TokenKind::Name && !matches!(second, "and" | "or");
    if let Some(advice) = declared_class(first).filter(|_| opens_with_two_names || is_template) {
        return Some(advise(error(), advice));
    }
    if !opens_with_two_names {
        return None;
    }
    Some(match first {
        "import" if !PYTHON_PACKAGES.contains(&second) => return None,
        "from" | "use" if standard_modules().any(|module| module.0 == second) => {
            error().hint(format!("write `import {second}`, and then `{second}.name`"))
        }
        "import" | "from" | "using" => advise(error(), ("what it would bring is built in, or in a module", true)),
        "while" => error().hint(NO_WHILE),
        "var" if !line.iter().any(|token| token.text == "=") => {
            error().hint("a `var` needs a first value: `var n = 0`")
        }
        "fn" | "func" | "function" => error().hint("define a helper as `def twice(v) = 2 * v`").replace_with("def"),
        _ if matches!(first, "Expr" | "const" | "constexpr" | "auto" | "var")
            || any_type(first).is_some()
            || is_vector_type(first) =>
        {
            let error = error().hint("name a value with `let`");
            match line.iter().position(|token| token.text == "=") {
                Some(equals @ 2..) => error.fix("Write `let`", [(span_of(&line[..equals - 1]), "let")]),
                _ => error,
            }
        }
        _ => with_suggestion(error(), closest(first, STATEMENT_KEYWORDS)),
    })
}

/// The error for `param gain = 1.5`. Its fix writes the type of the first literal in `value`.
pub fn missing_type(name: Name, value: &[Token]) -> Diagnostic {
    let literal = value.iter().find(|token| !matches!(token.text, "-" | "(" | "["));
    let ty = match literal {
        Some(Token { text: "true" | "false", .. }) => Type::Bool,
        Some(token) if token.kind == TokenKind::Number => {
            number::value(token.text).map_or(Type::F32, Constant::default_type)
        }
        _ => Type::F32,
    };
    let typed = format!("{}: {ty}", name.text);
    Diagnostic::syntax(name.span, format!("`{}` needs a type", name.text))
        .hint(format!("write `{typed} = ...`"))
        .fix(format!("Write `{typed}`"), [(name.span, typed)])
}

/// The span to delete with a statement: its `;` too, and its line if nothing else is on it.
fn deletion_span(statement: Span, source: &str) -> Span {
    const SPACES: [char; 2] = [' ', '\t'];
    let before = source[..statement.local().start].trim_end_matches(SPACES);
    let after = source[statement.local().end..].trim_start_matches([' ', '\t', ';']);
    match after.strip_prefix("\r\n").or(after.strip_prefix('\n')) {
        Some(rest) if before.is_empty() || before.ends_with('\n') => (before.len()..source.len() - rest.len()).into(),
        _ => Span { end: (source.len() - after.len()) as u32, ..statement },
    }
}

/// The error for an expression that starts with a C++ cast or namespace.
pub fn diagnose_value(ahead: &[Token]) -> Option<Diagnostic> {
    let cast = |length: usize, function: String, opening: &str| {
        let span = span_of(&ahead[..length]);
        let error = Diagnostic::syntax(span, "a cast is written as a call of the type");
        error.hint(format!("write `{function}(...)`")).fix(format!("Write `{function}`"), [(span, function + opening)])
    };
    let function = |name: &str, ty: Type| {
        if name == "saturating_cast" && ty.is_integer() { format!("{ty}_sat") } else { ty.to_string() }
    };
    match texts::<4>(ahead) {
        [name @ ("cast" | "static_cast" | "saturating_cast"), "<", ty, ">"] => {
            Some(cast(4, function(name, any_type(ty).unwrap_or(Type::F32)), ""))
        }
        [_, ":", ":", ..] if ahead[0].kind == TokenKind::Name => {
            let error = Diagnostic::syntax(span_of(&ahead[..3]), "there are no namespaces");
            Some(error.hint("write the last name alone").fix("Remove the prefix", [(span_of(&ahead[..3]), "")]))
        }
        ["(", ty, ")", _] if matches!(ahead.get(3)?.kind, TokenKind::Name | TokenKind::Number) => {
            let error = Diagnostic::syntax(span_of(&ahead[..3]), "a cast is written as a call of the type");
            Some(error.hint(format!("write `{}(...)`", any_type(ty)?)))
        }
        _ => None,
    }
}

/// Adds a hint to the error for an undefined `name` that another language defines. Otherwise returns it as `Err`.
pub fn explain_name(error: Diagnostic, name: Name, source: &str) -> Result<Diagnostic, Box<Diagnostic>> {
    let start = name.span.local().start;
    let rest = &source[start..source.floor_char_boundary(start + 200)];
    let ahead = tokens(rest);
    // The span of the first `count` tokens.
    let up_to = |count: usize| Span::from(start..start + ahead[count - 1].span.end as usize);
    let instead = |error: Diagnostic, text: &str| error.hint(format!("write `{text}` instead"));
    let is_builtin = |name: &&str| builtins::find(name).is_some();
    let equivalent = match name.text {
        "True" => Some("true"),
        "False" => Some("false"),
        "_" => Some("..."),
        other => synonym(other)
            .or(other.strip_prefix("fast_").or(other.strip_suffix('f')).filter(is_builtin))
            .or_else(|| equivalent_type(other).map(Type::name)),
    };
    Ok(match (texts::<6>(&ahead), equivalent) {
        (_, Some(equivalent)) => instead(error, equivalent).replace_with(equivalent),
        ([module, ".", ..], _) if standard_modules().any(|standard| standard.0 == module) => {
            // After the comment that opens the file.
            let is_header = |token: &&Token| matches!(token.kind, TokenKind::Comment | TokenKind::LineBreak);
            let at = tokens(source).iter().take_while(is_header).last().map_or(0, |last| last.span.end as usize);
            let import = format!("import {module}");
            error.hint(format!("add `{import}`")).fix(format!("Add `{import}`"), [((at..at).into(), import + "\n")])
        }
        ([module, ".", member, ..], _)
            if MODULES.contains(&module)
                && let Some(own) = synonym(member) =>
        {
            instead(error, own).fix(format!("Write `{own}`"), [(up_to(3), own)])
        }
        ([module, ".", member, ..], _)
            if MODULES.contains(&module)
                && let Some(formula) = formula(member) =>
        {
            instead(error, formula)
        }
        ([vector, "(", ..], _) if is_vector_type(vector) => error
            .hint("a vector is a tuple, such as `(1.0, 2.0, 3.0)`")
            .fix(format!("Remove `{vector}`"), [(name.span, "")]),
        ([module, ".", ..], _) if MODULES.contains(&module) => {
            error.hint("built-in functions need no prefix").fix("Remove the prefix", [(up_to(2), "")])
        }
        (["cast" | "saturating_cast", "(", ..], _) => halide_cast(error, &ahead, start),
        (["range", "(", end, ")", ..], _) => {
            instead(error, "a..b").fix("Write a range", [(up_to(4), format!("0..{end}"))])
        }
        (["range", "(", first, ",", end, ")"], _) => {
            instead(error, "a..b").fix("Write a range", [(up_to(6), format!("{first}..{end}"))])
        }
        (["range", ..], _) => instead(error, "a..b"),
        (["not", ..], _) => instead(error, "!").replace_with("!"),
        (["Tuple" | "Expr" | "likely", "(", ..], _) => {
            error.hint("brackets alone do the same").fix(format!("Remove `{}`", name.text), [(name.span, "")])
        }
        (["while", ..], _) => error.hint(NO_WHILE),
        (["break", ..], _) => error.hint("`break` belongs in the braces of a `for`"),
        (["continue", ..], _) => error.hint("put the rest of the loop's body in an `if`"),
        ([name, ..], _) if let Some(formula) = formula(name) => instead(error, formula),
        ([class, ..], _) => match declared_class(class) {
            Some((hint, _)) => error.hint(hint),
            None => return Err(error.into()),
        },
    })
}

/// Adds a fix for `cast(Float(32), e)`. The spans in `ahead` are relative to the byte offset `start`.
fn halide_cast(error: Diagnostic, ahead: &[Token], start: usize) -> Diagnostic {
    let at = if let [_, _, "hl", "."] = texts(ahead) { 4 } else { 2 };
    let (ty, value) = match texts(&ahead[at..]) {
        [class, "(", bits, ")", ","] => (equivalent_type(&(class.to_lowercase() + bits)), ahead.get(at + 5)),
        _ => (None, None),
    };
    let suffix = if ahead[0].text == "cast" { "" } else { "_sat" };
    let function = ty.map_or("f32".to_owned(), |ty| format!("{ty}{suffix}"));
    let error = error.hint(format!("write `{function}(e)` instead"));
    match ty.and(value) {
        Some(value) => {
            let opening = Span::from(start..start + value.span.start as usize);
            error.fix(format!("Write `{function}`"), [(opening, format!("{function}("))])
        }
        None => error,
    }
}
