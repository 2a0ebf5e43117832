//! `gpu_share`: a Func inside a thread loop whose tile the workgroup's threads compute together.
//!
//! That takes barriers, so all the threads must come to it. The loops around it keep only the guards that are the same
//! for every thread, and leave the others to the points inside.

use super::frame::{Ends, Frame, Run};
use super::kernel::{Lowered, Lowerer};
use super::tile::Tile;
use crate::schedule::SiteKey;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::Space;

impl Lowerer<'_> {
    /// Whether a Func is shared somewhere in the innermost `remaining` loops.
    pub fn shares_within(&self, func: FuncId, stage: usize, remaining: usize) -> bool {
        let schedule = &self.placed.schedule;
        let loops = schedule.of(func).nests[stage].loops[..remaining].iter();
        let sites = loops.filter_map(|&axis| self.placed.sites.get(&SiteKey { func, stage, axis: Some(axis) }));
        sites.flat_map(|site| &site.computed).any(|&guest| {
            let own = schedule.of(guest);
            own.shared.is_some()
                || (0..own.nests.len()).any(|stage| self.shares_within(guest, stage, own.nests[stage].loops.len()))
        })
    }

    pub fn is_shared(&self, func: FuncId) -> bool {
        self.in_section && self.placed.schedule.of(func).shared.is_some()
    }

    /// Computes what all the threads' tiles cover.
    pub fn produce_together(&mut self, frame: &Frame, func: FuncId, tile: &Tile) -> Lowered {
        if self.build.is_divergent() || self.context.analysis.is_careful(func) || frame.history.is_some() {
            let why = "a `print`, a `require`, an `if` or a sliding window lets some threads skip it";
            return Err(self.cannot_share(func, why).into());
        }
        let mut widen = |ends: Ends| Ends {
            lo: self.build.over_threads(ends.lo, false),
            hi: self.build.over_threads(ends.hi, true),
        };
        let tile: Tile = tile.iter().copied().map(|ends| ends.map(&mut widen)).collect();
        let runs: Vec<Run> = self.runs(func, &tile, None);

        let private = self.storage.iter().filter(|(_, storage)| storage.space == Space::Private);
        let outer = self.sharing.replace((func, private.map(|(&func, _)| func).collect()));
        let survey = self.build.suspend_survey();
        self.in_section = false;
        self.allocate_whole(func, &runs)?;
        self.tile_generation += 1;
        self.run_stages(func, &runs, None)?;
        self.in_section = true;
        self.build.resume_survey(survey);
        self.sharing = outer;
        Ok(())
    }

    /// A thread that works on a shared tile needs other points of its producers than it has in its registers.
    pub fn check_readable(&self, func: FuncId) -> Result<(), Diagnostic> {
        match &self.sharing {
            Some((shared, private)) if private.contains(&func) => {
                let why = format!("it reads `{}`, which each thread keeps for itself", self.placed.schedule.name(func));
                Err(self.cannot_share(*shared, &why).hint("`gpu_share()` that too, or inline it"))
            }
            _ => Ok(()),
        }
    }

    fn cannot_share(&self, func: FuncId, why: &str) -> Diagnostic {
        let schedule = &self.placed.schedule;
        Diagnostic::schedule(schedule.of(func).shared, format!("threads can't share `{}`: {why}", schedule.name(func)))
    }
}
