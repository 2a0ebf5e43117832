//! Sizes and batches against the host's memory.

use crate::{Done, Folder, NEGATIVE};

#[test]
fn sizes_that_cannot_fit_are_refused() {
    let folder = Folder::new(NEGATIVE);
    folder.write("made.tin", "f(x, y) = u8(x)\noutput f[100000, 100000]");
    folder.write("fed.tin", "input v: u8[W, H] from f\nf(x, y) = v(x, y)\noutput f[W, H]");
    for arguments in [
        "bench p.tin --size W=100000,H=100000",
        "bench p.tin --size W=100000,H=100000 --backend reference",
        "tune p.tin --size W=100000,H=100000",
        "run fed.tin --size W=100000,H=100000",
        "run made.tin --memory 64",
    ] {
        Done::of(&mut folder.shell(&format!("ulimit -v 4000000; exec \"$0\" {arguments}")))
            .expect(1, &["not enough memory"]);
    }
    folder.fails("bench p.tin --size W=2000000000,H=2000000000", 1, &["not enough memory"]);
}
