//! From a seed to a whole case that is quick to run.

use tintype_ir::bounds::Regions;
use tintype_ir::evaluate;
use tintype_ir::interval::point_count;
use tintype_ir::normalize::normalize;
use tintype_ir::{Arguments, ExprId, ExprKind, ForLoop, Pipeline};

use super::algorithm::{self, TIGHT_PREFIX};
use super::case::{Case, Node, Schedule};
use super::instance::Instance;
use super::random::Random;
use super::{gradients, products, rows, schedule, transforms};

/// The most operations that a case may take with every Func inlined, and the most points in one region.
const MAX_OPERATIONS: f64 = 1.5e6;
const MAX_POINTS: u64 = 60_000;
/// One seed in so many gives a case for tensor cores.
const PRODUCT_PERIOD: u64 = 32;
/// The same for row kernels.
const ROWS_PERIOD: u64 = 12;
/// The same for transforms.
const TRANSFORM_PERIOD: u64 = 48;
/// The same for `f64`.
const DOUBLE_PERIOD: u64 = 10;
/// The same for gradients.
const GRADIENT_PERIOD: u64 = 48;

pub fn generate(seed: u64) -> Case {
    let random = &mut Random::new(seed);
    if seed % PRODUCT_PERIOD == PRODUCT_PERIOD - 1 {
        return products::generate(random);
    }
    if seed % ROWS_PERIOD == ROWS_PERIOD / 2 {
        return rows::generate(random);
    }
    if seed % TRANSFORM_PERIOD == 1 {
        return transforms::generate(random);
    }
    if seed % GRADIENT_PERIOD == 3 {
        return gradients::generate(random);
    }
    loop {
        let mut case = algorithm::generate(random);
        for _ in 0..3 {
            // A case that is refused is a fault, which running it will report.
            let Some((instance, regions)) = analyse(&case) else { return case };
            if is_quick(instance.pipeline.ir(), &instance.arguments, &regions) {
                fit_inputs(&mut case, instance.pipeline.ir(), &regions);
                // An update may then have another type than its Func.
                case.is_double =
                    seed % DOUBLE_PERIOD == 3 && analyse(&Case { is_double: true, ..case.clone() }).is_some();
                add_schedule(random, &mut case);
                return case;
            }
            let larger = usize::from(case.run[1].1 > case.run[0].1);
            case.run[larger].1 = (case.run[larger].1 / 3).max(1);
        }
    }
}

fn analyse(case: &Case) -> Option<(Instance, Regions)> {
    let instance = Instance::prepare(&case.to_string()).ok()?;
    let regions = normalize(instance.pipeline.ir(), &instance.arguments).ok()?.1;
    Some((instance, regions))
}

/// Backs each stand-in with an input that has nothing to spare, so that a stray read is a fault.
fn fit_inputs(case: &mut Case, pipeline: &Pipeline, regions: &Regions) {
    for (id, func) in pipeline.funcs.iter_enumerated().filter(|(_, func)| func.name.starts_with(TIGHT_PREFIX)) {
        let Some(region) = regions.get(id).map(|regions| &regions.needed) else { continue };
        let (name, ty) = (&func.name, func.types[0]);
        let vars: Vec<&str> = func.vars.iter().map(|&var| pipeline.vars[var].name.as_str()).collect();
        let extents: Vec<i64> = region.iter().map(|interval| interval.extent()).collect();
        let shifted: Vec<String> = vars.iter().zip(region).map(|(var, each)| format!("{var} + {}", -each.lo)).collect();
        let lines = [
            format!("input {name}_data: {ty}{extents:?}"),
            format!("{name}({}) = {name}_data({})", vars.join(", "), shifted.join(", ")),
        ];
        let line = case.statements.iter().position(|line| line.template.contains(&format!("{name}(")));
        let line = line.expect("a stand-in has a definition");
        case.statements.splice(line..=line, lines.map(|line| Node::fixed(line, [])));
    }
}

fn add_schedule(random: &mut Random, case: &mut Case) {
    if random.percent(50) && !case.is_double {
        case.flags.push("--limits webgpu");
    }
    match (random.below(20), analyse(case)) {
        (0..=3, _) | (_, None) => {}
        (4, _) => case.flags.push("--schedule naive"),
        // The Funcs of a step may have no names that a directive could use.
        (_, Some((instance, _))) if !instance.pipeline.ir().iterations.is_empty() => {}
        (form, Some((instance, regions))) => {
            let auto = form < 7;
            let directives = schedule::generate(random, instance.pipeline.ir(), &regions, auto);
            case.schedule = Some(Schedule { auto, directives });
        }
    }
}

fn is_quick(pipeline: &Pipeline, arguments: &Arguments, regions: &Regions) -> bool {
    let mut cost = Cost { pipeline, arguments, regions, per_point: vec![0.0; pipeline.funcs.len()] };
    let mut operations = 0.0;
    for id in pipeline.realization_order() {
        let Some(regions) = regions.get(id) else { continue };
        if point_count(&regions.stored) > MAX_POINTS {
            return false;
        }
        let (mut per_point, mut whole) = (0.0, 0.0);
        for (index, (stage, region)) in pipeline.funcs[id].stages.iter().zip(&regions.stages).enumerate() {
            let stage_cost = cost.steps(&stage.loops) * cost.of_all(stage.roots());
            let free = (0..region.len()).filter(|&dimension| pipeline.is_free(id, index, dimension));
            per_point += stage_cost;
            whole += stage_cost * free.map(|dimension| region[dimension].extent() as f64).product::<f64>();
        }
        cost.per_point[id.index()] = per_point;
        let is_output = pipeline.outputs.iter().any(|output| output.func == id);
        operations += if is_output { whole } else { whole / 4.0 };
    }
    operations <= MAX_OPERATIONS
}

struct Cost<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    regions: &'a Regions,
    /// By Func, the operations for one point if it is inlined.
    per_point: Vec<f64>,
}

impl Cost<'_> {
    fn steps(&self, loops: &[ForLoop]) -> f64 {
        loops.iter().map(|each| evaluate::loop_range(self.pipeline, self.arguments, each).1 as f64).product()
    }

    fn of_all(&self, exprs: impl IntoIterator<Item = ExprId>) -> f64 {
        exprs.into_iter().map(|expr| self.of(expr)).sum()
    }

    fn of(&self, expr: ExprId) -> f64 {
        let exprs = &self.pipeline.exprs;
        let operands = self.of_all(exprs.operands(expr));
        match exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Param(_) | ExprKind::Var(_) => 0.0,
            ExprKind::Call { func, .. } => 1.0 + operands + self.per_point[func.index()],
            ExprKind::Reduce { reduction, .. } => (1.0 + operands) * self.steps(&exprs.reductions[reduction].loops),
            ExprKind::Loop { id, .. } => {
                (1.0 + operands) * self.regions.loop_bounds(exprs.loops[id].counter.var).steps as f64
            }
            _ => 1.0 + operands,
        }
    }
}
