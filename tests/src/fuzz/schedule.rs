//! Random schedules. Funcs are placed consumers first, each inside the loops that all of its uses share.

use tintype_ir::bounds::Regions;
use tintype_ir::interval::Interval;
use tintype_ir::literal::string_literal;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, LoopKind, Pipeline, ReductionId, ReductionKind, Stage};

use super::nest::{Level, Loop, Nest};
use super::random::Random;

/// A loop of a stage.
#[derive(Clone, PartialEq)]
struct Site {
    func: String,
    stage: usize,
    at: Loop,
}

#[derive(Clone)]
struct Use {
    reader: String,
    /// The loops around it, outermost first.
    path: Vec<Site>,
}

/// A Func of the pipeline, or one that a directive returns.
struct Unit {
    name: String,
    vars: Vec<String>,
    stages: Vec<UnitStage>,
    uses: Vec<Use>,
    is_output: bool,
    /// Whether its region is bounded.
    can_be_root: bool,
}

#[derive(Default)]
struct UnitStage {
    loops: Vec<Loop>,
    /// Whether `rfactor` takes it, and `atomic` too.
    accumulates: bool,
    /// If `wavefront` takes it: the name of a loop of the front.
    front: Option<String>,
    /// Whether `gather` may take it, and the variables of the dimensions that aren't free in it.
    selects: bool,
    bins: Vec<String>,
    /// Whether `gpu_reduce` takes it.
    reduces: bool,
    callees: Vec<FuncId>,
    /// The reductions in it that are scheduled as Funcs, each with its number.
    reductions: Vec<(usize, ReductionId)>,
}

pub fn generate(random: &mut Random, pipeline: &Pipeline, regions: &Regions, auto: bool) -> Vec<String> {
    let mut quoted = pipeline.clone();
    pipeline.nameless.iter().for_each(|&func| quoted.funcs[func].name = string_literal(&pipeline.funcs[func].name));
    let (pipeline, uses) = (&quoted, vec![Vec::new(); pipeline.funcs.len()]);
    let mut scheduler = Scheduler { random, pipeline, regions, auto, uses, directives: Vec::new() };
    let order = pipeline.realization_order();
    for (position, &func) in order.iter().enumerate().rev() {
        if position > 0 && scheduler.random.percent(25) {
            scheduler.pair(func, order[position - 1]);
        }
        scheduler.func(func);
    }
    scheduler.directives
}

struct Scheduler<'a> {
    random: &'a mut Random,
    pipeline: &'a Pipeline,
    regions: &'a Regions,
    /// Whether to leave much of it to the compiler.
    auto: bool,
    /// By Func.
    uses: Vec<Vec<Use>>,
    directives: Vec<String>,
}

impl Scheduler<'_> {
    fn func(&mut self, id: FuncId) {
        let (func, Some(regions)) = (&self.pipeline.funcs[id], self.regions.get(id)) else { return };
        let vars: Vec<String> = func.vars.iter().map(|&var| self.pipeline.vars[var].name.clone()).collect();
        let can_be_root = regions.stored.iter().all(|interval| interval.is_bounded());
        if !self.uses[id.index()].is_empty() && self.random.percent(if func.is_computed() { 8 } else { 15 }) {
            self.wrap(id, &vars, can_be_root);
        }
        if !func.is_computed() {
            return;
        }
        if can_be_root && has_only_scans(self.pipeline, id) && self.random.percent(60) {
            return self.scan_together(id, &vars, &regions.stored);
        }
        if can_be_root && !vars.is_empty() && self.random.percent(6) {
            let dimension = self.random.below(vars.len());
            let (var, stored) = (&vars[dimension], regions.stored[dimension]);
            self.directives.push(format!("{}.bound({var}, {}, {})", func.name, stored.lo, stored.extent()));
        }
        if func.stages.get(1).is_some_and(|first| earlier_reads(self.pipeline, id, first).len() == 3) {
            self.directives.push(format!("{}.update(0).separate_scans()", func.name));
            return self.keep_callees_outside(id);
        }
        if func.stages.len() > 2 && self.random.percent(10) {
            return self.split_off(id, can_be_root);
        }
        let stages = (0..func.stages.len()).map(|stage| self.stage(id, stage, &vars)).collect();
        let is_output = self.pipeline.outputs.iter().any(|output| output.func == id);
        let uses = std::mem::take(&mut self.uses[id.index()]);
        self.unit(Unit { name: func.name.clone(), vars, stages, uses, is_output, can_be_root });
    }

    fn stage(&mut self, id: FuncId, index: usize, vars: &[String]) -> UnitStage {
        let Pipeline { exprs, funcs, .. } = self.pipeline;
        let (func, stage) = (&funcs[id], &funcs[id].stages[index]);
        let free = vars.iter().enumerate().filter(|&(dimension, _)| self.pipeline.is_free(id, index, dimension));
        let loops = stage.loops.iter().map(|each| Loop::new(&self.pipeline.vars[each.var].name, true));
        let outermost = |expr: ExprId| match exprs[expr].kind {
            ExprKind::Reduce { reduction, .. } if exprs[expr].free_vars.iter().all(|var| func.vars.contains(var)) => {
                Some((func.reductions.iter().position(|&each| each == reduction)?, reduction))
            }
            _ => None,
        };
        let reductions = exprs.reachable(stage.roots()).into_iter().filter_map(outermost).next_back();
        let reductions: Vec<_> = reductions.filter(|_| index == 0 && self.random.percent(50)).into_iter().collect();
        let accumulates = !stage.loops.is_empty() && accumulates(self.pipeline, id, stage);
        UnitStage {
            loops: loops.chain(free.map(|(_, var)| Loop::new(var, false))).collect(),
            accumulates,
            reduces: accumulates && (0..vars.len()).all(|dimension| self.pipeline.is_free(id, index, dimension)),
            front: front_loop(self.pipeline, id, stage),
            selects: !stage.loops.is_empty() && selects(self.pipeline, id, stage),
            bins: (0..vars.len())
                .filter(|&it| !self.pipeline.is_free(id, index, it))
                .map(|it| vars[it].clone())
                .collect(),
            callees: self.callees(stage.roots(), &reductions).into_iter().filter(|&callee| callee != id).collect(),
            reductions,
        }
    }

    /// The Funcs that `roots` call, other than in the reductions that are `excluded`.
    fn callees(&self, roots: impl IntoIterator<Item = ExprId>, excluded: &[(usize, ReductionId)]) -> Vec<FuncId> {
        let mut pending: Vec<ExprId> = roots.into_iter().collect();
        let mut callees = Vec::new();
        while let Some(expr) = pending.pop() {
            match self.pipeline.exprs[expr].kind {
                ExprKind::Reduce { reduction, .. } if excluded.iter().any(|&(_, each)| each == reduction) => continue,
                ExprKind::Call { func, .. } if !callees.contains(&func) => callees.push(func),
                _ => {}
            }
            pending.extend(self.pipeline.exprs.operands(expr));
        }
        callees
    }

    /// Applies `gpu_scan` inside the Func's `in()`.
    fn scan_together(&mut self, id: FuncId, vars: &[String], stored: &[Interval]) {
        let func = &self.pipeline.funcs[id];
        let host = self.returned("host", format!("{}.in()", func.name));
        self.directives.push(format!("{host}.compute_root()"));
        for (var, range) in vars.iter().zip(stored) {
            self.directives.push(format!("{host}.bound({var}, {}, {})", range.lo, range.extent()));
        }
        let (random, directives, loops) = (&mut *self.random, &mut self.directives, pure_stage(vars).loops);
        let threads = Nest { random, directives, stage: host.clone(), loops, is_atomic: false }.share_out_scans();
        self.directives.push(format!("{}.compute_at({host}, {threads}).gpu_scan()", func.name));
        self.keep_callees_outside(id);
    }

    /// Applies `split_off`, and leaves both parts with their default loops.
    fn split_off(&mut self, id: FuncId, can_be_root: bool) {
        let func = &self.pipeline.funcs[id];
        let update = self.random.below(func.stages.len() - 1);
        let placement = if can_be_root && self.random.percent(50) { ".compute_root()" } else { "" };
        self.directives.push(format!("{}.update({update}).split_off(){placement}", func.name));
        self.keep_callees_outside(id);
    }

    /// Leaves what a Func calls at the root or inlined.
    fn keep_callees_outside(&mut self, id: FuncId) {
        let func = &self.pipeline.funcs[id];
        for callee in self.callees(func.stages.iter().flat_map(Stage::roots), &[]) {
            self.uses[callee.index()].push(Use { reader: func.name.clone(), path: Vec::new() });
        }
    }

    /// Names the Func that `chain` returns.
    fn returned(&mut self, stem: &str, chain: String) -> String {
        let name = format!("{stem}{}", self.directives.len());
        self.directives.push(format!("{name} = {chain}"));
        name
    }

    /// `earlier` is just before `id` in the realization order, so all that the pair redirects have been placed.
    fn pair(&mut self, id: FuncId, earlier: FuncId) {
        let [own, other] = [id, earlier].map(|func| (&self.pipeline.funcs[func], self.regions.get(func)));
        let Some((regions, others)) = own.1.zip(other.1).filter(|_| own.0.is_computed() && other.0.is_computed())
        else {
            return;
        };
        if regions.needed != others.needed || self.uses[id.index()].is_empty() {
            return;
        }
        let uses = [id, earlier].into_iter().flat_map(|func| std::mem::take(&mut self.uses[func.index()])).collect();
        let vars: Vec<String> = own.0.vars.iter().map(|&var| self.pipeline.vars[var].name.clone()).collect();
        let name = self.returned("pair", format!("{}.pair_with({})", own.0.name, other.0.name));
        let stages = vec![UnitStage { callees: vec![id, earlier], ..pure_stage(&vars) }];
        let can_be_root = regions.needed.iter().all(|interval| interval.is_bounded());
        self.unit(Unit { name, vars, stages, uses, is_output: false, can_be_root });
    }

    fn wrap(&mut self, id: FuncId, vars: &[String], can_be_root: bool) {
        let all = std::mem::take(&mut self.uses[id.index()]);
        let reader = if self.random.percent(60) { self.random.pick(&all).reader } else { String::new() };
        let (uses, others) = all.into_iter().partition(|each| reader.is_empty() || each.reader == reader);
        self.uses[id.index()] = others;
        let name = self.returned("staged", format!("{}.in({reader})", self.pipeline.funcs[id].name));
        let stages = vec![UnitStage { callees: vec![id], ..pure_stage(vars) }];
        self.unit(Unit { name, vars: vars.to_vec(), stages, uses, is_output: false, can_be_root });
    }

    fn unit(&mut self, mut unit: Unit) {
        let placement = self.place(&unit);
        if placement.is_some() && !unit.is_output && unit.vars.len() > 1 && self.random.percent(15) {
            let mut order = unit.vars.clone();
            self.random.shuffle(&mut order);
            self.directives.push(format!("{}.reorder_storage({})", unit.name, order.join(", ")));
        }
        // The compiler may compute it at the root if its updates cover a whole dimension.
        let is_pointwise =
            |stage: &UnitStage| stage.loops.iter().filter(|each| !each.is_for).count() == unit.vars.len();
        let may_go_to_root = unit.stages.len() > 1 && (unit.vars.is_empty() || !unit.stages.iter().all(is_pointwise));
        for (index, mut stage) in std::mem::take(&mut unit.stages).into_iter().enumerate() {
            let Some(path) = &placement else {
                let path = |each: &Use| if may_go_to_root { Vec::new() } else { each.path.clone() };
                let uses = unit.uses.iter().map(|each| Use { reader: unit.name.clone(), path: path(each) });
                self.record_uses(&unit, stage, uses.collect());
                continue;
            };
            self.rewrite_scatter(&unit, index, &mut stage);
            let partial = self.factor(&unit, index, &mut stage);
            let loops = self.loops(&unit, index, &stage, level(path));
            let own = loops.into_iter().rev().map(|at| Site { func: unit.name.clone(), stage: index, at });
            let uses = vec![Use { reader: unit.name.clone(), path: path.iter().cloned().chain(own).collect() }];
            if let Some(partial) = partial {
                self.unit(Unit { uses: uses.clone(), ..partial });
            }
            self.record_uses(&unit, stage, uses);
        }
    }

    fn record_uses(&mut self, unit: &Unit, stage: UnitStage, uses: Vec<Use>) {
        stage.callees.iter().for_each(|callee| self.uses[callee.index()].extend(uses.clone()));
        for (number, reduction) in stage.reductions {
            let reduction = &self.pipeline.exprs.reductions[reduction];
            if reduction.kind.is_selection() {
                continue;
            }
            let name = self.returned("reduced", format!("{}.reduction({number})", unit.name));
            let loops = reduction.loops.iter().map(|each| Loop::new(&self.pipeline.vars[each.var].name, true));
            let update = UnitStage {
                loops: loops.chain(pure_stage(&unit.vars).loops).collect(),
                accumulates: !matches!(reduction.kind, ReductionKind::ArgMin | ReductionKind::ArgMax),
                reduces: true,
                callees: self.callees(reduction.values.iter().chain(&reduction.filter).copied(), &[]),
                ..UnitStage::default()
            };
            let (vars, stages) = (unit.vars.clone(), vec![pure_stage(&unit.vars), update]);
            self.unit(Unit { name, vars, stages, uses: uses.clone(), is_output: false, can_be_root: unit.can_be_root });
        }
    }

    /// Gives the loops that it is computed in, or `None` if it is left inline or to the compiler.
    fn place(&mut self, unit: &Unit) -> Option<Vec<Site>> {
        let name = &unit.name;
        if self.auto && self.random.percent(60) {
            return None;
        }
        if unit.is_output {
            return Some(Vec::new());
        }
        let mut shared = unit.uses.first()?.path.clone();
        for each in &unit.uses {
            shared.truncate(shared.iter().zip(&each.path).take_while(|(a, b)| a == b).count());
        }
        let blocks_end = |each: &Use| each.path.iter().rposition(|site| site.at.kind == LoopKind::GpuBlocks);
        let outermost = unit.uses.iter().filter_map(blocks_end).max().unwrap_or(0);
        match self.random.below(10) {
            0..=5 if outermost < shared.len() => {
                let any = outermost + self.random.below(shared.len() - outermost);
                shared.truncate(1 + if self.random.percent(30) { outermost } else { any });
                self.compute_at(name, &shared, outermost);
                Some(shared)
            }
            0..=2 | 6 | 7 if unit.can_be_root => {
                let storage = if self.random.percent(15) { ".store_root()" } else { "" };
                self.directives.push(format!("{name}.compute_root(){storage}"));
                Some(Vec::new())
            }
            8 if unit.stages.len() == 1 => {
                self.directives.push(format!("{name}.compute_inline()"));
                None
            }
            _ => None,
        }
    }

    fn compute_at(&mut self, name: &str, path: &[Site], outermost: usize) {
        let site = |index: usize| format!("{}, {}", path[index].func, path[index].at.name);
        let computed = path.len() - 1;
        self.directives.push(format!("{name}.compute_at({})", site(computed)));
        if path[computed].at.kind == LoopKind::Serial && self.random.percent(50) {
            self.directives.push(format!("{name}.gpu_prefetch()"));
        }
        let parallel = path.iter().rposition(|site| matches!(site.at.kind, LoopKind::GpuBlocks | LoopKind::GpuThreads));
        // Now and then it is stored outside a parallel loop, which the compiler must refuse.
        let furthest = if self.random.percent(3) { outermost } else { parallel.unwrap_or(computed) };
        if furthest < computed && self.random.percent(60) {
            let stored = furthest + self.random.below(computed - furthest);
            self.directives.push(format!("{name}.store_at({})", site(stored)));
        }
    }

    fn nest(&mut self, unit: &Unit, index: usize, stage: &UnitStage) -> Nest<'_> {
        let name = if index == 0 { unit.name.clone() } else { format!("{}.update({})", unit.name, index - 1) };
        let (random, directives) = (&mut *self.random, &mut self.directives);
        Nest { random, directives, stage: name, loops: stage.loops.clone(), is_atomic: false }
    }

    fn loops(&mut self, unit: &Unit, index: usize, stage: &UnitStage, level: Level) -> Vec<Loop> {
        let mut nest = self.nest(unit, index, stage);
        if stage.reduces && level != Level::Thread && nest.random.percent(35) {
            nest.reduce(level);
            return nest.loops;
        }
        if let Some(front) = stage.front.as_ref().filter(|_| nest.random.percent(70)) {
            nest.wavefront(front, level);
            return Vec::new();
        }
        if stage.accumulates && level != Level::Thread && nest.random.percent(55) {
            let count = nest.random.pick(&[1, 1, 2, 3, 8, 32]);
            let directive = match nest.random.below(5) {
                0 | 1 if level == Level::Root => format!("gpu_privatize({count})"),
                2 if level == Level::Root => format!("gpu_cache_bins({count})"),
                _ => "atomic()".into(),
            };
            nest.write(&directive);
            nest.is_atomic = true;
        }
        nest.schedule(level);
        nest.loops
    }

    /// Sometimes applies `split_bins` or `gather`. The searches that the latter makes are left unscheduled.
    fn rewrite_scatter(&mut self, unit: &Unit, index: usize, stage: &mut UnitStage) {
        if stage.accumulates && !stage.bins.is_empty() && self.random.percent(25) {
            let (var, size) = (self.random.pick(&stage.bins), self.random.pick(&[1, 2, 3, 4, 100]));
            self.nest(unit, index, stage).write(&format!("split_bins({var}, slice, {size})"));
            stage.loops.insert(stage.loops.iter().filter(|each| each.is_for).count(), Loop::new("slice", true));
        } else if stage.selects && self.random.percent(60) {
            self.nest(unit, index, stage).write("gather()");
            stage.loops.retain(|each| !each.is_for);
            for callee in &stage.callees {
                self.uses[callee.index()].push(Use { reader: unit.name.clone(), path: Vec::new() });
            }
        }
    }

    /// Sometimes applies `rfactor`, which leaves `stage` as the merge of the partial Func that is returned.
    fn factor(&mut self, unit: &Unit, index: usize, stage: &mut UnitStage) -> Option<Unit> {
        let fors =
            |loops: &[Loop]| loops.iter().filter(|each| each.is_for).map(|each| each.name.clone()).collect::<Vec<_>>();
        if !stage.accumulates || fors(&stage.loops).is_empty() || !self.random.percent(35) {
            return None;
        }
        let mut nest = self.nest(unit, index, stage);
        let mut kept = nest.random.pick(&fors(&stage.loops));
        if nest.random.percent(60) {
            let factor = nest.random.pick(&[2, 3, 4, 16]);
            let halves = nest.split(&kept, factor);
            kept = nest.random.pick(&halves);
        }
        let Nest { stage: target, loops, .. } = nest;
        let var = format!("u{}", self.directives.len());
        let name = self.returned("partial", format!("{target}.rfactor({kept}, {var})"));
        let vars: Vec<String> = unit.vars.iter().chain([&var]).cloned().collect();
        let update = UnitStage {
            loops: loops.iter().filter(|each| each.name != kept).cloned().chain([Loop::new(var, false)]).collect(),
            callees: std::mem::take(&mut stage.callees),
            reductions: Vec::new(),
            front: None,
            bins: Vec::new(),
            ..*stage
        };
        stage.loops = loops.into_iter().filter(|each| each.name == kept || !each.is_for).collect();
        let stages = vec![pure_stage(&vars), update];
        Some(Unit { name, vars, stages, uses: Vec::new(), is_output: false, can_be_root: unit.can_be_root })
    }
}

fn pure_stage(vars: &[String]) -> UnitStage {
    UnitStage { loops: vars.iter().map(|var| Loop::new(var, false)).collect(), ..UnitStage::default() }
}

fn level(path: &[Site]) -> Level {
    let has = |kind| path.iter().any(|site| site.at.kind == kind);
    match (path.is_empty(), has(LoopKind::GpuBlocks) && !has(LoopKind::GpuThreads)) {
        (true, _) => Level::Root,
        (_, true) => Level::Workgroup,
        _ => Level::Thread,
    }
}

/// Whether it assigns, or keeps the best of a key: only its condition, or that of a `select`, may read the Func.
fn selects(pipeline: &Pipeline, id: FuncId, stage: &Stage) -> bool {
    let exprs = &pipeline.exprs;
    let is_own = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Call { func, .. } if func == id);
    let is_new = |expr: ExprId| !exprs.reachable([expr]).into_iter().any(is_own);
    stage.values.iter().all(|&value| match exprs[value].kind {
        ExprKind::Select { then, otherwise, .. } if is_own(otherwise) => is_new(then),
        _ => is_new(value),
    })
}

/// Whether each part is `f(place) op term`, with an operation that `atomic` and `rfactor` take.
fn accumulates(pipeline: &Pipeline, id: FuncId, stage: &Stage) -> bool {
    let exprs = &pipeline.exprs;
    let classes = |args: &[ExprId]| args.iter().map(|&arg| exprs[arg].class).collect::<Vec<_>>();
    stage.values.iter().all(|&value| match exprs[value].kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Mul | BinaryOp::Min | BinaryOp::Max, old, _) => {
            matches!(&exprs[old].kind, ExprKind::Call { func, args, .. } if *func == id && classes(args) == classes(&stage.args))
        }
        _ => false,
    })
}

/// The places at which a stage reads its own Func, other than the one that it writes. Each is given by the dimensions in
/// which it differs.
fn earlier_reads(pipeline: &Pipeline, id: FuncId, stage: &Stage) -> Vec<Vec<usize>> {
    let exprs = &pipeline.exprs;
    let place = |expr: ExprId| match &exprs[expr].kind {
        ExprKind::Call { func, args, .. } if *func == id => {
            Some((0..args.len()).filter(|&it| exprs[args[it]].class != exprs[stage.args[it]].class).collect::<Vec<_>>())
        }
        _ => None,
    };
    exprs.reachable(stage.roots()).into_iter().filter_map(place).filter(|differs| !differs.is_empty()).collect()
}

/// Whether each `for` name of a stage is one of its indices.
fn sweeps(pipeline: &Pipeline, stage: &Stage) -> bool {
    stage.loops.iter().all(|each| stage.args.iter().any(|&arg| pipeline.exprs[arg].kind == ExprKind::Var(each.var)))
}

/// Whether `gpu_scan` is likely to take the Func.
fn has_only_scans(pipeline: &Pipeline, id: FuncId) -> bool {
    let (stages, reads) = (&pipeline.funcs[id].stages, |stage| earlier_reads(pipeline, id, stage));
    stages.iter().all(|stage| sweeps(pipeline, stage) && reads(stage).iter().all(|differs| differs.len() == 1))
        && stages.iter().any(|stage| !reads(stage).is_empty())
}

/// What `wavefront` is likely to call the innermost loop of a stage's front, if it takes the stage.
fn front_loop(pipeline: &Pipeline, id: FuncId, stage: &Stage) -> Option<String> {
    let ([inner, _], reads) = (&stage.loops[..], earlier_reads(pipeline, id, stage)) else { return None };
    let is_by_rows = reads.iter().all(|differs| differs.len() == 2);
    (sweeps(pipeline, stage) && reads.iter().any(|differs| differs.len() == 2))
        .then(|| if is_by_rows { pipeline.vars[inner.var].name.clone() } else { "front".into() })
}
