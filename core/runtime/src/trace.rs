//! What ran when, in the format that Perfetto and Chrome read.

use std::ops::Range;
use std::time::Duration;

use serde_json::json;
use tintype_device::timing::DispatchTime;
use tintype_plan::Plan;

/// From [`Sequence::trace`](crate::Sequence::trace) or [`bench::measure`](crate::bench::measure).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace {
    /// In the order of their starts.
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    /// The debug name of the kernel, the step or the buffer.
    pub name: Option<String>,
    /// On the caller's clock. Kernels are timed by the device's, from when the first is submitted.
    pub time: Range<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Compile,
    /// A benchmark's warm-up and timed batches.
    Batches,
    /// A whole run of a pipeline.
    Call,
    Kernel,
    HostStep,
    CopyToDevice,
    CopyToHost,
}

impl Trace {
    /// In the Trace Event Format, with one track for the host and one for the device.
    pub fn json(&self) -> String {
        let track =
            |id, name| json!({ "ph": "M", "name": "thread_name", "pid": 1, "tid": id, "args": { "name": name } });
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let events = self.events.iter().map(|Event { kind, name, time }| {
            json!({
                "ph": "X",
                "name": name.as_deref().unwrap_or(kind.category()),
                "cat": kind.category(),
                "pid": 1,
                "tid": if *kind == EventKind::Kernel { 2 } else { 1 },
                "ts": microseconds(time.start),
                "dur": microseconds(time.end.saturating_sub(time.start)),
            })
        });
        let events: Vec<_> = [track(1, "host"), track(2, "device")].into_iter().chain(events).collect();
        format!("{}\n", json!({ "traceEvents": events }))
    }

    pub(crate) fn add(&mut self, kind: EventKind, name: Option<String>, time: Range<Duration>) {
        self.events.push(Event { kind, name, time });
    }

    pub(crate) fn add_kernels(&mut self, plan: &Plan, submitted: Duration, times: &[DispatchTime]) {
        for &DispatchTime { kernel, start, duration } in times {
            let start = submitted + start;
            self.add(EventKind::Kernel, Some(plan.kernels[kernel].name.clone()), start..start + duration);
        }
    }
}

impl EventKind {
    fn category(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::Batches => "batches",
            Self::Call => "call",
            Self::Kernel => "kernel",
            Self::HostStep => "host step",
            Self::CopyToDevice => "copy to device",
            Self::CopyToHost => "copy to host",
        }
    }
}
