//! Gives each scan the host that costs least, from the outputs back.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;

use super::price::{Pricing, Work};
use super::tilings::{Loops, Space};
use super::{has_reports, is_open};
use crate::auto::graph::fits_a_buffer;
use crate::schedule::gpu_scan::Member;
use crate::schedule::{LoopLevel, Schedule};

/// How many readers downstream a scan looks for a host.
const MAX_READERS: usize = 8;
/// The furthest of those are searched for loops. A nearer one would only leave more to another kernel.
const PRICED_HOSTS: usize = 2;
/// Each Func of a kernel lengthens it for all the others, so there is little to gain past this many.
const MAX_MEMBERS: usize = 16;

/// A kernel with scans.
pub struct Proposal {
    /// A member stands for its own `in()`.
    pub host: FuncId,
    /// Producers first.
    pub members: Vec<Member>,
    /// The Funcs upstream that print or require, which must be stored so that no scan inlines them.
    pub reporters: Vec<FuncId>,
    pub loops: Loops,
    seconds: f32,
}

struct Fusion<'a> {
    schedule: &'a Schedule,
    regions: &'a Regions,
    pinned: &'a FxHashSet<FuncId>,
    pricing: &'a Pricing<'a>,
    /// By Func: its place in the realization order, its readers, and the nearest Funcs upstream that print or require.
    ranks: Vec<usize>,
    readers: Vec<Vec<FuncId>>,
    reporters: Vec<Vec<FuncId>>,
    proposals: Vec<Proposal>,
    /// The proposal that each host or member is in.
    owners: FxHashMap<FuncId, usize>,
}

/// `scans` has producers first. Those that are best left to a thread each are in no proposal.
pub fn propose(
    schedule: &Schedule,
    regions: &Regions,
    pinned: &FxHashSet<FuncId>,
    pricing: &Pricing,
    scans: Vec<Member>,
) -> Vec<Proposal> {
    let (order, count) = (&pricing.order, schedule.pipeline.funcs.len());
    let (mut ranks, mut readers, mut reporters) = (vec![0; count], vec![Vec::new(); count], vec![Vec::new(); count]);
    for (rank, &func) in order.iter().enumerate() {
        let mut upstream: Vec<FuncId> = Vec::new();
        for &callee in &pricing.profile(func).callees {
            readers[callee.index()].push(func);
            match has_reports(schedule, callee) {
                _ if is_at_root(schedule, callee) => {}
                true => upstream.push(callee),
                false => upstream.extend(&reporters[callee.index()]),
            }
        }
        upstream.sort_unstable();
        upstream.dedup();
        (ranks[func.index()], reporters[func.index()]) = (rank, upstream);
    }
    let (proposals, owners) = Default::default();
    let mut fusion = Fusion { schedule, regions, pinned, pricing, ranks, readers, reporters, proposals, owners };
    scans.into_iter().rev().for_each(|scan| fusion.place(scan));
    fusion.proposals
}

fn is_at_root(schedule: &Schedule, func: FuncId) -> bool {
    matches!(schedule.of(func).compute, Some((LoopLevel::Root, _)))
}

impl Fusion<'_> {
    fn place(&mut self, scan: Member) {
        let (schedule, &Member::Scanned { func, ref stages, .. }) = (self.schedule, &scan) else { return };
        let may_be_stored = |&other: &FuncId| schedule.of(other).compute.is_none() && self.fits_a_buffer(other);
        if !self.reporters[func.index()].iter().all(may_be_stored) {
            return;
        }
        // Each option has what it adds to the run, less what it spares the search, and the proposal that it replaces.
        let mut options: Vec<(f32, Proposal, Option<usize>)> = Vec::new();
        let alone = (!schedule.is_wrapped(func)).then(|| self.proposal(func, vec![scan.clone()])).flatten();
        options.extend(alone.map(|alone| (alone.seconds, alone, None)));

        let (mut members, mut hosts) = (vec![scan.clone()], Vec::new());
        let mut frontier: BTreeSet<(usize, FuncId)> = self.ranked_readers(func).collect();
        let copy = schedule.copied_to_output(func).filter(|_| !schedule.is_output(func));
        let may_fuse = !is_at_root(schedule, func) || copy.is_some_and(|copy| self.readers[func.index()] == [copy]);
        while let Some((_, reader)) = frontier.pop_first().filter(|_| may_fuse && members.len() <= MAX_READERS) {
            if let Some(&owner) = self.owners.get(&reader) {
                if frontier.iter().all(|(_, other)| self.owners.get(other) == Some(&owner)) {
                    options.extend(self.joined(owner, members.clone()).map(|(added, both)| (added, both, Some(owner))));
                }
                break;
            }
            let is_unbound = schedule.of(reader).bounds.iter().all(Option::is_none);
            if schedule.func(reader).has_updates()
                || self.pinned.contains(&reader)
                || !is_open(schedule, reader)
                || !is_unbound
            {
                break;
            }
            if frontier.is_empty() && schedule.scan_group(reader, &members).is_ok() {
                hosts.push((reader, members.len()));
            }
            if is_at_root(schedule, reader) || has_reports(schedule, reader) {
                break;
            }
            members.push(Member::Inlined(reader));
            frontier.extend(self.ranked_readers(reader));
        }

        for &(host, count) in hosts.iter().rev().take(PRICED_HOSTS) {
            let (fused, spared) =
                (self.proposal(host, members[..count].to_vec()), self.pricing.map_seconds(func, host));
            options.extend(fused.map(|fused| (fused.seconds - spared, fused, None)));
        }

        let serial = self.pricing.serial_seconds(func, stages);
        let best = options.into_iter().filter(|option| option.0 < serial).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, proposal, replaced)) = best else { return };
        let index = replaced.unwrap_or(self.proposals.len());
        self.owners.extend(proposal.members.iter().map(Member::func).chain([proposal.host]).map(|func| (func, index)));
        match replaced {
            Some(index) => self.proposals[index] = proposal,
            None => self.proposals.push(proposal),
        }
    }

    fn ranked_readers(&self, func: FuncId) -> impl Iterator<Item = (usize, FuncId)> {
        self.readers[func.index()].iter().map(|&reader| (self.ranks[reader.index()], reader))
    }

    fn fits_a_buffer(&self, func: FuncId) -> bool {
        let region = &self.regions.get(func).expect("it is needed").stored;
        fits_a_buffer(self.schedule, func, region, self.pricing.target)
    }

    /// An earlier proposal with more members, and the time that they add.
    fn joined(&self, owner: usize, mut members: Vec<Member>) -> Option<(f32, Proposal)> {
        let other = &self.proposals[owner];
        members.extend(other.members.iter().cloned());
        tintype_ir::sort::by_key(&mut members, |member| self.ranks[member.func().index()]);
        let both = (members.len() <= MAX_MEMBERS).then(|| self.proposal(other.host, members))??;
        Some((both.seconds - other.seconds, both))
    }

    fn proposal(&self, host: FuncId, members: Vec<Member>) -> Option<Proposal> {
        let (schedule, regions) = (self.schedule, self.regions.get(host)?);
        let group = schedule.scan_group(host, &members).ok()?;
        // A run too large for the device is partitioned, but only a host that must be stored anyway is worth that.
        let is_stored = is_at_root(schedule, host) || members.iter().any(|member| member.func() == host);
        (is_stored || self.fits_a_buffer(host)).then_some(())?;
        let space = Space::new(schedule, host, &regions.needed, &group);
        let work = Work::new(self.pricing, host, &members);
        let (seconds, loops) =
            space.search(self.pricing.target, |tilings| self.pricing.seconds(&space, &work, tilings))?;
        let reporters = group.funcs.iter().flat_map(|scanned| &self.reporters[scanned.func.index()]).copied().collect();
        Some(Proposal { host, members, reporters, loops, seconds })
    }
}
