//! A sentence or two on each word of the language. docs/language.md and docs/scheduling.md say the rest.

use tintype_ir::{Driver, Type};
use tintype_syntax::builtins;

/// An example, and what it means.
pub fn keyword(word: &str) -> Option<(&'static str, &'static str)> {
    Some(match word {
        "import" => ("import color", "Names a standard module, or a file in quotes. Its parts are `color.name`."),
        "input" => ("input img: u8[W, H, 3]", "Data given at run time. A new name among its extents becomes a size."),
        "param" => ("param gain: f32 = 1.0 in 0.0..=4.0", "A number or a switch that is chosen for each run."),
        "table" => ("table tap: f32 = [1, 2, 1]", "Constant data, read like a Func: `tap(0)`."),
        "let" => ("let radius = 4", "Names a value, or with `let (a, b)` the parts of a tuple."),
        "var" => ("var n = 0", "In a block, names a value that assignments may change. It keeps its first type."),
        "break" => ("if done { break }", "Leaves the innermost `for` block."),
        "def" => ("def mean(a, b) = (a + b) / 2", "Is expanded at each call. Its arguments may be values or Funcs."),
        "return" => ("return g", "Ends a block with a Func or a value."),
        "repeat" => (
            "repeat j in 1..4 { ... }",
            "Expands its statements once for each value of a range of constants, sizes and params.",
        ),
        "output" => ("output f[W, H, 3]", "A result, from 0 up to these extents."),
        "as" => ("as stored, as (area, x, y)", "Keeps an input's samples unscaled, or names the columns of an output."),
        "stored" => ("input raw: f32[W, H] as stored", "An image's samples as the numbers that they are, unscaled."),
        "rows" => ("output cells[1000] rows count()", "How much of the last extent counts, as the run decides."),
        "label" => ("label f \"first pass\"", "The name that profiles and generated code show for a Func."),
        "schedule" => ("schedule { ... }", "Says where and by which loops Funcs are computed. It changes no result."),
        "auto" => ("schedule auto { ... }", "Keeps what is written, and lets the compiler decide the rest."),
        "for" => (
            "for i in 0..W, j in 0..H",
            "The loops of an update, a reduction or an array, innermost first. With braces, a loop that changes `var`s.",
        ),
        "if" => {
            ("if c", "Ends an update or a reduction, to skip steps. With braces, it keeps one branch by a constant.")
        }
        "from" => (
            "from clock",
            "Ties a param to the clock, the pointer, a key or the wheel, or an input to an output's last frame.",
        ),
        _ => return builtins::constant(word).map(|constant| (constant.name, constant.summary)),
    })
}

pub const KEY: &str = "Whether the key is held, while the picture has the focus.";

pub fn driver(driver: Driver) -> &'static str {
    match driver {
        Driver::Clock => "Seconds since frame 0. With a range, it goes round.",
        Driver::Frame => "The number of the frame, from 0. With a range, it goes round.",
        Driver::PointerX | Driver::PointerY => "Where the pointer is, in the output's pixels.",
        Driver::PointerDown => "Whether the pointer is pressed.",
        Driver::Key(_) => KEY,
        Driver::Wheel => "The default, plus 1 for each notch that the wheel has been turned up since frame 0.",
        Driver::Video => "Whether the camera or a video feeds an input.",
        Driver::Sizes => "A value that follows from the sizes of each run.",
    }
}

pub fn of_type(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "`true` or `false`. It needs a cast to meet a number.",
        Type::U8 => "0 to 255. Arithmetic on it wraps at 8 bits.",
        Type::I8 => "-128 to 127. Arithmetic on it wraps at 8 bits.",
        Type::U16 => "0 to 65,535. Arithmetic on it wraps at 16 bits.",
        Type::I16 => "-32,768 to 32,767. Arithmetic on it wraps at 16 bits.",
        Type::U32 => "A 32-bit integer with no sign.",
        Type::I32 => "A 32-bit integer, like every variable and size.",
        Type::U64 => "A 64-bit integer with no sign.",
        Type::I64 => "A 64-bit integer.",
        Type::F16 => "A 16-bit float for storage: arithmetic on it is done in `f32`. An image is read as 0 to 1.",
        Type::F64 => "A 64-bit float. Where the GPU has none, as in a browser, the CPU runs the pipeline.",
        Type::F32 => "A 32-bit float. An image is read as 0 to 1.",
    }
}
