//! Links. Those in `links/` are as people have them, and every later release must open them: never edit one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tintype_files::link::{Link, LinkError, MAX_UNPACKED_BYTES, Pattern, Photo, Sample, View};
use tintype_ir::arguments::ParamValue;

use crate::parse;

const PLAIN: &str = include_str!("links/1-plain.txt");
const FULL: &str = include_str!("links/1-full.txt");

fn packed(json: &str) -> String {
    format!("#v1.{}", URL_SAFE_NO_PAD.encode(miniz_oxide::deflate::compress_to_vec_zlib(json.as_bytes(), 1)))
}

fn json_of(url: &str) -> String {
    let stream = URL_SAFE_NO_PAD.decode(url.trim().split_once("#v1.").unwrap().1).unwrap();
    String::from_utf8(miniz_oxide::inflate::decompress_to_vec_zlib(&stream).unwrap()).unwrap()
}

#[test]
fn links_of_format_1_open() {
    assert_eq!(Link::parse(PLAIN), Ok(Link::new("ramp(x, y) = f32(x) / 255\noutput ramp[256, 64]\n")));

    let Link { source, imports, params, inputs, left_out, view } = Link::parse(FULL).unwrap();
    assert!(imports.is_empty());
    assert!(source.starts_with("# Größe: 明るさ\n"));
    parse(&source);
    assert_eq!(params, [("gain".into(), ParamValue::Number(1.25)), ("on".into(), ParamValue::Bool(true))].into());
    let (cat, checkers) = (Sample::Photo(Photo::Chelsea), Sample::Pattern(Pattern::Checkers));
    assert_eq!(inputs, [("img".into(), cat), ("mask".into(), checkers)].into());
    assert_eq!(left_out, ["img".into()].into());
    let expected = View {
        func: Some("f".into()),
        part: 1,
        slice: vec![2, -1],
        channel: Some(1),
        range: Some([-0.5, 2.0]),
        zoom: Some(4.0),
        centre: Some([120.5, 80.0]),
        wipe: Some(0.25),
        pick: Some([7, 9]),
        tab: Some("code".into()),
        target: Some("wgsl".into()),
        paused: true,
    };
    assert_eq!(view, expected);
}

#[test]
fn links_are_written_in_format_1() {
    for golden in [PLAIN, FULL] {
        let url = Link::parse(golden).unwrap().url("http://localhost/a/?embed#old").unwrap();
        assert!(url.starts_with("http://localhost/a/?embed#v1."), "{url}");
        assert_eq!(json_of(&url), json_of(golden));
    }
}

#[test]
fn a_link_survives_mail_and_prose() {
    let link = FULL.trim();
    let wrapped = format!("{}\r\n {}", &link[..70], &link[70..]);
    for text in [&wrapped, &format!("{link})."), link.split_once('#').unwrap().1] {
        assert_eq!(Link::parse(text), Link::parse(link));
    }
}

/// As they stand in a text, and as a browser's address bar escapes them.
const ENDINGS: [&str; 9] = [">", "%3E", "\"", "%22", "…", "%E2%80%A6", "%22%3Ehere%3C/a%3E", ".%20Try%20it", "%20"];

#[test]
fn a_link_survives_what_is_pasted_with_it() {
    let link = FULL.trim();
    for ending in ENDINGS {
        assert_eq!(Link::parse(&format!("{link}{ending}")), Link::parse(link), "{ending}");
    }
    for gap in [" ", "%20", "%0D%0A%3E%20", "%C2%A0", "%E2%80%8B"] {
        for place in link.find('#').unwrap() + 1..=link.len() {
            assert_eq!(Link::parse(&format!("{}{gap}{}", &link[..place], &link[place..])), Link::parse(link), "{gap}");
        }
    }
    assert_eq!(Link::parse(&format!("{link}%20and%20more")), Link::parse(link));
    assert_eq!(Link::parse(&link.replace('_', "%5F").replace('-', "%2d")), Link::parse(link));
}

#[test]
fn a_cut_anywhere_is_called_a_cut() {
    let link = FULL.trim();
    let start = link.find("#v1").unwrap() + 3;
    for length in 0..link.len() {
        let expected = if length < start { LinkError::NoPipeline } else { LinkError::CutOff };
        assert_eq!(Link::parse(&link[..length]), Err(expected), "{length}");
        // Right after `v1`, a word can't be told from the code.
        for ending in if length == start { &ENDINGS[..6] } else { &ENDINGS } {
            assert_eq!(Link::parse(&format!("{}{ending}", &link[..length])), Err(expected), "{length}{ending}");
        }
    }
}

#[test]
fn a_changed_character_never_gives_another_pipeline() {
    let (link, original) = (FULL.trim(), Link::parse(FULL));
    for place in link.find("#v1.").unwrap() + 4..link.len() {
        for other in ["A", "z", "%", "é"] {
            let parsed = Link::parse(&format!("{}{other}{}", &link[..place], &link[place + 1..]));
            assert!(matches!(parsed, Err(LinkError::Damaged | LinkError::CutOff)) || parsed == original, "{place}");
        }
    }
}

#[test]
fn a_later_format_is_named() {
    let error = Link::parse(&PLAIN.replace("#v1.", "#v12.")).unwrap_err();
    assert_eq!(error.to_string(), "the link is from a later Tintype: its format is 12, and this one reads 1");
}

#[test]
fn the_limit_holds_both_ways() {
    let filling = |extra| "#".repeat(MAX_UNPACKED_BYTES - r#"{"source":""}"#.len() + extra);
    let largest = Link::new(filling(0));
    assert!(Link::parse(&largest.url("").unwrap()) == Ok(largest));
    assert_eq!(Link::new(filling(1)).url(""), Err(LinkError::TooLarge));
    assert_eq!(Link::parse(&packed(&format!(r#"{{"source":"{}"}}"#, filling(1)))).err(), Some(LinkError::TooLarge));
}

#[test]
fn only_built_in_samples_can_be_named() {
    let naming = |name: &str| Link::parse(&packed(&format!(r#"{{"source":"","inputs":{{"img":"{name}"}}}}"#)));
    for name in ["photo.png", "../coffee", "https://example.org/coffee.png", "coffee.png"] {
        assert_eq!(naming(name), Err(LinkError::Damaged));
    }
    for sample in Sample::ALL {
        assert_eq!(naming(sample.name()).unwrap().inputs["img"], sample);
    }
}

#[test]
fn what_a_view_cannot_use_is_dropped() {
    let read = Link::parse(&packed(r#"{"source":"","new":1,"view":{"zoom":1e99,"newer":[2],"wipe":0.5}}"#));
    assert_eq!(read.unwrap().view, View { wipe: Some(0.5), ..View::default() });
    let unsound = Link { view: View { range: Some([0.0, f32::NAN]), ..View::default() }, ..Link::default() };
    assert_eq!(Link::parse(&unsound.url("").unwrap()), Ok(Link::default()));
}

#[test]
fn an_input_with_no_chosen_sample_gets_one_that_fits() {
    let source = "input a: u8[W, H, 3]; input b: f32[W, H]; input line: f32[N]; input m: f32[2] = [1, 2]
                  f(x) = m(x); output f[2]";
    let pipeline = parse(source);
    let names = |link: &Link| -> Vec<_> {
        pipeline.input_ports().iter().map(|input| link.sample_for(input).map_or("default", Sample::name)).collect()
    };
    let mut link = Link::new(source);
    assert_eq!(names(&link), ["coffee", "coffee", "noise", "default"]);
    link.inputs.insert("b".into(), Sample::Photo(Photo::Rocket));
    assert_eq!(names(&link), ["rocket", "rocket", "noise", "default"]);
}
