//! Random directives for the loops of one stage. A model of the loops keeps most of them legal.

use tintype_ir::LoopKind;

use super::random::Random;

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub name: String,
    pub kind: LoopKind,
    /// Whether it comes from the `for` list.
    pub is_for: bool,
}

impl Loop {
    pub fn new(name: impl Into<String>, is_for: bool) -> Self {
        Self { name: name.into(), kind: LoopKind::Serial, is_for }
    }
}

/// Where a stage is computed, which decides the GPU loops that it may have.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Root,
    Workgroup,
    Thread,
}

pub struct Nest<'a> {
    pub random: &'a mut Random,
    pub directives: &'a mut Vec<String>,
    /// `f`, or `f.update(n)`.
    pub stage: String,
    /// Innermost first.
    pub loops: Vec<Loop>,
    /// After `atomic()`, its `for` loops may be reordered and run in parallel.
    pub is_atomic: bool,
}

impl Nest<'_> {
    pub fn write(&mut self, directive: &str) {
        self.directives.push(format!("{}.{directive}", self.stage));
    }

    pub fn schedule(&mut self, level: Level) {
        for _ in 0..self.random.pick(&[0, 0, 1, 1, 2, 3]) {
            self.reshape(level);
        }
        match (level, self.random.below(20)) {
            (Level::Root, 0..=1) | (Level::Workgroup, 0..=3) | (Level::Thread, _) => {}
            (Level::Root, 2) => self.write("gpu_single_thread()"),
            (Level::Root, 3) if !self.stage.contains(".update(") => self.single_block(),
            (Level::Root, 3..=10) => self.gpu_tile(),
            (Level::Root, _) => self.blocks_and_threads(),
            (Level::Workgroup, _) => self.threads(),
        }
    }

    /// Has the threads share one `for` loop of a reduction, in place of [`schedule`](Self::schedule).
    pub fn reduce(&mut self, level: Level) {
        for _ in 0..self.random.pick(&[0, 0, 1, 2]) {
            self.reshape(level);
        }
        let fors: Vec<Loop> = self.serial_loops().into_iter().filter(|each| each.is_for).collect();
        if fors.is_empty() {
            return;
        }
        let (whole, factor) = (self.random.pick(&fors).name, self.random.pick(&[2, 3, 4, 8, 16, 24, 32]));
        let halves = self.split(&whole, factor);
        let lane = halves[usize::from(self.random.percent(80))].clone();
        self.write(&format!("gpu_reduce({lane})"));
        if let Some(row) = self.parallel_loops(1).pop().filter(|_| self.random.percent(60)) {
            let factor = self.random.pick(&[1, 2, 3, 4]);
            let [outer, inner] = self.split(&row, factor);
            if self.random.percent(30) {
                let others = self.names_except(std::slice::from_ref(&inner));
                self.reorder(&[vec![inner.clone()], others].concat());
            }
            self.mark("gpu_threads", &[inner], LoopKind::GpuThreads);
            if level == Level::Root {
                self.mark("gpu_blocks", &[outer], LoopKind::GpuBlocks);
            }
        }
        // Each thread runs all the `for` loops by itself, so what is computed in them is in the thread.
        self.loops.iter_mut().filter(|each| each.is_for).for_each(|each| each.kind = LoopKind::GpuThreads);
    }

    fn single_block(&mut self) {
        self.threads();
        let name = format!("block{}", self.directives.len());
        self.write(&format!("gpu_single_block({name})"));
        self.loops.push(Loop { kind: LoopKind::GpuBlocks, ..Loop::new(name, false) });
    }

    fn position(&self, name: &str) -> usize {
        self.loops.iter().position(|each| each.name == name).expect("the loop is in the nest")
    }

    /// Names that no other loop of any stage has.
    fn new_names(&self, whole: &str) -> [String; 2] {
        let stem = &whole[..1];
        ["o", "i"].map(|suffix| format!("{stem}{suffix}{}_{}", self.directives.len(), self.position(whole)))
    }

    fn factor(&mut self) -> usize {
        self.random.pick(&[1, 2, 2, 3, 3, 4, 4, 5, 8])
    }

    /// Factors whose product is a legal number of threads.
    fn thread_factors(&mut self, count: usize) -> Vec<usize> {
        let choices = [&[1, 3, 7, 16, 32, 64][..], &[1, 2, 3, 4, 5, 8, 8, 13], &[1, 2, 3, 4]][count - 1];
        (0..count).map(|_| self.random.pick(choices)).collect()
    }

    fn serial_loops(&self) -> Vec<Loop> {
        self.loops.iter().filter(|each| each.kind == LoopKind::Serial).cloned().collect()
    }

    /// Up to `max` loops that may run in parallel, usually in their own order.
    fn parallel_loops(&mut self, max: usize) -> Vec<String> {
        let loops = self.serial_loops().into_iter().filter(|each| self.is_atomic || !each.is_for);
        let mut names: Vec<String> = loops.map(|each| each.name).collect();
        if self.random.percent(20) {
            self.random.shuffle(&mut names);
        }
        names.truncate(self.random.pick(&[1, 2, 2, 2, 3]).min(max));
        names
    }

    fn model_split(&mut self, whole: &str, [outer, inner]: &[String; 2]) {
        let position = self.position(whole);
        let is_for = self.loops[position].is_for;
        self.loops.splice(position..=position, [Loop::new(inner, is_for), Loop::new(outer, is_for)]);
    }

    fn model_reorder(&mut self, names: &[String]) {
        let mut positions: Vec<usize> = names.iter().map(|name| self.position(name)).collect();
        let moved: Vec<Loop> = positions.iter().map(|&position| self.loops[position].clone()).collect();
        positions.sort_unstable();
        positions.into_iter().zip(moved).for_each(|(position, each)| self.loops[position] = each);
    }

    fn model_mark(&mut self, names: &[String], kind: LoopKind) {
        self.loops.iter_mut().filter(|each| names.contains(&each.name)).for_each(|each| each.kind = kind);
    }

    /// Gives the outer and the inner loop's names.
    pub fn split(&mut self, whole: &str, factor: usize) -> [String; 2] {
        let names = self.new_names(whole);
        self.write(&format!("split({whole}, {}, {factor})", names.join(", ")));
        self.model_split(whole, &names);
        names
    }

    fn reorder(&mut self, names: &[String]) {
        if names.len() > 1 && !names.iter().eq(self.loops.iter().map(|each| &each.name)) {
            self.write(&format!("reorder({})", names.join(", ")));
            self.model_reorder(names);
        }
    }

    fn mark(&mut self, directive: &str, names: &[String], kind: LoopKind) {
        if !names.is_empty() {
            self.write(&format!("{directive}({})", names.join(", ")));
            self.model_mark(names, kind);
        }
    }

    fn reshape(&mut self, level: Level) {
        let serial = self.serial_loops();
        if serial.is_empty() {
            return;
        }
        let (target, factor) = (self.random.pick(&serial), self.factor());
        match self.random.below(13) {
            0..=2 => drop(self.split(&target.name, factor)),
            3 | 4 => self.fuse(),
            5 | 6 => self.shuffle(),
            7 => {
                let loops = self.parallel_loops(2);
                if loops.len() == 2 {
                    let factors = [factor, self.factor()];
                    self.tile("tile", &loops, &factors);
                }
            }
            8 => {
                let [_, inner] = self.split(&target.name, factor);
                self.mark("unroll", &[inner], LoopKind::Unrolled);
            }
            9 if level == Level::Thread => self.mark("unroll", &[target.name], LoopKind::Unrolled),
            9 | 10 => self.write(&format!("unroll({}, {factor})", target.name)),
            _ => self.vectorize(),
        }
    }

    fn vectorize(&mut self) {
        let Some(target) = self.serial_loops().into_iter().find(|each| !each.is_for) else { return };
        let lanes = self.random.pick(&[2, 3, 4, 4, 4, 8, 16]);
        if self.random.percent(50) {
            return self.write(&format!("vectorize({}, {lanes})", target.name));
        }
        let [_, inner] = self.split(&target.name, lanes);
        self.mark("vectorize", &[inner], LoopKind::Vectorized);
    }

    fn fuse(&mut self) {
        let fusable =
            |pair: &&[Loop]| pair[0].is_for == pair[1].is_for && pair.iter().all(|each| each.kind == LoopKind::Serial);
        let pairs: Vec<Vec<Loop>> = self.loops.windows(2).filter(fusable).map(<[Loop]>::to_vec).collect();
        if pairs.is_empty() {
            return;
        }
        let pair = self.random.pick(&pairs);
        let (position, fused) = (self.position(&pair[0].name), format!("fused{}", self.directives.len()));
        self.write(&format!("fuse({}, {}, {fused})", pair[0].name, pair[1].name));
        self.loops.splice(position..position + 2, [Loop::new(fused, pair[0].is_for)]);
    }

    /// Reorders at random. Now and then that includes the `for` loops, which the compiler must prove safe or refuse.
    fn shuffle(&mut self) {
        let mut loops = self.loops.clone();
        self.random.shuffle(&mut loops);
        if !self.is_atomic && !self.random.percent(10) {
            let in_order = self.loops.iter().filter(|each| each.is_for);
            loops.iter_mut().filter(|each| each.is_for).zip(in_order).for_each(|(slot, each)| *slot = each.clone());
        }
        self.reorder(&loops.into_iter().map(|each| each.name).collect::<Vec<_>>());
    }

    /// Writes `tile` or `gpu_tile` in either form, and gives the outer and the inner loops' names.
    fn tile(&mut self, directive: &str, wholes: &[String], factors: &[usize]) -> [Vec<String>; 2] {
        let (mut outer, inner): (Vec<String>, Vec<String>) =
            wholes.iter().map(|whole| self.new_names(whole).into()).unzip();
        let mut args = wholes.to_vec();
        if self.random.percent(50) {
            args.extend(outer.clone());
        } else {
            outer = wholes.to_vec();
        }
        args.extend(inner.iter().cloned().chain(factors.iter().map(usize::to_string)));
        self.write(&format!("{directive}({})", args.join(", ")));
        for (index, whole) in wholes.iter().enumerate() {
            self.model_split(whole, &[outer[index].clone(), inner[index].clone()]);
        }
        self.model_reorder(&[inner.clone(), outer.clone()].concat());
        [outer, inner]
    }

    fn names_except(&self, excluded: &[String]) -> Vec<String> {
        self.loops.iter().map(|each| each.name.clone()).filter(|name| !excluded.contains(name)).collect()
    }

    fn gpu_tile(&mut self) {
        let wholes = self.parallel_loops(3);
        if wholes.is_empty() {
            return;
        }
        if self.random.percent(85) {
            self.reorder(&[self.names_except(&wholes), wholes.clone()].concat());
        }
        let factors = self.thread_factors(wholes.len());
        let [blocks, threads] = self.tile("gpu_tile", &wholes, &factors);
        self.model_mark(&blocks, LoopKind::GpuBlocks);
        self.model_mark(&threads, LoopKind::GpuThreads);
    }

    /// Splits loops into blocks and threads, and puts the others inside the threads or between the two.
    fn blocks_and_threads(&mut self) {
        let wholes = self.parallel_loops(3);
        let (mut blocks, mut threads) = (Vec::new(), Vec::new());
        for (whole, factor) in wholes.iter().zip(self.thread_factors(wholes.len().max(1))) {
            if self.random.percent(15) {
                blocks.push(whole.clone());
                continue;
            }
            let [outer, inner] = self.split(whole, factor);
            blocks.push(outer);
            // Otherwise it is a strip for a producer to slide along.
            if self.random.percent(75) {
                threads.push(inner);
            }
        }
        let others = self.names_except(&[blocks.clone(), threads.clone()].concat());
        let inside = if self.random.percent(50) { others.len() } else { self.random.below(others.len() + 1) };
        self.reorder(&[&others[..inside], &threads, &others[inside..], &blocks].concat());
        self.mark("gpu_blocks", &blocks, LoopKind::GpuBlocks);
        self.mark("gpu_threads", &threads, LoopKind::GpuThreads);
    }

    /// Splits the first loops into lanes, threads, stripes, rounds and blocks, as `gpu_scan` needs. Gives a thread loop's name.
    pub fn share_out_scans(&mut self) -> String {
        let [mut lanes, mut threads, mut stripes, mut rounds, mut blocks]: [Vec<String>; 5] = Default::default();
        let (wholes, serial) = (self.names_except(&[]), self.random.below(4));
        let factors = self.thread_factors(wholes.len().min(2));
        for (dimension, mut rest) in wholes.into_iter().enumerate() {
            let splits = [
                (&mut lanes, (dimension < 2).then(|| self.random.pick(&[1, 2, 3, 4, 4]))),
                (&mut threads, factors.get(dimension).copied()),
                (&mut stripes, (dimension == 0 && self.random.percent(25)).then_some(2)),
                (&mut rounds, (dimension == serial).then(|| self.random.pick(&[2, 3, 100]))),
            ];
            for (loops, factor) in splits.into_iter().filter_map(|(loops, factor)| Some((loops, factor?))) {
                let [outer, inner] = self.split(&rest, factor);
                loops.push(inner);
                rest = outer;
            }
            blocks.push(rest);
        }
        self.reorder(&[&lanes[..], &stripes, &threads, &rounds, &blocks].concat());
        lanes.chunks(1).for_each(|lane| self.mark("vectorize", lane, LoopKind::Vectorized));
        self.mark("unroll", &stripes, LoopKind::Unrolled);
        self.mark("gpu_threads", &threads, LoopKind::GpuThreads);
        self.mark("gpu_blocks", &blocks, LoopKind::GpuBlocks);
        threads.swap_remove(0)
    }

    /// Applies `wavefront`, and may give its loop `front` threads or blocks. The model of the loops is then out of date.
    pub fn wavefront(&mut self, front: &str, level: Level) {
        self.write("wavefront()");
        let threads = self.thread_factors(1)[0];
        match (level, self.random.below(5)) {
            (Level::Thread, _) | (_, 0) => {}
            (Level::Root, 1) => self.write(&format!("gpu_tile({front}, block, thread, {threads})")),
            (_, 2) => self.write(&format!("split({front}, thread, lane, 2).unroll(lane).gpu_threads(thread)")),
            _ => self.write(&format!("split({front}, turn, thread, {threads}).gpu_threads(thread)")),
        }
    }

    fn threads(&mut self) {
        let mut threads = self.parallel_loops(2);
        if !threads.is_empty() && self.random.percent(50) {
            let factors = self.thread_factors(2);
            threads = threads.iter().zip(factors).map(|(whole, factor)| self.split(whole, factor)[1].clone()).collect();
        }
        self.mark("gpu_threads", &threads, LoopKind::GpuThreads);
    }
}
