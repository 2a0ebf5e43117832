//! Finds the indices at which a host reads each of its scans, through the Funcs between them.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, FuncId, VarId};

use super::{Index, ScanGroup, ScannedFunc};
use crate::schedule::Schedule;
use crate::schedule::recurrence::ScanStage;
use crate::schedule::sweep::{Place, Shift};

/// A Func that lies between a host and its scans, or is one of those.
#[derive(Clone, Debug)]
pub(crate) enum Member {
    Inlined(FuncId),
    Scanned { func: FuncId, region: Vec<Interval>, stages: Vec<ScanStage> },
}

impl Member {
    pub fn func(&self) -> FuncId {
        let (Member::Inlined(func) | Member::Scanned { func, .. }) = *self;
        func
    }
}

/// Where a point of the host reads along one dimension of a member.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Read {
    At(Index),
    /// At no one offset from its coordinate along this dimension.
    Anywhere(usize),
}

/// How a member is read, by dimension. A scan reads its own thread's points, and the host may read any thread's.
#[derive(Clone, Default)]
struct Reads {
    by_scans: Option<Vec<Read>>,
    by_host: Option<Vec<Read>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reader {
    Scan,
    Host,
}

impl Read {
    /// The dimension of the host that it goes with.
    fn dimension(self) -> Option<usize> {
        match self {
            Read::At(Index::Follows { dimension, .. }) | Read::Anywhere(dimension) => Some(dimension),
            Read::At(Index::Whole) => None,
        }
    }

    /// One that covers both.
    fn union(self, other: Read) -> Option<Read> {
        match (self.dimension(), other.dimension()) {
            _ if self == other => Some(self),
            (Some(own), Some(theirs)) if own != theirs => None,
            (own, theirs) => own.or(theirs).map(Read::Anywhere),
        }
    }
}

/// `None` unless each dimension of the host then goes with at most one.
fn union(own: &[Read], others: &[Read]) -> Option<Vec<Read>> {
    let both: Vec<Read> = own.iter().zip(others).map(|(own, &other)| own.union(other)).collect::<Option<_>>()?;
    let dimensions: Vec<usize> = both.iter().filter_map(|read| read.dimension()).collect();
    (1..dimensions.len()).all(|position| !dimensions[..position].contains(&dimensions[position])).then_some(both)
}

impl Reads {
    /// By dimension: the points that a thread scans, and whether the host reads others than those.
    fn resolve(&self) -> Option<(Vec<Index>, Vec<bool>)> {
        let index = |read: &Read| match *read {
            Read::At(index) => index,
            Read::Anywhere(dimension) => Index::Follows { dimension, offset: 0 },
        };
        let indices: Vec<Index> = self.by_scans.as_ref().or(self.by_host.as_ref())?.iter().map(index).collect();
        let own: Vec<Read> = indices.iter().copied().map(Read::At).collect();
        let all = union(&own, self.by_host.as_ref().unwrap_or(&own))?;
        let is_read_anywhere = |(own, all): (&Read, &Read)| (own.dimension() == all.dimension()).then_some(own != all);
        Some((indices, own.iter().zip(&all).map(is_read_anywhere).collect::<Option<_>>()?))
    }
}

impl Schedule {
    /// `members` has producers first. Each must be read by the host's definition or by a later member.
    ///
    /// The host may be the last member, which then stands for its own `in()`.
    pub(crate) fn scan_group(&self, host: FuncId, members: &[Member]) -> Result<ScanGroup, Diagnostic> {
        let mut found: FxHashMap<FuncId, Reads> = members.iter().map(|it| (it.func(), Reads::default())).collect();
        let own = (0..self.func(host).vars.len()).map(|dimension| Read::At(Index::Follows { dimension, offset: 0 }));
        let own: Vec<Read> = own.collect();
        match found.get_mut(&host) {
            Some(wrapped) => wrapped.by_host = Some(own),
            None => self.follow_calls((host, 0), &vec![Place::Free; own.len()], (Reader::Host, &own), &mut found)?,
        }
        let mut funcs = Vec::new();
        for member in members.iter().rev() {
            let (func, reads) = (member.func(), found[&member.func()].clone());
            let Member::Scanned { region, stages, .. } = member.clone() else {
                for (reader, own) in [(Reader::Scan, reads.by_scans), (Reader::Host, reads.by_host)] {
                    let Some(own) = own else { continue };
                    self.follow_calls((func, 0), &vec![Place::Free; own.len()], (reader, &own), &mut found)?;
                }
                continue;
            };
            let (indices, is_read_anywhere) =
                reads.resolve().ok_or_else(|| self.misread(func, self.func(func).span))?;
            let own: Vec<Read> = indices.iter().copied().map(Read::At).collect();
            for stage in &stages {
                self.follow_calls((func, stage.stage), &stage.places, (Reader::Scan, &own), &mut found)?;
            }
            let feeds_host = reads.by_host.is_some();
            funcs.insert(
                0,
                ScannedFunc { func, indices, region, is_read_anywhere, stages, reads: Vec::new(), feeds_host },
            );
        }

        // By member: the scans that a call of it reads.
        let mut upstream: FxHashMap<FuncId, Vec<FuncId>> = FxHashMap::default();
        for func in members.iter().map(Member::func) {
            let callees = (0..self.func(func).stages.len()).flat_map(|stage| self.pipeline.stage_callees(func, stage));
            let mut own: Vec<FuncId> = callees.filter_map(|call| upstream.get(&call.0)).flatten().copied().collect();
            own.sort_unstable();
            own.dedup();
            if let Some(scanned) = funcs.iter_mut().find(|scanned| scanned.func == func) {
                scanned.reads.clone_from(&own);
                own.push(func);
            }
            upstream.insert(func, own);
        }
        Ok(ScanGroup { funcs })
    }

    /// Records where a stage reads members, given where it is read itself.
    fn follow_calls(
        &self,
        (func, stage): (FuncId, usize),
        places: &[Place],
        (reader, own): (Reader, &[Read]),
        found: &mut FxHashMap<FuncId, Reads>,
    ) -> Result<(), Diagnostic> {
        // Each variable that moves with the host's point. The stage's coordinate is that variable's shift.
        let variable = |((place, &read), &var): ((&Place, &Read), &VarId)| match *place {
            _ if read.dimension().is_none() => None,
            Place::Free => Some((Shift { var: Some(var), is_negated: false, offset: 0 }, read)),
            Place::Loop { each, is_negated, offset } => Some((Shift { var: Some(each.var), is_negated, offset }, read)),
            Place::Fixed(_) => None,
        };
        let variables: Vec<(Shift, Read)> =
            places.iter().zip(own).zip(&self.func(func).vars).filter_map(variable).collect();
        let exprs = &self.pipeline.exprs;
        let used = |arg: ExprId| {
            variables.iter().filter(move |it| it.0.var.is_some_and(|var| exprs[arg].free_vars.contains(&var)))
        };
        let exactly = |arg: ExprId| {
            let Some(&(own, read)) = used(arg).next() else { return Some(Read::At(Index::Whole)) };
            let Read::At(Index::Follows { dimension, offset }) = read else { return None };
            let shift = self.shift(arg).filter(|shift| shift.is_negated == own.is_negated)?;
            Some(Read::At(Index::Follows { dimension, offset: offset + shift.offset - own.offset }))
        };
        let reads_of = |args: &[ExprId]| {
            let taken: Vec<usize> = args.iter().filter_map(|&arg| exactly(arg)?.dimension()).collect();
            let anywhere =
                |arg| used(arg).filter_map(|it| it.1.dimension()).find(|it| !taken.contains(it)).map(Read::Anywhere);
            args.iter().map(|&arg| exactly(arg).or_else(|| anywhere(arg))).collect::<Option<Vec<Read>>>()
        };
        for expr in exprs.reachable(self.func(func).stages[stage].roots()) {
            let ExprKind::Call { func: callee, ref args, .. } = exprs[expr].kind else { continue };
            let Some(reads) = found.get_mut(&callee).filter(|_| callee != func) else { continue };
            let known = if reader == Reader::Scan { &mut reads.by_scans } else { &mut reads.by_host };
            let all = reads_of(args).and_then(|own| union(known.as_ref().unwrap_or(&own), &own));
            let is_legal =
                |all: &Vec<Read>| reader == Reader::Host || all.iter().all(|read| matches!(read, Read::At(_)));
            *known = Some(all.filter(is_legal).ok_or_else(|| self.misread(callee, exprs[expr].span))?);
        }
        Ok(())
    }

    fn misread(&self, func: FuncId, span: Span) -> Diagnostic {
        Diagnostic::schedule(span, format!("threads can't scan together for the way that `{}` is read", self.name(func)))
            .hint("each of its dimensions must go with one of the reader's, and another scan must read it at one fixed offset")
            .hint("otherwise scan it inside its `in()`")
    }
}
