//! Decides which plans to compile, and cancels those that an edit has made useless.
//!
//! | A run | Is followed by |
//! | --- | --- |
//! | That has no plan | The exact one, which a stand-in races if it is slow; or a stand-in first, if it is known to be |
//! | Of a stand-in | The exact plan, after a pause in the edits |
//! | Of the exact plan | A stand-in, after a longer pause, to be ready for the next edit |

use std::time::Duration;

use tintype_runtime::link::Link;
use tintype_runtime::{Backend, Device};

use crate::context::{AppHandle, CancellableJob};
use crate::engine::{MissingPlan, Need, Plan, Plans};
use crate::worker::PlanKind::{self, Capacity, Exact, StandIn};

/// An exact plan that takes longer to compile is slow.
const PATIENCE: Duration = Duration::from_millis(150);
const PAUSE: Duration = Duration::from_millis(500);
const IDLE: Duration = Duration::from_millis(1200);

/// It serves one document on one device.
#[derive(Default)]
pub struct Compiling {
    pub plans: Plans,
    in_flight: Vec<InFlight>,
    /// Those of the last run, and when they last changed.
    needs: Vec<Need>,
    changed: Duration,
    /// Set while that run waits for a plan, to whether it has to be exact.
    awaited: Option<bool>,
    /// The other sizes that the first need has had.
    earlier_sizes: Vec<Vec<i32>>,
    is_exact_slow: bool,
    has_exact_failed: bool,
}

struct InFlight {
    job: CancellableJob<Plan>,
    need: Need,
    kind: PlanKind,
    started: Duration,
}

impl InFlight {
    fn may_serve(&self, need: &Need) -> bool {
        if self.kind == StandIn { self.need.is_like(need) } else { self.need.is_same_as(need) }
    }
}

impl Compiling {
    /// Notes what a run took plans for, and the plan that it lacked, if any.
    pub fn note_run(&mut self, mut needs: Vec<Need>, missing: Option<MissingPlan>, now: Duration) {
        self.awaited = missing.as_ref().map(|missing| missing.must_be_exact);
        self.has_exact_failed &= missing.is_some() || needs.is_empty();
        needs.extend(missing.map(|missing| missing.need));
        if let Some((old, new)) = self.needs.first().zip(needs.first()) {
            let sizes = &old.subject.arguments.sizes;
            if !old.is_same_but_for_sizes(new) {
                self.earlier_sizes.clear();
            } else if !old.is_same_as(new) && !self.earlier_sizes.contains(sizes) {
                self.earlier_sizes.push(sizes.clone());
            }
        }
        if self.needs.len() != needs.len() || self.needs.iter().zip(&needs).any(|(old, new)| !old.is_same_as(new)) {
            self.changed = now;
        }
        self.needs = needs;
    }

    pub fn collect(&mut self, now: Duration) {
        self.in_flight.retain(|in_flight| {
            let plan = in_flight.job.take();
            if in_flight.kind == Exact {
                self.is_exact_slow |= now.saturating_sub(in_flight.started) > PATIENCE;
                self.has_exact_failed = plan.as_ref().map_or(self.has_exact_failed, |plan| plan.outcome.is_err());
            }
            plan.map(|plan| self.plans.insert(plan)).is_none()
        });
    }

    /// Whether the last run still lacks its plan.
    pub fn is_waiting(&self) -> bool {
        self.awaited.zip(self.needs.last()).is_some_and(|(must_be_exact, need)| match must_be_exact {
            true => self.plans.find(need, Exact).is_none(),
            false => self.plans.best(need).is_none(),
        })
    }

    /// Whether the last run could now be repeated with exact plans alone.
    pub fn has_exact_plans(&self) -> bool {
        !self.needs.is_empty() && self.needs.iter().all(|need| self.plans.find(need, Exact).is_some())
    }

    /// Whether the last run's plan was for the CPU, as one with `f64` is on a GPU that lacks it.
    pub fn has_fallen_back(&self) -> bool {
        let best = self.needs.first().and_then(|need| self.plans.best(need)?.as_ref().ok());
        best.is_some_and(|plan| plan.kernels.is_none())
    }

    /// `link` has the editor's text, which may be newer than the last run's.
    pub fn start(&mut self, link: &Link, device: &Device, app: &AppHandle, now: Duration) {
        let is_current = |need: &Need| need.subject.source.are_of(link);
        // A stand-in may well serve the newer text too.
        self.in_flight.retain(|job| {
            self.needs.iter().any(|need| job.may_serve(need) && (job.kind == StandIn || is_current(need)))
        });
        for (need, kind, delay) in self.wanted(device.info().backend != Backend::Cpu) {
            let is_started = self.in_flight.iter().any(|job| job.kind == kind && job.may_serve(&need));
            if is_started || (kind != StandIn || !delay.is_zero()) && !is_current(&need) {
                continue;
            }
            if now < self.changed + delay {
                app.request_repaint_after(self.changed + delay - now);
                continue;
            }
            let (device, wanted) = (device.clone(), (need.clone(), kind));
            let (plans, sizes) = (self.plans.clone(), self.earlier_sizes.clone());
            let compile =
                async move |app: AppHandle| Plan::compile(&*app.platform, &device, wanted, plans, sizes).await;
            self.in_flight.push(InFlight { job: app.cancellable_job(compile), need, kind, started: now });
        }
    }

    /// Each with how long after the last change it is due.
    fn wanted(&self, has_gpu: bool) -> Vec<(Need, PlanKind, Duration)> {
        let lacks = |need: &Need, kind| self.plans.find(need, kind).is_none();
        let may_stand_in = has_gpu && !self.has_exact_failed;
        if let Some(need) = self.needs.last().filter(|_| self.is_waiting()) {
            let may_stand_in = may_stand_in && self.awaited == Some(false);
            let is_resized = !self.earlier_sizes.is_empty() && need.subject.probe.is_none();
            let order: &[(PlanKind, Duration)] = if may_stand_in && is_resized && lacks(need, Capacity) {
                &[(Capacity, Duration::ZERO), (Exact, PAUSE)]
            } else if !may_stand_in || !lacks(need, StandIn) || is_resized {
                &[(Exact, Duration::ZERO)]
            } else if self.is_exact_slow || self.plans.has_other_floats(need) {
                &[(StandIn, Duration::ZERO), (Exact, PAUSE)]
            } else {
                &[(Exact, Duration::ZERO), (StandIn, PATIENCE)]
            };
            return order.iter().map(|&(kind, delay)| (need.clone(), kind, delay)).collect();
        }
        let (kind, delay) = if self.has_exact_plans() { (StandIn, IDLE) } else { (Exact, PAUSE) };
        let lacking = self.needs.iter().filter(|need| lacks(need, kind) && (kind == Exact || may_stand_in));
        lacking.map(|need| (need.clone(), kind, delay)).collect()
    }
}
