//! Runs that are split into pieces for a distributed host, with a small host of its own.

use std::cell::Cell;
use std::collections::HashMap;

use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_compiler::partition::split::{Chunking, Grid, Relocated, Source, Split};
use tintype_cpu::{Outcome, interpret, reference};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::{Interval, Region, point_count, region_of};
use tintype_ir::{Arguments, Type, evaluate};
use tintype_plan::{Messages, Target};

use crate::cases::{CaseRun, check_each, message};
use crate::conformance::is_as_on_the_reference;

/// All of a pass or an input.
struct Held {
    region: Region,
    arrays: Vec<Array>,
}

fn zeros(ty: Type, region: &Region) -> Array {
    Array::zeros(ty, region.iter().map(|range| range.extent() as usize).collect()).unwrap()
}

/// Copies `common` between two arrays that hold it.
fn copy(from: (&Array, &Region), to: (&mut Array, &Region), common: &Region) {
    let size = from.0.ty().bytes();
    for index in 0..point_count(common) as i64 {
        let offset = |held: &Region| {
            let (mut rest, mut stride, mut offset) = (index, 1, 0);
            for (range, held) in common.iter().zip(held) {
                assert!(held.contains(*range), "{range} is outside {held}");
                offset += (range.lo + rest % range.extent() - held.lo) * stride;
                (rest, stride) = (rest / range.extent(), stride * held.extent());
            }
            offset as usize * size
        };
        to.0.bytes_mut()[offset(to.1)..][..size].copy_from_slice(&from.0.bytes()[offset(from.1)..][..size]);
    }
}

/// Runs every piece, by the first pipeline with its key: on the reference, or else compiled for `target`.
fn run_pieces(run: &CaseRun, split: &Split, inputs: &[Array], target: Option<Target>) -> Result<Outcome, Diagnostic> {
    let whole = |array: &Array| Held { region: region_of(array.extents()), arrays: vec![array.clone()] };
    let (inputs, mut passes): (Vec<Held>, Vec<Held>) = (inputs.iter().map(whole).collect(), Vec::new());
    let (mut kept, mut messages) = (HashMap::new(), Messages::default());
    for (number, pass) in split.passes().iter().enumerate() {
        let region: Region = pass.grid.bounds.iter().map(|it| Interval::new(it[0], it[it.len() - 1] - 1)).collect();
        passes.push(Held { arrays: pass.types.iter().map(|&ty| zeros(ty, &region)).collect(), region });
        let (mut pending, mut done) = (Vec::from_iter(0..pass.grid.count()), Vec::<u64>::new());
        while let Some(&index) = pending.last() {
            let reads = split.reads(number, index)?;
            let is_read = |other: &u64| {
                let overlaps = |region: &Region| {
                    region.iter().zip(pass.grid.cell(*other)).all(|(own, other)| !own.intersection(other).is_empty())
                };
                reads.iter().any(|read| read.source == Source::Pass(number) && overlaps(&read.region))
            };
            if let Some(at) = pending.iter().position(is_read) {
                assert!(at + 1 < pending.len() && done.len() < 1 << 20, "the pieces of `{}` form a cycle", pass.name);
                done.push(pending.remove(at));
                pending.extend(done.last());
                continue;
            }
            let mut boxes = Vec::new();
            for read in &reads {
                let source = match read.source {
                    Source::Input(input) => &inputs[input],
                    Source::Pass(pass) => &passes[pass],
                };
                for array in &source.arrays {
                    let mut held = zeros(array.ty(), &read.region);
                    copy((array, &source.region), (&mut held, &read.region), &read.region);
                    boxes.push(held);
                }
            }
            let Relocated { pipeline, key } = split.part(number, index)?;
            let arguments = Arguments { sizes: vec![], params: pipeline.params.iter().map(|it| it.default).collect() };
            if !kept.contains_key(&key) {
                let plan = target
                    .map(|target| compile(&pipeline, &arguments, &Options { target, schedule: ScheduleChoice::File }));
                kept.insert(key.clone(), (plan.transpose()?, pipeline));
            }
            let boxes: Vec<&Array> = boxes.iter().collect();
            let outcome = match &kept[&key] {
                (Some(compiled), _) => {
                    interpret::run(&compiled.plan, &arguments.params, &boxes).map_err(Into::<Diagnostic>::into)?.outcome
                }
                (None, pipeline) => reference::run(pipeline, &arguments, &boxes)?,
            };
            let (Held { region, arrays }, cell) = (&mut passes[number], pass.grid.cell(index));
            outcome.outputs.iter().zip(arrays).for_each(|(own, all)| copy((own, &cell), (all, region), &cell));
            messages.prints.extend(outcome.messages.prints);
            messages.failure = messages.failure.or(outcome.messages.failure);
            pending.pop();
        }
    }
    let output = |(output, place): (&tintype_ir::Output, &Option<(usize, usize)>)| match *place {
        Some((pass, component)) => passes[pass].arrays[component].clone(),
        None => {
            zeros(output.ty, &region_of(&evaluate::extents(&run.pipeline, &run.arguments, &output.extents).unwrap()))
        }
    };
    Ok(Outcome { outputs: run.pipeline.outputs.iter().zip(split.outputs()).map(output).collect(), messages })
}

/// Cuts each dimension of each input as `chunks` says for its extent.
fn split(run: &CaseRun, mut chunks: impl FnMut(usize) -> Vec<usize>) -> Result<Split, Diagnostic> {
    let grid = |(_, input): (_, &tintype_ir::Input)| {
        let extents = evaluate::extents(&run.pipeline, &run.arguments, &input.extents).unwrap();
        Some(Grid::of_chunks(&Vec::from_iter(extents.into_iter().map(&mut chunks))))
    };
    let chunking = Chunking { inputs: run.pipeline.inputs().map(grid).collect(), ..Chunking::default() };
    Split::new(&run.pipeline, &run.arguments, &chunking)
}

fn regular(step: usize) -> impl Fn(usize) -> Vec<usize> {
    move |extent| (0..extent).step_by(step).map(|start| step.min(extent - start)).collect()
}

fn agrees(run: &CaseRun, split: &Split, target: Option<Target>) -> Result<(), String> {
    let inputs = run.inputs();
    let found = run_pieces(run, split, &inputs, target).map_err(message)?;
    is_as_on_the_reference(run, &Vec::from_iter(&inputs), &found)
}

fn image_run(body: &str, sizes: &str) -> CaseRun {
    CaseRun::new("split", &format!("import filter; import stats; import sample\ninput img: u8[W, H]\n{body}"), sizes)
}

/// The most points that a piece reads of one input, among some pieces of each pass.
fn largest_read(split: &Split) -> u64 {
    let mut largest = 0;
    for (number, pass) in split.passes().iter().enumerate() {
        let count = pass.grid.count();
        for index in [0, count / 3, count / 2, count - 1] {
            let reads = split.reads(number, index).unwrap();
            largest = reads.iter().map(|read| point_count(&read.region)).fold(largest, u64::max);
        }
    }
    largest
}

/// A small image gives the results of one piece. In one of 2^34 pixels, no piece reads over `chunks` chunks of anything.
#[track_caller]
fn is_cut(body: &str, chunks: u64) {
    let small = image_run(body, "W=29,H=23");
    agrees(&small, &split(&small, regular(6)).unwrap(), None).unwrap();
    agrees(&small, &split(&small, |extent| vec![9, 1, extent - 10]).unwrap(), Some(Target::WEBGPU)).unwrap();
    let large = split(&image_run(body, "W=131072,H=131072"), regular(1024)).unwrap();
    assert!(largest_read(&large) <= chunks << 20, "{body}\nreads {} points", largest_read(&large));
}

#[track_caller]
fn refusal(body: &str, sizes: &str, step: usize) -> (String, String) {
    let run = image_run(body, sizes);
    let error = split(&run, regular(step)).err().expect("it is refused");
    assert_eq!(error.kind, DiagnosticKind::Unsupported, "{error:?}");
    let (span, text) =
        (error.span.unwrap(), format!("import filter; import stats; import sample\ninput img: u8[W, H]\n{body}"));
    (error.message, text[span.local()].into())
}

#[test]
fn halos_come_from_bounds_inference() {
    is_cut("e = repeat_edge(img)\nf(x, y) = e(x - 9, y) ^ e(x - 4, y + 2) ^ e(x + 1, y + 7)\noutput f[W, H]", 2);
    is_cut("f = filter.gaussian(mirror_interior(img), 2.0)\noutput f[W, H]", 2);
    is_cut("e = constant_exterior(img, 7)\nf(x, y) = e(x - 5, y - 3)\noutput f[W + 10, H + 6]", 2);
    is_cut("f(x, y) = img(3 * x + 2, 2 * y) ^ img(3 * x, 2 * y + 1)\noutput f[W / 3, H / 2]", 2);
    is_cut("f(c, x, y) = img(x / 3, y >> 1) + u8(c)\noutput f[2, 3 * W, 2 * H]", 1);
    is_cut("f(x, y) = img(y, H - 1 - x)\noutput f[H, W]", 1);
    is_cut("e = repeat_edge(img)\nf(x, y) = e(x + i32(img(x, y) % 7) - 3, y)\noutput f[W, H]", 2);
    is_cut("e = repeat_edge(img)\nf(x, y) = e(i32(0.8 * x + 0.6 * y), i32(0.8 * y - 0.6 * x))\noutput f[W, H]", 3);
}

#[test]
fn coordinates_are_those_of_the_whole_image() {
    is_cut("f(x, y) = random_bits(x, y) + u32(x * y + W - x / 100 + y % 3) + img(x, y)\noutput f[W, H]", 1);
    is_cut(
        "f(x, y) = select(x < y, img(x, y), u8(min(x, 11)))\ng(x, y) = f32(x) / W\noutput f[W, H]; output g[W, H]",
        1,
    );
}

#[test]
fn wrapped_and_far_reads_take_only_their_own_boxes() {
    is_cut("f = filter.box(repeat_image(img), 5)\noutput f[W, H]", 2);
    is_cut("f(x, y) = maximum(img((x + i) % W, (y + j + H) % H) for i in -1..=1, j in -2..=2)\noutput f[W, H]", 2);
    is_cut("f(x, y) = img((x + W / 2 + 1) % W, (y + H / 2) % H)\noutput f[W, H]", 1);
    is_cut("f(x, y) = img(x, y) - img(W - 1 - x, H - 1 - y) + img(0, 0) - img(x, 0)\noutput f[W, H]", 1);
}

#[test]
fn reductions_are_merged_by_a_tree_and_feed_later_passes() {
    is_cut("f() = sum(img(i, j) for i in 0..W, j in 0..H) / i64(W) / H\noutput f[]", 1);
    is_cut("f(x, y) = f32(img(x, y)) / maximum(img(i, y) for i in 0..W)\noutput f[W, H]", 1);
    is_cut("f(x) = mean(img(x, j) for j in 1..H - 1)\noutput f[W]", 1);
    is_cut("f = stats.equalize(img)\noutput f[W, H]", 1);
    is_cut("f() = median(img(i, j) for i in 0..W, j in 0..H)\noutput f[]", 1);
    is_cut("f(x) = 3\nf(i) += i32(img(i, j)) for i in 0..W, j in 0..H\noutput f[W]", 1);
    is_cut(
        "f(v, x, y) = 0\nf(img(i, j) / 64, i / 4, j / 4) += 1 for i in 0..W, j in 0..H\noutput f[4, W / 4, H / 4]",
        1,
    );
}

#[test]
fn a_search_gives_the_earliest_of_a_tie() {
    for loops in ["i in 0..W, j in 0..H", "j in 0..H, i in rev(0..W)", "i in 0..W, j in rev(0..H) if i > 13"] {
        is_cut(
            &format!("best() = argmax(img(i, j) / 64 for {loops})\nf(c) = mux(c, best()[0], best()[1])\noutput f[2]"),
            1,
        );
    }
}

#[test]
fn the_last_or_the_best_step_wins_across_chunks() {
    is_cut("f(v) = -1\nf(img(i, j) / 16) = i - j for i in 0..W, j in rev(0..H) if i != 3\noutput f[16]", 1);
    for test in [">", ">=", "<"] {
        let body = format!(
            "v(x, y) = select(img(x, y) % 5 == 0, nan, f32(img(x, y) / 64))
            best() = (1.0, 0, 7)
            best() = (v(i, j), i - j, best()[2]) for i in 0..W, j in 0..H if v(i, j) {test} best()[0]
            f() = best()[1] + best()[2]
            output f[]"
        );
        is_cut(&body, 1);
    }
}

#[test]
fn scans_carry_from_chunk_to_chunk() {
    is_cut("f = stats.integral_image(img)\noutput f[W, H]", 2);
    let both_ways = "f(x, y) = u32(img(x, y))
        f(x, 0) = 5
        f(x, j) = f(x, j - 1) * 3 ^ f(x, j - 2) ^ f(x, j) for j in 2..H
        f(W - 1 - i, j) ^= f(W - i, j) * 5 for i in 1..W, j in 0..H
        output f[W, H]";
    is_cut(both_ways, 2);
}

#[test]
fn a_bounded_scatter_is_cut_by_where_it_writes() {
    let place = "clamp(i + i32(img(i, j) % 5) - 2, 0, W - 1), j";
    is_cut(&format!("f(x, y) = 0\nf({place}) += i for i in 0..W, j in 0..H\noutput f[W, H]"), 2);
    is_cut(&format!("f(x, y) = img(x, y)\nf({place}) = u8(i) for i in 0..W, j in 0..H\noutput f[W, H]"), 2);
}

#[test]
fn an_iteration_takes_a_pass_for_each_round() {
    let step = "def step(u, round) {
          e = repeat_edge(u)
          most() = maximum(u(i, j) for i in 0..W, j in 0..H)
          next(x, y) = e(x - 1, y) ^ e(x, y + 1) + most() + u8(round)
          return next
        }";
    for rounds in [0, 3] {
        is_cut(&format!("{step}\nf = iterate(step, img, {rounds})\noutput f[W, H]"), 2);
    }
}

#[test]
fn a_deep_pyramid_stores_its_coarse_levels() {
    let body =
        "let p = filter.gaussian_pyramid(img, 12)\nf(x, y) = p[11](x >> 11, y >> 11) - img(x, y)\noutput f[W, H]";
    let large = split(&image_run(body, "W=131072,H=131072"), regular(1024)).unwrap();
    assert!(largest_read(&large) <= 4 << 20, "{}", largest_read(&large));
    let small = image_run(body, "W=50,H=41");
    agrees(&small, &split(&small, regular(16)).unwrap(), None).unwrap();
}

#[test]
fn interior_pieces_share_a_plan() {
    let bodies = [
        "f = filter.gaussian(img, 2.0)\noutput f[W, H]",
        "f = filter.gaussian(mirror_image(img), 2.0)\ng(x, y) = f(x, y) + random(x, y) * x\noutput g[W, H]",
        "f = stats.equalize(img)\noutput f[W, H]",
        "f = stats.integral_image(img)\noutput f[W, H]",
        "f(x, y) = img(x / 2, y / 2)\noutput f[2 * W, 2 * H]",
        "f() = argmin(img(i, j) for i in 0..W, j in 0..H)[0]\noutput f[]",
    ];
    for body in bodies {
        let split = split(&image_run(body, "W=512,H=512"), regular(64)).unwrap();
        for (number, pass) in split.passes().iter().enumerate() {
            let mut keys = Vec::from_iter((0..pass.grid.count()).map(|index| split.part(number, index).unwrap().key));
            keys.sort();
            keys.dedup();
            assert!(keys.len() <= 9, "{body}\n`{}` has {} plans", pass.name, keys.len());
        }
    }
}

#[test]
fn what_cannot_be_cut_is_refused_at_its_cause() {
    for (sizes, step) in [("W=40,H=40", 10), ("W=100000,H=100000", 1000)] {
        let warp = "f(x, y) = img(clamp(i32(img(x, y)) * 999, 0, W - 1), i32(img(y, x)) * 999 % H)\noutput f[W, H]";
        let (reason, place) = refusal(warp, sizes, step);
        assert!(reason.contains("may reach any chunk of `img`") && place.starts_with("clamp("), "{reason} at {place}");

        let (reason, place) =
            refusal("f() = 0\nf() = f() * 3 + img(i, j) for i in 0..W, j in 0..H\noutput f[]", sizes, step);
        assert!(reason.contains("must run in order") && place.starts_with("f() = f() * 3"), "{reason} at {place}");

        let until = "def same(u) = u\ndef done(a, b) = a(0, 0) == b(0, 0)\nf = iterate_until(done, same, img, 9)\noutput f[W, H]";
        assert!(refusal(until, sizes, step).0.contains("depends on the data"));
    }
    let scatter = "f(x, y) = 0\nf(i32(img(i, j)) * 999 % W, i32(img(j, i)) * 999 % H) += 1 for i in 0..W, j in 0..H\noutput f[W, H]";
    assert!(refusal(scatter, "W=1000,H=1000", 100).0.contains("may write anywhere"));
}

#[test]
fn the_conformance_cases_agree_in_pieces_or_are_refused() {
    let (cut, refused) = (Cell::new(0), Cell::new(0));
    for folder in ["apps", "language", "schedules"] {
        check_each(folder, |run| {
            let Ok((_, regions)) = tintype_ir::normalize::normalize(&run.pipeline, &run.arguments) else {
                return Ok(());
            };
            let points =
                run.pipeline.funcs.indices().filter_map(|func| regions.get(func)).map(|it| point_count(&it.stored));
            if points.filter(|&points| points < 1 << 31).sum::<u64>() > 1 << 18 {
                return Ok(());
            }
            let (mut random, mut cuts) = (fastrand::Rng::with_seed(cut.get()), 0);
            let uneven = |extent: usize| {
                cuts += 1;
                let [a, b] = [random.usize(..=extent), random.usize(..=extent)];
                if cuts % 4 == 0 { vec![extent] } else { vec![a.min(b), a.abs_diff(b), extent - a.max(b)] }
            };
            match split(run, uneven) {
                Ok(split) => {
                    cut.set(cut.get() + 1);
                    agrees(run, &split, None)
                }
                Err(error) if error.kind == DiagnosticKind::Unsupported && error.span.is_some() => {
                    refused.set(refused.get() + 1);
                    Ok(())
                }
                Err(error) => Err(message(error)),
            }
        });
    }
    assert!(cut.get() > 10 * refused.get(), "{} runs were cut, and {} refused", cut.get(), refused.get());
}
