//! Which words of a schedule are directives and loops. Those refer to no definition, whatever else has their names.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Span;
use tintype_ir::{ArgKind, DirectiveSpec, Expansion};
use tintype_syntax::{Token, TokenKind};

#[derive(Default)]
pub struct ScheduleWords {
    pub span: Option<Span>,
    /// For the start of each argument that names a loop, that of its directive's name.
    pub loops: FxHashMap<u32, u32>,
    /// The starts of the directives' names, and of what follows a dot in a loop's name.
    words: FxHashSet<u32>,
}

impl ScheduleWords {
    pub fn of(all: &[Token]) -> Self {
        let mut schedule = Self::default();
        let Some(first) = all.iter().position(|token| token.text == "schedule" && token.kind == TokenKind::Keyword)
        else {
            return schedule;
        };
        // Each open bracket, with the commas in it so far.
        let mut open: Vec<Vec<usize>> = Vec::new();
        for (at, token) in all.iter().enumerate().skip(first) {
            schedule.span = Some(all[first].span.to(token.span));
            match token.text {
                "(" | "[" | "{" => open.push(vec![at]),
                "," => open.last_mut().into_iter().for_each(|separators| separators.push(at)),
                ")" | "]" | "}" => {
                    let mut separators = open.pop().unwrap_or_default();
                    separators.pop_if(|&mut last| last + 1 == at && all[last].text == ",");
                    schedule.add_call(all, &separators);
                    if open.is_empty() {
                        break;
                    }
                }
                _ => {}
            }
        }
        schedule
    }

    /// `separators` are the bracket and the commas that the arguments follow.
    fn add_call(&mut self, all: &[Token], separators: &[usize]) {
        let Some([dot, callee, bracket]) = separators.first().and_then(|&at| all[..=at].last_chunk()) else { return };
        let Some(spec) = DirectiveSpec::named(callee.text).filter(|_| dot.text == "." && bracket.text == "(") else {
            return;
        };
        self.words.insert(callee.span.start);
        let count = separators.len();
        let spec = spec.overloads().find(|overload| overload.accepts_count(count)).unwrap_or(spec);
        for (position, &separator) in separators.iter().enumerate() {
            let is_loop = match spec.expansion {
                Expansion::Tile { .. } => position < count - count / if count.is_multiple_of(4) { 4 } else { 3 },
                _ => matches!(
                    spec.parameter(position),
                    Some(ArgKind::HostLoop | ArgKind::Loop | ArgKind::Loops | ArgKind::NewLoop)
                ),
            };
            if is_loop {
                self.loops.insert(all[separator + 1].span.start, callee.span.start);
                let rest = all[separator + 2..].iter().take_while(|it| it.text == "." || it.kind == TokenKind::Name);
                self.words.extend(rest.map(|token| token.span.start));
            }
        }
    }

    pub fn is_own_word(&self, span: Span) -> bool {
        self.words.contains(&span.start)
    }
}
