//! On every example, a stand-in that was made for one text gives the reference's results for another's floats.

use std::ops::Range;

use tintype_examples::EXAMPLES;
use tintype_runtime::{Array, Call, Limits, Pipeline, bench};
use tintype_ui::worker::{Constants, Delivery, MakePlan, NoHost, Parse, PlanKind, Question, Subject};

const SIZE: [i32; 2] = [22, 14];

/// Those outside the comments and the declarations.
fn float_literals(source: &str) -> Vec<Range<usize>> {
    let lines = source.lines().filter(|line| !line.starts_with("param") && !line.starts_with("input"));
    let code = lines.map(|line| line.split('#').next().unwrap_or_default());
    let words = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '.'));
    let floats = words.filter(|word| word.contains('.') && word.parse::<f32>().is_ok() && !word.contains('e'));
    let start = |word: &str| word.as_ptr() as usize - source.as_ptr() as usize;
    floats.map(|word| start(word)..start(word) + word.len()).collect()
}

fn constants(source: &str) -> Option<Constants> {
    Parse(source.into()).answer(&NoHost).ok().map(|parsed| parsed.constants)
}

fn close_enough(actual: &Array, expected: &Array) -> bool {
    let tolerance = if expected.ty().is_float() { 2e-3 } else { 1.0 };
    let pairs = actual.scalars().zip(expected.scalars()).map(|(actual, expected)| (actual.to_f64(), expected.to_f64()));
    let is_close =
        |&(actual, expected): &(f64, f64)| (actual - expected).abs() <= tolerance * expected.abs().clamp(1.0, 9.0);
    // Rounding may tip a threshold in two pixels.
    pairs.filter(|pair| !is_close(pair)).count() <= 8
}

#[test]
fn every_example_s_stand_in_follows_its_floats() {
    let (mut literals, mut followed) = (0, 0);
    for example in EXAMPLES {
        let source = example
            .source
            .replace("let W = 720\nlet H = 480", "let W = 24\nlet H = 18")
            .replace("[600, 400", "[24, 18");
        // Rounding errors grow with each step near a fractal's edge.
        let source =
            source.replace("depth: f32 = 3.1", "depth: f32 = 0.0").replace("steps: i32 = 500", "steps: i32 = 20");
        let pipeline = Pipeline::parse(&source).unwrap();
        let sizes = pipeline.sizes().iter().zip(SIZE.into_iter().cycle());
        let binding =
            pipeline.bind(&sizes.fold(Call::new(), |call, (size, value)| call.size(&size.name, value))).unwrap();
        let (arguments, is_resident) = (binding.arguments().clone(), binding.residency().to_vec());
        let subject =
            Subject { source: source.as_str().into(), arguments, is_resident, limits: Limits::WEBGPU, probe: None };
        let question = MakePlan {
            subject,
            kind: PlanKind::StandIn,
            delivery: Delivery::Saved,
            is_for_cpu: false,
            cpu_workers: 1,
            earlier_uniforms: None,
            earlier_sizes: vec![],
        };
        let (plan, uniforms) = question.stand_in().unwrap();

        let (arguments, structure) = (binding.arguments(), constants(&source).unwrap().structure);
        let mut edited = source.clone();
        for literal in float_literals(&source).into_iter().rev() {
            let trial = format!("{}3{}", &edited[..literal.end], &edited[literal.end..]);
            let is_served =
                |new: Constants| new.structure == structure && uniforms.hold_for(&new.floats, &arguments.params);
            literals += 1;
            if constants(&trial).is_some_and(is_served) {
                (edited, followed) = (trial, followed + 1);
            } else {
                println!("{}: {} is fixed", example.path, &source[literal]);
            }
        }
        let inputs = bench::random_inputs(&binding).unwrap();
        let inputs = Vec::from_iter(&inputs);
        let params = [arguments.params.clone(), uniforms.values(&constants(&edited).unwrap().floats)].concat();
        let actual = tintype_cpu::interpret::run(&plan, &params, &inputs).unwrap().outcome.outputs;
        let expected =
            tintype_cpu::reference::run(Pipeline::parse(&edited).unwrap().ir(), arguments, &inputs).unwrap().outputs;
        assert!(
            actual.iter().zip(&expected).all(|(actual, expected)| close_enough(actual, expected)),
            "{}",
            example.path
        );
    }
    assert!(followed * 10 > literals * 9, "only {followed} of {literals} floats are uniforms");
}
