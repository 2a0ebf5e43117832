//! Making links, and running them.

use tintype_runtime::ParamValue;
use tintype_runtime::link::{Link, Pattern, Sample};

use crate::{ADD, Folder};

#[test]
fn share_makes_the_link_that_the_library_does() {
    let folder = Folder::new(ADD);
    let url =
        folder.succeeds("share p.tin --base https://example.org/t/ --param gain=4 --sample zeros --show v").stdout;
    let mut link = Link::new(ADD);
    link.params.insert("gain".into(), ParamValue::Number(4.0));
    link.inputs.insert("v".into(), Sample::Pattern(Pattern::Zeros));
    link.view.func = Some("v".into());
    assert_eq!(url, link.url("https://example.org/t/").unwrap() + "\n");

    link.params.insert("gain".into(), ParamValue::Number(5.0));
    let changed = folder.succeeds(&format!("share {url} --param gain=5")).stdout;
    let published = Some(env!("CARGO_PKG_HOMEPAGE")).filter(|address| !address.is_empty());
    assert_eq!(changed, link.url(published.unwrap_or("http://127.0.0.1:8080/")).unwrap() + "\n");
}

#[test]
fn share_refuses_what_a_link_cannot_use() {
    let folder = Folder::new(ADD);
    folder.fails("share p.tin --sample v.npy", 2, &["no sample called `v.npy`", "chelsea"]);
    folder.fails("share p.tin --param gian=1", 2, &["`gain`"]);
    folder.fails("share p.tin --param gain=10", 1, &["0..=9"]);
    folder.fails("share p.tin --show g", 2, &["no Func called `g`"]);
}

#[test]
fn a_link_brings_its_params_and_samples() {
    let folder = Folder::new(ADD);
    let url = folder.succeeds("share p.tin --param gain=4 --sample zeros").stdout;
    for (options, expected) in [("", vec![4; 256]), ("--param gain=2", vec![2; 256]), ("--in v.npy", vec![5, 6, 7])] {
        folder.succeeds(&format!("run {url} {options} --out f.npy --backend reference"));
        assert_eq!(folder.read_npy("f.npy").1, expected);
    }
    assert!(folder.succeeds(&format!("emit {url} --target graph")).stdout.contains("256"));
    assert!(folder.succeeds(&format!("emit {url} --target graph --size N=77")).stdout.contains("77"));
}

#[test]
fn generated_data_takes_its_sizes_from_a_photograph() {
    let source = "input mask: u8[W, H]\ninput img: u8[W, H]\nf(x, y) = img(x, y) | mask(x, y)\noutput f[W, H]";
    let folder = Folder::new(source);
    let mut link = Link::parse(&folder.succeeds("share p.tin --sample mask=zeros,img=camera").stdout).unwrap();
    link.left_out.insert("img".into());
    let finished = folder.succeeds(&format!("run {} --out f.png --backend reference", link.url("").unwrap()));
    finished.expect(0, &["own data for `img` is not in the link"]);
    let camera = tintype_examples::photo(tintype_runtime::link::Photo::Camera);
    assert!(image::load_from_memory(&folder.read("f.png")).unwrap() == image::load_from_memory(camera).unwrap());
}

#[test]
fn a_bad_link_is_explained() {
    let folder = Folder::new(ADD);
    let url = folder.succeeds("share p.tin").stdout;
    folder.fails(&format!("run {}", &url[..url.len() - 20]), 1, &["cut off"]);
    folder.fails(&format!("check {}", url.replace("#v1", "#v2")), 1, &["later Tintype"]);
    folder.fails("check https://example.org/p.tin", 1, &["holds no pipeline"]);
    folder.fails(&format!("check {}", Link::new("f(x) = y").url("").unwrap()), 1, &["link:1:8"]);
}
