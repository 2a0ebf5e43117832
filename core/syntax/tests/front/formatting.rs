//! The formatter.

use tintype_ir::diagnostic::DiagnosticKind;
use tintype_syntax::{TokenKind, format, parse, print, tokens};

use crate::all_files;

#[track_caller]
fn becomes(written: &str, expected: &str) {
    assert_eq!(format(written).unwrap(), expected);
    assert_eq!(format(expected).unwrap(), expected);
}

fn comments(source: &str) -> Vec<&str> {
    tokens(source).iter().filter(|token| token.kind == TokenKind::Comment).map(|token| token.text.trim_end()).collect()
}

#[test]
fn spaces() {
    becomes("input  a :u8 [W,H]in 0 ..= 9", "input a: u8[W, H] in 0..=9\n");
    becomes("f( x , ... )=- x*-2- ~x+g (x) [ 0 ]", "f(x, ...) = -x * -2 - ~x + g(x)[0]\n");
    becomes("let(a,b)={let t=!true;(t,1)}", "let (a, b) = { let t = !true; (t, 1) }\n");
    becomes("g=repeat_edge(f,..,- 1 .. W-1)", "g = repeat_edge(f, .., -1..W - 1)\n");
    becomes(
        "param a:bool=false from key . left;param b:bool=false from key [1]",
        "param a: bool = false from key.left; param b: bool = false from key[1]\n",
    );
    becomes("schedule auto{f . in ( g ).unroll(x . lane)}", "schedule auto { f.in(g).unroll(x.lane) }\n");
    becomes("label f \"a  #b\"#  c  ", "label f \"a  #b\"  #  c\n");
    becomes("", "");
}

#[test]
fn indentation() {
    becomes(
        "def d(f,\nn) {\n# first\ng(x) = f(x)\n- n\ng(x) += max(\n1,\n2)\nfor i in 0..2\n\t\t# last\n   }\n",
        "def d(f,\n  n) {\n  # first\n  g(x) = f(x)\n    - n\n  g(x) += max(\n    1,\n    2)\n    for i in 0..2\n  # last\n}\n",
    );
    becomes("f(x) = u8(min(\nx,\n  1,\n    ))", "f(x) = u8(min(\n  x,\n  1,\n))\n");
}

#[test]
fn blank_lines_comments_and_matrices() {
    becomes("\n\nschedule {\n\nlet a = 1\n\n\n\nlet b = 2\n\n}\n\n\n", "schedule {\n  let a = 1\n\n  let b = 2\n}\n");
    becomes("let a = 1 # é\nlet éé = 2      # b\nlet c = 3", "let a = 1   # é\nlet éé = 2  # b\nlet c = 3\n");
    becomes("table t: i8 = [\n[ 1,  0],\n[-1, 10],\n]", "table t: i8 = [\n  [ 1,  0],\n  [-1, 10],\n]\n");
    becomes("table t: i8 = [ 1,  0 ]", "table t: i8 = [1, 0]\n");
}

#[test]
fn only_syntax_errors_prevent_formatting() {
    assert_eq!(format("f(x) = (x").unwrap_err()[0].kind, DiagnosticKind::Syntax);
    becomes("f(x)=unknown", "f(x) = unknown\n");
}

#[test]
fn every_file_keeps_its_meaning_and_its_comments_however_it_was_spaced() {
    let mut random = fastrand::Rng::with_seed(1);
    for (path, source) in all_files() {
        let Ok(formatted) = format(&source) else {
            assert!(path.parent().unwrap().ends_with("errors"), "{path:?}");
            continue;
        };
        assert_eq!(format(&formatted).unwrap(), formatted, "{path:?}");
        assert_eq!(comments(&formatted), comments(&source), "{path:?}");
        let meaning =
            |text: &str| parse(text).pipeline.map(|pipeline| print(&pipeline).map_err(|refusal| refusal.message));
        assert!(meaning(&formatted) == meaning(&source), "{path:?}");

        let mut spaced = String::new();
        for token in tokens(&source) {
            spaced.extend([["\t", " \t", "\u{a0}"][random.usize(..3)], token.text]);
        }
        let squeezed =
            |text: &str| text.split(' ').filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" ").replace("[ ", "[");
        assert_eq!(squeezed(&format(&spaced).unwrap()), squeezed(&formatted), "{path:?}");
    }
}
