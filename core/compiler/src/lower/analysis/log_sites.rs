//! Numbers the `print`s and `require`s, so that a record in the log can say which one wrote it.
//!
//! Sites that no needed Func uses are numbered too, so that all the parts of a partitioned run can share one log.

use rustc_hash::FxHashMap;
use tintype_ir::{ExprId, ExprKind, Exprs, MessagePart};
use tintype_plan::{LogSite, SitePart};

pub struct LogSites {
    sites: Vec<LogSite>,
    /// Indices into `sites`, for the expressions that needed Funcs use.
    used: FxHashMap<ExprId, u32>,
}

impl LogSites {
    pub(super) fn new(exprs: &Exprs) -> Self {
        let mut sites = Vec::new();
        for site in (0..exprs.len()).filter_map(|index| site_of(exprs, ExprId::from_index(index))) {
            if !sites.contains(&site) {
                sites.push(site);
            }
        }
        Self { sites, used: FxHashMap::default() }
    }

    pub(super) fn mark_used(&mut self, exprs: &Exprs, report: ExprId) {
        let site = site_of(exprs, report);
        let index = self.sites.iter().position(|other| Some(other) == site.as_ref());
        self.used.insert(report, index.expect("every site is listed") as u32);
    }

    /// All the sites, unless none is used.
    pub fn if_used(&self) -> Option<&[LogSite]> {
        (!self.used.is_empty()).then_some(&self.sites)
    }

    pub fn index_of(&self, report: ExprId) -> u32 {
        self.used[&report]
    }
}

fn site_of(exprs: &Exprs, expr: ExprId) -> Option<LogSite> {
    let ExprKind::Report { message, .. } = &exprs[expr].kind else { return None };
    let part = |part: &MessagePart| match part {
        MessagePart::Text(text) => SitePart::Text(text.clone()),
        MessagePart::Value(value) => SitePart::Value(exprs[*value].ty),
    };
    Some(LogSite { span: exprs[expr].span, parts: message.iter().map(part).collect() })
}
