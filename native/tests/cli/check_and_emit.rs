//! `tintype check` and `tintype emit`.

use crate::{ADD, Folder};

#[test]
fn check_is_silent_about_a_sound_pipeline() {
    for arguments in ["check p.tin", "check p.tin --size N=9", "check p.tin --in v.npy"] {
        let finished = Folder::new(ADD).succeeds(arguments);
        assert_eq!(finished.stdout + &finished.stderr, "");
    }
}

#[test]
fn check_reports_each_error_at_its_place() {
    let folder = Folder::new("f(x) = x + nothing\ng(x) = f(x) + nowhere\noutput g[3]");
    folder.fails("check p.tin", 1, &["p.tin:1:12", "`nothing`", "^^^^^^^", "p.tin:2:15"]);
}

#[test]
fn a_warning_is_no_failure() {
    let folder = Folder::new("input v: u8[N]\nf(x) = (v(x) + v(x)) / 2\noutput f[N]");
    folder.succeeds("check p.tin").expect(0, &["warning", "p.tin:2:"]);
}

#[test]
fn check_judges_the_schedule_without_sizes() {
    Folder::new(&format!("{ADD}schedule {{ f.unroll(q, 2) }}")).fails("check p.tin", 1, &["p.tin:5:", "`q`"]);
}

#[test]
fn check_judges_bounds_once_it_has_sizes() {
    let folder = Folder::new("input v: u8[N]\nf(x) = v(x)\noutput f[5]");
    folder.succeeds("check p.tin");
    folder.succeeds("check p.tin --size N=5");
    folder.fails("check p.tin --size N=4", 1, &["p.tin:2:8", "`v`"]);
    folder.fails("check p.tin --in v.npy", 1, &["p.tin:2:8", "`v`"]);
}

#[test]
fn emit_writes_every_target() {
    let folder = Folder::new(&format!("{ADD}schedule {{ f.gpu_tile(x, xo, xi, 48) }}"));
    for (target, mark) in [
        ("wgsl", "@workgroup_size(48"),
        ("msl", "kernel void"),
        ("hlsl", "numthreads(48"),
        ("loops", "xi"),
        ("ir", "workgroup [48, 1, 1]"),
    ] {
        let code = folder.succeeds(&format!("emit p.tin --size N=960 --target {target}")).stdout;
        assert!(code.contains(mark), "{code}");
    }
    assert_eq!(folder.succeeds("emit p.tin --in v.npy --target spirv --out f.spv").stdout, "");
    assert_eq!(folder.read("f.spv")[..4], 0x0723_0203_u32.to_le_bytes());
}

#[test]
fn cuda_source_may_use_cudas_shared_memory_and_names_a_path_that_it_cannot_write() {
    let schedule = "schedule { f.gpu_tile(x, xo, xi, 256); wide.compute_at(f, xo) }";
    let folder = Folder::new(&format!("wide(x) = x\nf(x) = wide(x) + wide(x + 15000)\noutput f[512]\n{schedule}"));
    folder.fails("emit p.tin --target wgsl", 1, &["`wide`"]);
    let code = folder.succeeds("emit p.tin --target cuda").stdout;
    assert!(code.contains("extern __shared__") && code.contains("cudaError_t f_launch("), "{code}");
    folder.fails("emit p.tin --target cuda --out missing/f.cu", 1, &["can't write missing/f.cu"]);
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let folder = Folder::new("");
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = folder.succeeds(&format!("completions {shell}")).stdout;
        assert!(["tune", "budget", "out-dir"].iter().all(|word| script.contains(word)), "{shell}");
    }
    folder.fails("completions csh", 2, &["bash"]);
}
