//! The ranges that an input's random values come from.

use tintype_ir::{FuncId, Pipeline, Scalar, Type, ValueRange};

/// For each input, that of its `#! data NAME LOW HIGH` comment in `source`, or else its declared range.
pub(crate) fn of(pipeline: &Pipeline, source: &str) -> Vec<Option<ValueRange>> {
    let headers: Vec<_> = source.lines().filter_map(header).collect();
    let given = |id: FuncId| {
        let func = &pipeline.funcs[id];
        headers.iter().find(|(name, _)| *name == func.name).map(|&(_, ends)| within(func.types[0], ends))
    };
    pipeline.inputs().map(|(id, input)| given(id).or(input.range)).collect()
}

/// A line in any other form is an ordinary comment.
fn header(line: &str) -> Option<(&str, [f64; 2])> {
    let mut words = line.strip_prefix("#! data ")?.split_whitespace();
    let (name, low, high) = (words.next()?, words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    (low <= high && f64::is_finite(high - low)).then_some((name, [low, high]))
}

fn within(ty: Type, ends: [f64; 2]) -> ValueRange {
    let [low, high] = ends.map(|end| end.clamp(Scalar::lowest(ty).to_f64(), Scalar::highest(ty).to_f64()));
    ValueRange { low, high, includes_high: true }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_wins_over_the_declaration_and_keeps_to_the_type() {
        let ends = |header: &str| {
            let source =
                format!("{header}\r\ninput v: u8[N] in 1..=9\ninput w: f32[N]\nf(x) = v(x) * w(x)\noutput f[N]");
            let ranges = of(&tintype_syntax::parse(&source).pipeline.unwrap(), &source);
            ranges.into_iter().map(|range| range.map(|range| (range.low, range.high))).collect::<Vec<_>>()
        };
        assert_eq!(ends("#! data w -2 1e3"), [Some((1.0, 9.0)), Some((-2.0, 1000.0))]);
        assert_eq!(ends("#! data v -5 300"), [Some((0.0, 255.0)), None]);
        for comment in ["", "#! data v 7 3", "#! data v 0 inf", "#! data v nan 1", "#! data v is small", "#! data"] {
            assert_eq!(ends(comment), [Some((1.0, 9.0)), None], "{comment}");
        }
    }
}
