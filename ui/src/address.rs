//! Keeps the address bar's link in step with the screen.

use std::time::Duration;

use tintype_runtime::link::Link;

use crate::platform::Host;

/// Browsers refuse a page that changes its address many times a second.
const INTERVAL: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Address {
    shown: Link,
    next_change: Duration,
}

impl Address {
    /// Leaves the address as it is for as long as `link` is on screen.
    pub fn keep(&mut self, link: &Link) {
        self.shown = link.clone();
    }

    pub fn update(&mut self, link: &Link, host: &Host, context: &egui::Context) {
        if *link == self.shown {
            return;
        }
        let now = host.now();
        if now < self.next_change {
            return context.request_repaint_after(self.next_change - now);
        }
        // A text too long for a link gets none, rather than that of an older text.
        host.platform.show_fragment(&link.url("").unwrap_or_default());
        (self.shown, self.next_change) = (link.clone(), now + INTERVAL);
    }
}
