//! What `tintype tune` writes. No test depends on which candidate is fastest.

use crate::Folder;

const SUMS: &str = "input v: u8[N]\r\nedge = repeat_edge(v)\r\npair(x) = edge(x) + edge(x + 1)\r\n\
    f(x) = pair(x - 1) + pair(x)\r\nschedule { pair.compute_root() }\r\noutput f[N]  # the end\r\n";

#[test]
fn the_winner_takes_the_old_schedules_place_and_gives_the_same_result() {
    let folder = Folder::new(SUMS);
    folder.succeeds(&format!("tune p.tin --size N=5000 --budget 0.5 --out tuned.tin {}", crate::GPU));
    let tuned = String::from_utf8(folder.read("tuned.tin")).unwrap();
    assert!(tuned.starts_with(SUMS.split("schedule").next().unwrap()), "{tuned}");
    assert!(tuned.ends_with("}\r\noutput f[N]  # the end\r\n"), "{tuned}");
    assert_eq!(tuned.matches("schedule").count(), 1, "{tuned}");
    assert_eq!(tuned.matches('\n').count(), tuned.matches("\r\n").count(), "{tuned}");

    folder.succeeds("run tuned.tin --in v.npy --out f.npy");
    assert_eq!(folder.read_npy("f.npy").1, [5, 8, 11]);
}

#[test]
fn with_no_file_to_write_it_prints_a_block_that_can_be_pasted() {
    let folder = Folder::new(crate::ADD);
    let block = folder.succeeds("tune p.tin --in v.npy --budget 0.2").stdout;
    assert!(block.starts_with("schedule {") && block.contains("f.compute_root()"), "{block}");
    folder.write("p.tin", format!("{}{block}", crate::ADD));
    folder.succeeds("run p.tin --in v.npy --out f.npy");
    assert_eq!(folder.read_npy("f.npy").1, [2, 3, 4]);
}
