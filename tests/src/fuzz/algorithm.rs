//! Random pipelines, without a schedule.

use tintype_ir::Type;

use super::case::{Case, Node};
use super::expression::{Callee, Expressions, Loop, for_list, max_steps};
use super::random::Random;

const VARS: [&str; 4] = ["x", "y", "z", "w"];
const SIZES: [&str; 4] = ["W", "H", "3", "2"];
const AWKWARD_SIZES: [i64; 14] = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33, 64, 67];

/// Funcs whose names start with this stand for inputs that will hold just the region that is read.
pub const TIGHT_PREFIX: &str = "tight";

pub fn generate(random: &mut Random) -> Case {
    let run = ["W", "H"].map(|size| (size.to_string(), random.pick(&AWKWARD_SIZES))).to_vec();
    let exprs = Expressions { random, callees: vec![], params: vec![], free: vec![], loops: vec![], loop_count: 0 };
    let mut writer = PipelineGenerator { exprs, case: Case { run, ..Case::default() } };
    writer.declarations();
    let first_func = writer.exprs.callees.len();
    for index in 0..1 + writer.random().below(5) {
        writer.func(format!("f{index}"));
    }
    writer.size_dependent_passes();
    writer.outputs(first_func);
    writer.case
}

struct PipelineGenerator<'a> {
    exprs: Expressions<'a>,
    case: Case,
}

impl PipelineGenerator<'_> {
    fn random(&mut self) -> &mut Random {
        self.exprs.random
    }

    fn line(&mut self, text: String) {
        self.case.statements.push(Node::fixed(text, []));
    }

    fn define(&mut self, name: String, types: Vec<Type>, rank: usize) {
        self.exprs.callees.push(Callee { name, types, extents: vec![None; rank] });
    }

    fn rank(&mut self) -> usize {
        self.random().pick(&[0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4])
    }

    fn declarations(&mut self) {
        for index in 0..self.random().below(3) {
            self.param(format!("p{index}"));
        }
        if self.random().percent(25) {
            let (ty, length) = (self.exprs.any_type(), 1 + self.random().below(7));
            let values: Vec<String> = (0..length).map(|_| self.exprs.literal(ty)).collect();
            self.line(format!("table t: {ty} = [{}]", values.join(", ")));
            self.exprs.callees.push(Callee {
                name: "t".into(),
                types: vec![ty],
                extents: vec![Some(length.to_string())],
            });
        }
        let (first_input, is_crowded) = (self.exprs.callees.len(), self.random().percent(4));
        let ty = self.exprs.any_type();
        self.input(0, ty, 2);
        for index in 1..if is_crowded { 11 } else { 1 + self.random().below(3) } {
            let (ty, rank) = (self.exprs.any_type(), self.rank().max(1));
            self.input(index, ty, rank);
        }
        if is_crowded {
            self.sum_of_all(first_input);
        }
    }

    fn param(&mut self, name: String) {
        let ty = self.exprs.any_type();
        let default = self.exprs.literal(ty);
        self.line(format!("param {name}: {ty} = {default}"));
        if ty.is_integer() && !ty.is_64_bit() && self.random().percent(50) {
            let value = self.exprs.literal(ty).parse().expect("an integer's literal is a number");
            self.case.run.push((name.clone(), value));
        }
        self.exprs.params.push((name, ty));
    }

    fn input(&mut self, index: usize, ty: Type, rank: usize) {
        // The first input binds the sizes.
        if index > 0 && self.random().percent(50) {
            let name = format!("{TIGHT_PREFIX}{index}");
            // Every analysis must take it to have any value, as it will the input that replaces it.
            self.line(format!("input any{index}: {ty}[1]; {name}({}) = any{index}(0)", VARS[..rank].join(", ")));
            return self.define(name, vec![ty], rank);
        }
        let mut extents = SIZES[..rank].to_vec();
        if self.random().percent(15) {
            self.random().shuffle(&mut extents);
        }
        let name = format!("in{index}");
        self.line(format!("input {name}: {ty}[{}]", extents.join(", ")));
        if self.random().percent(25) {
            let extents = extents.iter().map(|extent| Some(extent.to_string())).collect();
            return self.exprs.callees.push(Callee { name, types: vec![ty], extents });
        }
        let boundary = self.boundary(&name, ty, "");
        self.line(format!("edge{index} = {boundary}"));
        self.define(format!("edge{index}"), vec![ty], rank);
    }

    fn boundary(&mut self, name: &str, ty: Type, ranges: &str) -> String {
        match self.random().pick(&[
            "edge",
            "edge",
            "edge",
            "constant",
            "repeat_image",
            "mirror_image",
            "mirror_interior",
        ]) {
            "edge" => format!("repeat_edge({name}{ranges})"),
            "constant" => format!("constant_exterior({name}, {}{ranges})", self.exprs.literal(ty)),
            other => format!("{other}({name}{ranges})"),
        }
    }

    /// A Func that reads more buffers than a kernel may bind.
    fn sum_of_all(&mut self, first: usize) {
        self.enter(&[true, true], &[]);
        let mut terms = Vec::new();
        for callee in first..self.exprs.callees.len() {
            terms.extend(self.exprs.call(callee, Type::F32).map(|call| self.exprs.convert(call, Type::F32)));
        }
        let total = terms.into_iter().reduce(|a, b| Node::typed(Type::F32, "($ + $)", [a, b]));
        self.case.statements.push(Node::fixed("all(x, y) = $ / 4", Vec::from_iter(total)));
        self.define("all".into(), vec![Type::F32], 2);
    }

    /// Brings the variables of the dimensions that are `free`, and of `loops`, into scope.
    fn enter(&mut self, free: &[bool], loops: &[Loop]) {
        self.exprs.free = free.iter().zip(VARS).map(|(free, var)| free.then(|| var.into())).collect();
        self.exprs.loops = loops.iter().map(|each| each.name.clone()).collect();
    }

    fn func(&mut self, name: String) {
        let previous = self.exprs.callees.len() - 1;
        let Callee { types: previous_types, extents, .. } = self.exprs.callees[previous].clone();
        let rank = if self.random().percent(70) { extents.len().max(1) } else { self.rank() };
        let mut types = vec![if previous_types.contains(&Type::F32) { Type::F32 } else { self.exprs.any_type() }];
        if self.random().percent(15) {
            types.extend((0..1 + self.random().below(2)).map(|_| self.exprs.any_type()));
        }
        match self.random().percent(6) {
            true => self.iteration(name, types, rank),
            false => self.stages(name, types, rank),
        }
    }

    /// A few rounds of a step that reads its state through a boundary condition, and may read the round.
    fn iteration(&mut self, name: String, types: Vec<Type>, rank: usize) {
        self.stages(format!("{name}_first"), types.clone(), rank);
        let (outer, edge) =
            (self.exprs.callees.len(), |of: &str| if rank > 0 { format!("repeat_edge({of})") } else { of.into() });
        self.line(format!(
            "def {name}_step(state, number) {{\n{name}_round() = number\n{name}_old = {}",
            edge("state")
        ));
        self.define(format!("{name}_round"), vec![Type::I32], 0);
        self.define(format!("{name}_old"), types.clone(), rank);
        self.stages(format!("{name}_next"), types.clone(), rank);
        self.exprs.callees.truncate(outer);
        self.line(format!("return {name}_next\n}}"));
        let mut call = "iterate(".to_owned();
        if types[0].is_integer() && self.random().percent(40) {
            let read = format!("({}){}", vec!["0"; rank].join(", "), if types.len() > 1 { "[0]" } else { "" });
            self.line(format!("def {name}_done(old, new) = new{read} <= old{read}"));
            call = format!("iterate_until({name}_done, ");
        }
        let (rounds, start) = (self.random().pick(&[0, 1, 2, 3, 5, 9]), self.random().pick(&[0, 0, 0, -2]));
        let ranges: String = SIZES[..rank].iter().map(|size| format!(", {start}..{size}")).collect();
        self.line(format!("{name} = {}", edge(&format!("{call}{name}_step, {name}_first, {rounds}{ranges})"))));
        self.define(name, types, rank);
    }

    fn stages(&mut self, name: String, types: Vec<Type>, rank: usize) {
        let previous = self.exprs.callees.len() - 1;
        let update_count = self.random().pick(&[0, 0, 0, 0, 0, 1, 1, 1, 2, 3]);

        self.enter(&vec![true; rank], &[]);
        let depth = self.random().below(3);
        let mut values: Vec<Node> = types.iter().map(|&ty| self.exprs.value(ty, depth)).collect();
        if let Some(call) = self.exprs.call(previous, types[0]) {
            let operands = [self.exprs.convert(call, types[0]), values[0].clone()];
            values[0] = Node::typed(types[0], self.exprs.combiner(types[0]), operands);
        }
        self.case.statements.push(Node::fixed(format!("{name}({}) = $", VARS[..rank].join(", ")), [tuple(values)]));
        let recurs = rank > 0 && self.random().percent(25);
        for _ in 0..update_count {
            if recurs { self.recurrence(&name, &types, rank) } else { self.update(&name, &types, rank) }
        }
        self.define(name.clone(), types.clone(), rank);

        if rank > 0 && types.len() == 1 && self.random().percent(8) {
            let ranges: String =
                SIZES[..1 + self.random().below(rank)].iter().map(|size| format!(", 0..{size}")).collect();
            let boundary = self.boundary(&name, types[0], &ranges);
            self.line(format!("{name}_edge = {boundary}"));
            self.define(format!("{name}_edge"), types, rank);
        }
    }

    /// At one width, shifts the last Func a number of times that the height decides.
    fn size_dependent_passes(&mut self) {
        let Callee { name, types, extents } = self.exprs.callees[self.exprs.callees.len() - 1].clone();
        if self.case.run[0].1 == 13 && !extents.is_empty() {
            let step = "shifted[j + 1](x, ...) = shifted[j](x + j, ...)";
            self.line(format!("shifted[0] = {name}; repeat j in 0..=H % 3 {{ {step} }}; last = shifted[H % 3 + 1]"));
            self.define("last".into(), types, extents.len());
        }
    }

    fn loops(&mut self, long_percent: usize) -> Vec<Loop> {
        let lengths: Vec<bool> = (0..1 + self.random().below(2)).map(|_| self.random().percent(long_percent)).collect();
        lengths.into_iter().map(|long| self.exprs.new_loop(long)).collect()
    }

    fn update(&mut self, name: &str, types: &[Type], rank: usize) {
        let Update { place, read, loops, accumulates } = self.update_form(rank);
        let (mut olds, mut terms, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (part, &ty) in types.iter().enumerate() {
            let template = if types.len() > 1 { format!("{name}($)[{part}]") } else { format!("{name}($)") };
            let depth = self.random().below(2);
            let (old, term) = (Node::typed(ty, template, [Node::list(read.clone())]), self.exprs.value(ty, depth));
            olds.push(old.clone());
            terms.push(term.clone());
            values.push(match accumulates {
                true if self.random().percent(12) => {
                    let step = Node::typed(ty, self.accumulator(ty, &loops), [old.clone(), term]);
                    Node::typed(ty, "select($, $, $)", [self.exprs.comparison(0), step, old])
                }
                true => Node::typed(ty, self.accumulator(ty, &loops), [old, term]),
                false if self.random().percent(20) => term,
                false => Node::typed(ty, self.exprs.combiner(ty), [old, term]),
            });
        }
        if !loops.is_empty() && place == read && self.random().percent(20) {
            values = self.selection(types[0], olds, terms);
        }
        let mut parts = vec![Node::list(place), tuple(values)];
        parts.extend(self.random().percent(25).then(|| self.exprs.comparison(0)));
        let condition = if parts.len() > 2 { " if $" } else { "" };
        self.case.statements.push(Node::fixed(format!("{name}($) = ${}{condition}", for_list(&loops)), parts));
    }

    /// An update that reads a step or two back along one dimension, or at neighbours along two.
    fn recurrence(&mut self, name: &str, types: &[Type], rank: usize) {
        let (count, first) = (1 + usize::from(rank > 1 && self.random().percent(30)), self.random().below(rank));
        let loops: Vec<Loop> = (0..count).map(|_| self.exprs.new_loop(true)).collect();
        let along = |dimension: usize| (0..count).find(|position| (first + position) % rank == dimension);
        self.enter(&(0..rank).map(|dimension| along(dimension).is_none()).collect::<Vec<_>>(), &loops);
        let place = |steps_back: [i64; 2]| {
            let index = |dimension: usize| match along(dimension).map(|it| (&loops[it], steps_back[it])) {
                None => VARS[dimension].to_owned(),
                Some((each, 0)) => each.name.clone(),
                Some((each, steps)) if each.range.starts_with("rev") == (steps > 0) => {
                    format!("{} + {}", each.name, steps.abs())
                }
                Some((each, steps)) => format!("{} - {}", each.name, steps.abs()),
            };
            (0..rank).map(index).collect::<Vec<_>>().join(", ")
        };
        if count == 2 && matches!(types, [ty] if ty.is_integer()) && self.random().percent(40) {
            let [own, left, above, corner] =
                [[0, 0], [1, 0], [0, 1], [1, 1]].map(|it| format!("{name}({})", place(it)));
            let table = format!("{own} = $ + {left} + {above} - {corner}{}", for_list(&loops));
            return self.case.statements.push(Node::fixed(table, [self.exprs.value(types[0], 1)]));
        }
        let neighbours: &[&[[i64; 2]]] = match count {
            1 => &[&[[1, 0]], &[[1, 0]], &[[1, 0], [0, 0]], &[[1, 0], [2, 0]]],
            _ => &[&[[1, 1], [-1, 1]], &[[1, 0], [1, 1]], &[[1, 0], [-1, 1]]],
        };
        let (neighbours, mut values) = (self.random().pick(neighbours), Vec::new());
        for &ty in types {
            let parts: Vec<usize> = (0..types.len()).filter(|&part| types[part] == ty).collect();
            let mut value = self.exprs.value(ty, 1);
            for &steps_back in neighbours {
                let part = if types.len() > 1 { format!("[{}]", self.random().pick(&parts)) } else { String::new() };
                let template = match self.random().below(5) {
                    0 if ty != Type::Bool => self.random().pick(&["min($, $)", "max($, $)"]),
                    _ => self.exprs.combiner(ty),
                };
                value = Node::typed(
                    ty,
                    template,
                    [Node::typed(ty, format!("{name}({}){part}", place(steps_back)), []), value],
                );
            }
            values.push(value);
        }
        let mut parts = vec![tuple(values)];
        parts.extend(self.random().percent(20).then(|| self.exprs.comparison(0)));
        let condition = if parts.len() > 1 { " if $" } else { "" };
        self.case
            .statements
            .push(Node::fixed(format!("{name}({}) = ${}{condition}", place([0, 0]), for_list(&loops)), parts));
    }

    /// The values of an update that assigns, or that keeps the parts whose first is the least or the greatest.
    fn selection(&mut self, key_type: Type, olds: Vec<Node>, news: Vec<Node>) -> Vec<Node> {
        if !key_type.is_integer() || self.random().percent(30) {
            return news;
        }
        let template = format!("($ {} $)", self.random().pick(&["<", "<=", ">", ">="]));
        let test = Node::typed(Type::Bool, template, [news[0].clone(), olds[0].clone()]);
        news.into_iter().zip(olds).map(|(new, old)| Node::fixed("select($, $, $)", [test.clone(), new, old])).collect()
    }

    /// Leaves the update's variables in scope.
    fn update_form(&mut self, rank: usize) -> Update {
        let text = |text: String| Node::fixed(text, []);
        let mut place: Vec<Node> = VARS[..rank].iter().map(|var| text(var.to_string())).collect();
        let mut read = place.clone();
        let form = self.random().below(if rank == 0 { 4 } else { 10 });
        let loops = match form {
            0 | 4 => Vec::new(),
            1..=3 => self.loops(if rank < 2 { 70 } else { 15 }),
            _ => self.loops(60),
        };
        let moved = self.random().below(rank.max(1));
        let fixed_percent = if form > 6 { 30 } else { 0 };
        let free: Vec<bool> =
            (0..rank).map(|each| form < 4 || (each != moved && !self.random().percent(fixed_percent))).collect();
        self.enter(&free, &loops);
        for dimension in (0..rank).filter(|&dimension| !free[dimension]) {
            (place[dimension], read[dimension]) = match form {
                // A fixed place, a scan, and a histogram.
                4 => [0, 1].map(|_| text(self.random().between(-1, 4).to_string())).into(),
                5 | 6 => {
                    let (step, behind) = (&loops[0].name, self.random().pick(&["- 1", "- 1", "- 2", "+ 1", "/ 2"]));
                    let stride = self.random().pick(&["", "", "", " * 2", " + 1"]);
                    (text(format!("{step}{stride}")), text(format!("{step} {behind}")))
                }
                _ => {
                    let bin = Node { ty: None, ..self.exprs.small_index() };
                    (bin.clone(), bin)
                }
            };
        }
        Update { place, read, loops, accumulates: matches!(form, 1 | 2 | 7 | 8) }
    }

    /// A template that `atomic` and `rfactor` take, unless `ty` is `bool`.
    fn accumulator(&mut self, ty: Type, loops: &[Loop]) -> String {
        match (ty, self.random().below(8)) {
            (Type::Bool, _) => "($ ^ $)".into(),
            (_, 0) => "min($, $)".into(),
            (Type::F16, _) | (_, 1) => "max($, $)".into(),
            (Type::F32, _) => format!("($ + $ / {})", max_steps(loops)),
            (_, 2) => "($ * ($ | 1))".into(),
            _ => "($ + $)".into(),
        }
    }

    fn outputs(&mut self, first_func: usize) {
        let last = self.exprs.callees.len() - 1;
        for index in first_func..=last {
            if index < last && !self.random().percent(12) {
                continue;
            }
            let Callee { mut name, types, extents } = self.exprs.callees[index].clone();
            let vars = VARS[..extents.len()].join(", ");
            let extents: Vec<&str> = (0..extents.len()).map(|dimension| self.output_extent(dimension)).collect();
            let mut value = format!("{name}({vars})");
            let part = self.random().below(types.len());
            let ty = types[part];
            if types.len() > 1 {
                value += &format!("[{part}]");
            }
            let reports = !extents.is_empty() && self.random().percent(10);
            if reports {
                self.report(&name, &value, &vars, &extents);
                value = format!("{name}_loud({vars})");
            }
            // Otherwise most signed totals would fail the run, and leave no values to compare.
            let wraps = ty.is_signed_integer() && self.random().percent(60);
            if wraps {
                value = format!("{ty}({value})");
            }
            if let (false, 1, Some(last)) = (reports || wraps, part, extents.last()) {
                let columns: Vec<String> = (0..types.len()).map(|part| format!("part{part}")).collect();
                let (extents, columns) = (extents.join(", "), columns.join(", "));
                self.line(format!("output {name}[{extents}] as ({columns}) rows ({last}) / 2"));
                continue;
            }
            if reports || wraps || types.len() > 1 {
                name += "_out";
                self.line(format!("{name}({vars}) = {value}"));
            }
            self.line(format!("output {name}[{}]", extents.join(", ")));
        }
    }

    fn output_extent(&mut self, dimension: usize) -> &'static str {
        match self.random().below(60) {
            0..=7 if dimension < 2 => self.random().pick(&["W + 3", "2 * H", "(W + 1) / 2", "H", "W", "5", "1"]),
            8 => "W - 1",
            _ => SIZES[dimension],
        }
    }

    /// Defines a Func that is needed at exactly the output's points, so that what it reports is specified.
    fn report(&mut self, name: &str, value: &str, vars: &str, extents: &[&str]) {
        let inside = VARS.iter().zip(extents).map(|(var, extent)| format!("{var} >= 0 && {var} < {extent}"));
        let report = match self.random().below(6) {
            0 => format!("require(x != 6, {value}, \"at\", x)"),
            1 | 2 => format!("require({}, {value}, \"outside at\", {vars})", inside.collect::<Vec<_>>().join(" && ")),
            3 => format!("select(x == 6, {value}, require(x != 6, {value}))"),
            _ => format!("select(print_when(x % 3 == 1, true, \"at\", {vars}), {value}, {value})"),
        };
        self.line(format!("{name}_loud({vars}) = {report}"));
    }
}

struct Update {
    place: Vec<Node>,
    /// Where it reads the Func itself.
    read: Vec<Node>,
    loops: Vec<Loop>,
    /// Whether its steps may run in any order.
    accumulates: bool,
}

fn tuple(mut values: Vec<Node>) -> Node {
    if values.len() == 1 { values.remove(0) } else { Node::fixed("($)", [Node::list(values)]) }
}
