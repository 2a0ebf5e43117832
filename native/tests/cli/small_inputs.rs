//! Lists, CSV, Netpbm, sensor dumps, and `as stored`.

use crate::{Folder, npy};

/// A pipeline that prints its input.
fn echo(declared: &str) -> Folder {
    let extents = declared.split(['[', ']']).nth(1).unwrap();
    Folder::new(&format!("input m: {declared}\noutput m[{extents}]"))
}

#[track_caller]
fn assert_reads(declared: &str, file: &str, bytes: impl AsRef<[u8]>, options: &str, expected: &str) {
    let folder = echo(declared);
    folder.write(file, bytes);
    assert_eq!(folder.runs(&format!("--in {file} {options}")).stdout, format!("m = {expected}\n"));
}

#[track_caller]
fn assert_refuses(declared: &str, file: &str, bytes: impl AsRef<[u8]>, options: &str, phrase: &str) {
    let folder = echo(declared);
    folder.write(file, bytes);
    folder.fails(&format!("run p.tin --backend reference --in {file} {options}"), 1, &[file, phrase]);
}

#[test]
fn numbers_are_given_in_place_of_a_file() {
    for (declared, given, expected) in [
        ("f32[3]", "2,1,1.5", "[2.0, 1.0, 1.5]"),
        ("i32[N]", "-7", "[-7]"),
        ("u64[N]", "18446744073709551615,1e3", "[18446744073709551615, 1000]"),
        ("bool[N]", "true,0", "[true, false]"),
        ("u8[2, 2]", "1,2,3,4", "[[1, 2], [3, 4]]"),
        ("u8[W, H]", "1,2,3;4,5,6", "[[1, 2, 3], [4, 5, 6]]"),
        ("u8[W, H]", "[[1,2],[3,4]]", "[[1, 2], [3, 4]]"),
    ] {
        assert_eq!(echo(declared).runs(&format!("--in m={given}")).stdout, format!("m = {expected}\n"));
    }
    let folder = echo("u8[3]");
    for (given, phrase) in [
        ("1,2", "2 numbers"),
        ("1,2,300", "doesn't fit in u8"),
        ("1,2,1.5", "`1.5`"),
        ("1,x,3", "not a number"),
        ("1,,3", "column 2 is empty"),
    ] {
        folder.fails(&format!("run p.tin --in m={given}"), 1, &[phrase]);
    }
    assert_reads("u8[N]", "7", npy("|u1", "(1,)", &[9]), "", "[9]");
}

#[test]
fn a_csv_reads_the_same_however_it_was_saved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for bytes in [
        b"1.5,-2\n3,0.25".to_vec(),
        "\u{feff}1.5,-2\r\n3,0.25\r\n".into(),
        b"1.5,-2\r3,0.25\r".into(),
        b"1.5,-2\r\r\n3,0.25\r\r\n".into(),
        utf16("\u{feff}rot\tgrün\r\n1,5\t−2\r\n3\t0,25\r\n"),
        b"1,5;-2;;\r\n3;0,25;;\r\n;;;\r\n".into(),
        b"sep=;\n\xb5m;\"b;c\"\n1,5;-2\n3;25%\n".into(),
        b"\"1,5\",-2\n3,\"0,25\"\n".into(),
        b"BMI,2nd gain,,\n1.5, -2,,\n3, 2.5E-01,,\n,,,\n".into(),
        b"Colour matrix,,\n,R,G\nR,1.5,-2\nG,3,0.25\n".into(),
        b",0,1\n0,1.5,-2\n1,3,0.25\n".into(),
        b",,\n,1.5,-2\n,3,0.25\n".into(),
        b"# a b\n1.500e+00 -2.000e+00\n3.000e+00  2.500e-01\n".into(),
    ] {
        assert_reads("f32[W, H]", "m.csv", bytes, "", "[[1.5, -2.0], [3.0, 0.25]]");
    }
    for text in
        ["2,1.5", "2\n1.5\n", "gain\r\n2\r\n1.5\r\n", "2\r\n1,5\r\n", "gain\n2,0\n1,5", "2,0;\n1,5;", "t,m\n0,2\n1,1.5"]
    {
        assert_reads("f32[N]", "m.CSV", text, "", "[2.0, 1.5]");
    }
}

#[test]
fn a_csv_that_could_be_misread_is_refused() {
    for (declared, text, phrase) in [
        ("f32[W, H]", "1,2\n3\n", "row 2 has 1"),
        ("f32[W, H]", "a,b,c\r\n1,2,3\r\n\r\n4,,6\r\n", "row 4, column 2 is empty"),
        ("f32[W, H]", "1,x\n3,4\n", "row 1, column 2 is `x`"),
        ("f32[W, H]", "\"1,234\",5\n", "thousands"),
        ("f32[W, H]", "1.234;0,5\n", "thousands"),
        ("f32[N]", "#DIV/0!\n1\n", "#DIV/0!"),
        ("f32[N]", "1\n2\n\n4\n", "row 3 is empty"),
        ("f32[N]", "0,10\n1,20\n", "2 rows of 2"),
        ("f32[3, 2]", "1,2\n3,4\n5,6\n", "3 rows of 2"),
        ("f32[N]", "1e39", "doesn't fit"),
        ("f32[N]", "gain\n", "no numbers"),
    ] {
        assert_refuses(declared, "m.csv", text, "", phrase);
    }
}

#[test]
fn netpbm_images_are_scaled_by_their_greatest_value_or_read_as_stored() {
    let twelve_bits = b"P5\n# a sensor\n2 1\n4095\n\x0f\xff\x01\x00";
    assert_reads("u16[W, H]", "m.pgm", twelve_bits, "", "[[65535, 4097]]");
    assert_reads("f32[W, H] as stored", "m.pgm", twelve_bits, "", "[[4095.0, 256.0]]");
    assert_refuses("u8[W, H] as stored", "m.pgm", twelve_bits, "", "4095, which doesn't fit");
    assert_refuses("f16[W, H] as stored", "m.pgm", twelve_bits, "", "4095, which doesn't fit");
    assert_reads("u8[3, W, H]", "m.ppm", b"P6 1 1 255\n\n \t", "", "[[[10, 32, 9]]]");
    assert_reads("u16[4, W, H] as stored", "m.ppm", "P3\r\n1 1\r\n100\r\n1 2 3\r\n", "", "[[[1, 2, 3, 100]]]");
    assert_reads("u8[W, H]", "m.pbm", b"P4 3 1\n\xa0", "", "[[0, 255, 0]]");
    assert_reads("u8[W, H, Z]", "m.pgm", "P2 1 1 255 7\nP2 1 1 255 8\n", "", "[[[7]], [[8]]]");
    assert_refuses("u8[W, H]", "m.pgm", b"P5 2 2 255\n123", "", "cut short");
    assert_refuses("u8[W, H]", "m.pgm", b"P5 1 1 9\n1", "", "the sample 49");
    assert_refuses("u8[W, H]", "m.pgm", b"P5 99999999 99999999 255\n", "", "limit");
}

#[test]
fn as_stored_keeps_the_numbers_of_any_file() {
    let folder =
        Folder::new("input a: f32[W, H] as stored\ninput b: u16[W, H] as stored\nf() = a(0, 0) + b(0, 0)\noutput f[]");
    folder.write_image("a.png", 2, 200);
    assert_eq!(folder.runs("--in a=a.png --in b=a.png").stdout, "f = 400.0\n");
    assert_reads("f32[N] as stored", "m.npy", npy("<u2", "(1,)", &[0, 4]), "", "[1024.0]");
    assert_refuses("u8[N] as stored", "m.npy", npy("<f4", "(1,)", &0.5f32.to_le_bytes()), "", "0.5");
    assert_refuses("f16[N] as stored", "m.npy", npy("<f4", "(1,)", &1e6f32.to_le_bytes()), "", "1000000");
}

#[test]
fn a_dump_takes_a_stated_size_and_format() {
    let size = "--size W=2,H=1";
    assert_reads("u16[W, H]", "m.raw", b"BM\x01\x02", size, "[[19778, 513]]");
    assert_reads("f32[W, H] as stored", "m.sensor", [0, 1, 1, 2], size, "[[256.0, 513.0]]");
    assert_reads("f32[2, 1]", "m.bin", [0, 255], "", "[[0.0, 1.0]]");
    assert_reads("f32[2, 1]", "m.raw", [0, 0, 15, 255], "--raw u12be", "[[0.0, 1.0]]");
    assert_reads("u16[4, 1] as stored", "m.raw", [1, 2, 3, 255, 0b11_10_01_00], "--raw mipi10", "[[4, 9, 14, 1023]]");
    assert_reads("u16[2, 1] as stored", "m.raw", [0xab, 0x12, 0x3c], "--raw mipi12", "[[2748, 291]]");
    assert_refuses("u16[W, H]", "m.raw", [9; 4], "", "--size");
    assert_refuses("u16[W, H]", "m.raw", [9; 2], size, "it has 2 bytes");
    assert_refuses("u16[2, 1]", "m.raw", [0, 16, 0, 0], "--raw u12", "4096");
}
