//! `tintype fmt`.

use std::fs::File;

use crate::{ADD, Finished, Folder};

#[test]
fn check_lists_what_formatting_then_changes() {
    let folder = Folder::new(ADD);
    folder.write("untidy.tin", "\u{feff}f( x )=x+1 #one\r\noutput f [4]");
    assert_eq!(folder.fails("fmt --check p.tin untidy.tin", 1, &[]).stdout, "untidy.tin\n");
    folder.succeeds("fmt p.tin untidy.tin");
    assert_eq!(folder.read("untidy.tin"), b"f(x) = x + 1  #one\r\noutput f[4]\r\n");
    assert_eq!(folder.succeeds("fmt --check p.tin untidy.tin").stdout, "");
}

#[test]
fn a_file_that_cannot_be_formatted_is_left_as_it_is() {
    let folder = Folder::new("f(x)=(x\n");
    folder.write("latin.tin", b"let  a=1 # caf\xe9\n");
    folder.write("good.tin", "let  a=1");
    folder.fails("fmt p.tin latin.tin absent.tin good.tin", 1, &["p.tin:1:6", "latin.tin is not UTF-8", "absent.tin"]);
    assert_eq!(folder.read("p.tin"), b"f(x)=(x\n");
    assert_eq!(folder.read("latin.tin"), b"let  a=1 # caf\xe9\n");
    assert_eq!(folder.read("good.tin"), b"let a = 1\n");
}

#[test]
fn a_dash_is_standard_input() {
    let folder = Folder::new("let  a=1");
    let input = File::open(folder.0.path().join("p.tin")).unwrap();
    assert_eq!(Finished::of(folder.command("fmt -").stdin(input)).expect(0, &[]).stdout, "let a = 1\n");
}
