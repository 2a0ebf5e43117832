//! The playground as a person uses it, on the software GPU. `TINTYPE_SHOTS=FOLDER` keeps screenshots.

mod app;
mod cuda;
mod editor;
mod inputs;
mod insight;
mod keeping;
mod layout;
mod viewer;
