//! What is said about a plan: its loops, graph and footprints, its counts, and the maps of its code.

use std::collections::{BTreeMap, BTreeSet};

use expect_test::expect;
use tintype_codegen::Language;
use tintype_compiler::compile::Compiled;
use tintype_compiler::explain::{self, Precision, Read, Work};
use tintype_cpu::interpret;
use tintype_ir::array::Array;
use tintype_ir::interval::Interval;
use tintype_plan::Target;

use crate::cases::{CaseRun, check_each, message};

const BLUR: &str = "input img: f32[W, H]
edge = repeat_edge(img)
across(x, y) = edge(x - 1, y) + edge(x, y) + edge(x + 1, y)
blur(x, y) = (across(x, y - 1) + across(x, y) + across(x, y + 1)) / 9
output blur[W, H]
";
const TILED: &str = "blur.gpu_tile(x, y, xo, yo, xi, yi, 16, 14)\nacross.compute_at(blur, xo).gpu_threads(x, y)";

fn blur(schedule: &str, sizes: &str) -> (String, Compiled) {
    let source = format!("{BLUR}schedule {{\n{schedule}\n}}");
    let compiled = CaseRun::new("blur", &source, sizes).compiled(Target::WEBGPU).unwrap();
    (source, compiled)
}

fn line_at(source: &str, offset: u32) -> usize {
    source[..offset as usize].matches('\n').count() + 1
}

#[test]
fn loops_know_their_definitions_and_directives() {
    let (source, compiled) = blur(TILED, "W=67,H=29");
    let describe = |line: &explain::LoopLine| {
        let lines: Vec<usize> = line.spans.iter().map(|span| line_at(&source, span.start)).collect();
        format!("{lines:?} {line}\n")
    };
    expect![[r#"
        [4, 4] store blur [67, 29] in a buffer
        [4, 4] kernel blur:
        [7, 4]   blocks yo in 0..3:
        [7, 4]     blocks xo in 0..5:
        [8, 3]       store across [16, 16] in workgroup memory
        [3, 8]       compute across:
        [8, 3]         threads y in 0..16:
        [8, 3]           threads x in 0..16:
        [3, 2]             across(...) = ...  # inlining edge
        [7, 4]       threads yi in 0..14:
        [7, 4]         threads xi in 0..16:
        [4]           blur(...) = ...
    "#]]
    .assert_eq(&explain::loops(&compiled).iter().map(describe).collect::<String>());
}

#[test]
fn the_graph_groups_stages_by_kernel() {
    let source = "input img: u8[W, H]
        dim(x, y) = img(x, y) / 2
        bins(v) = 0
        bins(i32(dim(x, y))) += 1 for x in 0..W, y in 0..H
        out(x, y) = bins(i32(dim(x, y)))
        output out[W, H]
        schedule { bins.compute_root() }";
    let groups = explain::graph(&CaseRun::new("hist", source, "W=9,H=7").compiled(Target::WEBGPU).unwrap());
    let mut text = String::new();
    for group in &groups {
        for member in &group.members {
            let name = |read: &Read| match *read {
                Read::Member(index) => group.members[index].name.clone(),
                Read::Group(index) => format!("stored {}", groups[index].members.last().unwrap().name),
            };
            let reads: Vec<String> = member.reads.iter().map(name).collect();
            text +=
                &format!("{:?} {} ({} {:?}) {reads:?}\n", group.kernel, member.name, member.storage, member.extents);
        }
    }
    expect![[r#"
        None img (input [9, 7]) []
        Some(0) bins (buffer [128]) []
        Some(1) dim (inlined []) ["stored img"]
        Some(1) bins.update(0) (buffer [128]) ["stored bins", "dim"]
        Some(2) dim (inlined []) ["stored img"]
        Some(2) out (buffer [9, 7]) ["dim", "stored bins.update(0)"]
    "#]]
    .assert_eq(&text);
}

fn footprint(compiled: &Compiled, func: &str, point: [i64; 2]) -> Option<String> {
    let shown = |region: &[Interval]| region.iter().map(Interval::to_string).collect::<Vec<_>>().join(", ");
    let describe = |need: &explain::Need| {
        let by_workgroup = need.by_workgroup.as_deref().map_or("-".into(), shown);
        format!(
            "{}: {} | {by_workgroup}{}\n",
            need.name,
            shown(&need.by_points),
            if need.is_direct { "" } else { " *" }
        )
    };
    Some(explain::footprint(compiled, func, &point.map(Interval::point))?.needs.iter().map(describe).collect())
}

#[test]
fn a_pixel_and_its_workgroup_need_regions_of_each_producer() {
    let (_, tiled) = blur(TILED, "W=67,H=29");
    expect![[r#"
        blur: 20..=20, 15..=15 | 16..=31, 14..=27
        across: 20..=20, 14..=16 | 16..=31, 13..=28
        edge: 19..=21, 14..=16 | 15..=32, 13..=28
        img: 19..=21, 14..=16 | 15..=32, 13..=28
    "#]]
    .assert_eq(&footprint(&tiled, "blur", [20, 15]).unwrap());
    expect![[r#"
        blur: 66..=66, 28..=28 | 64..=66, 28..=28
        across: 66..=66, 27..=29 | 64..=66, 27..=29
        edge: 65..=67, 27..=29 | 63..=67, 27..=29
        img: 65..=66, 27..=28 | 63..=66, 27..=28
    "#]]
    .assert_eq(&footprint(&tiled, "blur", [66, 28]).unwrap());
    assert_eq!([footprint(&tiled, "blur", [67, 0]), footprint(&tiled, "other", [0, 0])], [None, None]);
    assert!(footprint(&tiled, "across", [3, -1]).unwrap().starts_with("across: 3..=3, -1..=-1 | -\n"));

    let fused = "across.compute_root()\nblur.fuse(x, y, n).split(n, no, ni, 32).gpu_blocks(no).gpu_threads(ni)";
    expect![[r#"
        blur: 40..=40, 1..=1 | 29..=60, 1..=1
        across: 40..=40, 0..=2 | 29..=60, 0..=2
        edge: 39..=41, 0..=2 | 28..=61, 0..=2 *
        img: 39..=41, 0..=2 | 28..=61, 0..=2 *
    "#]]
    .assert_eq(&footprint(&blur(fused, "W=67,H=29").1, "blur", [40, 1]).unwrap());
}

#[test]
fn a_workgroup_lies_within_one_step_of_a_dispatch_loop() {
    let strips = "blur.split(y, strip, y, 4).gpu_blocks(y).gpu_threads(x)
        across.compute_at(blur, strip).gpu_blocks(y).gpu_threads(x)";
    let found = footprint(&blur(strips, "W=32,H=16").1, "blur", [5, 5]).unwrap();
    assert!(found.starts_with("blur: 5..=5, 5..=5 | 0..=31, 5..=5\nacross: 5..=5, 4..=6 | 0..=31, 4..=6\n"), "{found}");
}

#[test]
fn recomputation_follows_the_schedule_at_any_size() {
    let across = |schedule: &str| {
        let work = explain::work(&blur(schedule, "W=4096,H=4200").1);
        let found = work.iter().flat_map(|work| &work.evaluations).find(|each| each.name == "across").unwrap().clone();
        assert_eq!(found.needed, Some(4096 * 4202));
        (found.count, work.iter().map(Work::bytes_moved).sum::<u64>())
    };
    let (image, rows) = (4096 * 4200 * 4, 4096 * 4202 * 4);
    assert_eq!(across("blur.gpu_tile(x, y, xo, yo, xi, yi, 16, 14)"), (3 * 4096 * 4200, 2 * image));
    assert_eq!(across(TILED), (4096 * 300 * 16, 2 * image));
    assert_eq!(across("across.compute_root()"), (4096 * 4202, 2 * image + 2 * rows));
    let sliding = "blur.split(x, xo, xi, 64).reorder(y, xi, xo).gpu_blocks(xo).gpu_threads(xi)
        across.store_at(blur, xi).compute_at(blur, y)";
    assert_eq!(across(sliding), (4096 * 4202, 2 * image));
}

#[test]
fn counts_agree_with_the_interpreter() {
    let exact = std::cell::Cell::new(0);
    for folder in ["apps", "language", "schedules"] {
        check_each(folder, |run| {
            let precision = counts_agree(run)?;
            exact.set(exact.get() + u32::from(precision == Precision::Exact));
            Ok(())
        });
    }
    assert!(exact.get() > 100, "only {} runs were counted exactly", exact.get());
}

fn counts_agree(run: &CaseRun) -> Result<Precision, String> {
    let (compiled, inputs) = (run.compiled(Target::WEBGPU)?, run.inputs());
    let seen = interpret::run(&compiled.plan, &run.arguments.params, &inputs.iter().collect::<Vec<&Array>>())
        .map_err(message)?;
    let work = explain::work(&compiled);
    // What was counted from the plan, then what the interpreter saw.
    let mut pairs: BTreeMap<String, [u64; 2]> = BTreeMap::new();
    let mut add = |what: String, side: usize, count: u64| pairs.entry(what).or_default()[side] += count;
    for each in work.iter().flat_map(|work| &work.evaluations) {
        add(format!("evaluations of {} {}", compiled.plan.func_names[each.func.index()], each.stage), 0, each.count);
    }
    seen.evaluations.iter().for_each(|((func, stage), &count)| add(format!("evaluations of {func} {stage}"), 1, count));
    let counted = work.iter().flat_map(|work| &work.traffic).map(|it| (0, it.buffer.index(), [it.loaded, it.stored]));
    let accesses =
        seen.traffic.iter().enumerate().map(|(buffer, words)| (1, buffer, [words.loads * 4, words.stores * 4]));
    for (side, buffer, [loaded, stored]) in counted.chain(accesses) {
        add(format!("bytes loaded from buffer {buffer}"), side, loaded);
        add(format!("bytes stored in buffer {buffer}"), side, stored);
    }
    let precision = work.iter().map(|work| work.precision).max().unwrap_or(Precision::Exact);
    let agrees = |&[counted, seen]: &[u64; 2]| match precision {
        Precision::Exact => counted == seen,
        Precision::Sampled => counted.abs_diff(seen) * 20 <= seen,
        Precision::AtMost => counted >= seen,
    };
    match pairs.iter().find(|(_, pair)| !agrees(pair)) {
        Some((what, pair)) => Err(format!("{what}: {pair:?}, {precision:?}")),
        None => Ok(precision),
    }
}

#[test]
fn listings_are_the_exported_code() {
    check_each("schedules", |run| {
        let plan = run.compile()?;
        for language in [Language::Wgsl, Language::Msl, Language::Hlsl] {
            let listing = tintype_codegen::listing(&plan, language).map_err(message)?;
            let code = String::from_utf8(tintype_codegen::source(&plan, language).map_err(message)?).unwrap();
            if !listing.text.lines().eq(code.lines()) || listing.origins.len() != code.lines().count() {
                return Err(format!("the listing of {language:?} differs"));
            }
        }
        ids_are_defined_once(&tintype_codegen::listing(&plan, Language::Spirv).map_err(message)?.text)
    });
}

/// An operand that is taken for the wrong kind breaks this.
fn ids_are_defined_once(assembly: &str) -> Result<(), String> {
    let mut defined = BTreeSet::new();
    for (id, _) in assembly.lines().filter_map(|line| line.trim_start().split_once(" = ")) {
        if !defined.insert(id) {
            return Err(format!("{id} is defined twice"));
        }
    }
    let undefined = assembly.split_whitespace().find(|word| word.starts_with('%') && !defined.contains(word));
    undefined.map_or(Ok(()), |id| Err(format!("{id} is never defined")))
}

#[test]
fn generated_lines_lead_to_their_source_lines() {
    let source = "input v: f32[N]\nroot(x) = sqrt(v(x))\n\nwave(x) = sin(root(x))\noutput wave[N]\nschedule {}";
    let plan = CaseRun::new("wave", source, "N=100").compile().unwrap();
    for language in [Language::Wgsl, Language::Msl, Language::Hlsl, Language::Spirv] {
        let listing = tintype_codegen::listing(&plan, language).unwrap();
        let lines_with = |words: [&str; 2]| -> BTreeSet<Option<usize>> {
            let lines = listing.text.lines().zip(&listing.origins);
            let found = lines.filter(|(line, _)| words.iter().any(|word| line.contains(word)));
            found.map(|(_, origin)| origin.map(|offset| line_at(source, offset))).collect()
        };
        assert_eq!(lines_with(["sqrt", " Sqrt "]), [Some(2)].into(), "{language:?}");
        assert_eq!(lines_with(["sinf(", "sin("]).union(&lines_with([" Sin "; 2])).collect::<Vec<_>>(), [&Some(4)]);
        assert_eq!(lines_with(["wave_kernel"; 2]), [None].into(), "{language:?}");
    }
}
