//! Pipelines as each format wrote them, which every later release must run. Add files here, and never edit one.
//!
//! The comment after each `output` holds its values, worked out from the manual and not by running it.

use crate::cases::CaseRun;
use tintype_cpu::{interpret, reference};
use tintype_ir::array::Array;

fn check(source: &str, sizes: &str) {
    let values = |line: &str| Some(line.split_once("#= ")?.1.split(' ').map(|word| word.parse().unwrap()).collect());
    let expected: Vec<Vec<f64>> = source.lines().filter_map(values).collect();
    let run = CaseRun::new("golden", source, sizes);
    let inputs: Vec<&Array> = run.pipeline.inputs().map(|(_, input)| input.default.as_ref().unwrap()).collect();
    for outcome in [
        reference::run(&run.pipeline, &run.arguments, &inputs).unwrap(),
        interpret::run(&run.compile().unwrap(), &run.arguments.params, &inputs).unwrap().outcome,
    ] {
        let numbers = |array: &Array| (0..array.len()).map(|index| array.get(index).to_f64()).collect::<Vec<_>>();
        assert_eq!(outcome.outputs.iter().map(numbers).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_language_of_format_1() {
    check(include_str!("golden/1-language.tin"), "N=4");
}

#[test]
fn the_directives_of_format_1() {
    check(include_str!("golden/1-schedule.tin"), "");
}
