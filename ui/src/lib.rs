//! Tintype's playground: an editor, the picture, and how it was computed, updated as one types.
//!
//! It knows nothing of browsers or desktops. A host gives it a [`Window`] and a [`Platform`](platform::Platform).
//!
//! Each module uses only those above it.
//!
//! | Module | Holds |
//! | --- | --- |
//! | [`platform`] | What a host provides: jobs, a clock, storage, files and the clipboard |
//! | [`drafts`] | The user's work, saved at every change |
//! | [`worker`] | What is done away from the frames' thread: parsing, planning and explaining |
//! | [`engine`] | One run, from a request to a picture |
//! | [`model`] | The state, and the commands that change it |
//! | [`context`] | How panels and jobs read the model and send commands |
//! | [`theme`] | Colours, fonts and sizes |
//! | [`access`] | The order of the controls, the focus, and what screen readers are told |
//! | `widgets` | Shared controls |
//! | [`editor`], [`gallery`], `viewer` | The source editor, the examples' cards, and the picture |
//! | `recorder` | Recording the picture as a video |
//! | `inspector` | The tabs that explain the schedule |
//! | [`panels`] | The page's layout, and its smaller panels |
//! | `playground` | The frame loop, which applies commands and starts runs |

// wgpu's handles are `Send` everywhere but in a browser.
#![cfg_attr(target_family = "wasm", allow(clippy::arc_with_non_send_sync))]

pub mod access;
pub mod context;
pub mod drafts;
pub mod editor;
pub mod engine;
pub mod gallery;
mod inspector;
pub mod model;
pub mod panels;
pub mod platform;
mod playground;
mod recorder;
pub mod theme;
mod viewer;
mod widgets;
pub mod worker;

pub use playground::{Playground, Start, Window};
