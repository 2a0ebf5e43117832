//! The playground as a person uses it, on the software GPU. `TINTYPE_SHOTS=FOLDER` keeps screenshots.

mod app;
mod cuda;
mod editor;
mod guard;
mod handing_over;
mod inputs;
mod insight;
mod keeping;
mod layout;
mod released;
mod viewer;

fn keep_shot(name: &str, render: impl FnOnce() -> image::RgbaImage) {
    if let Some(folder) = std::env::var_os("TINTYPE_SHOTS") {
        std::fs::create_dir_all(&folder).unwrap();
        render().save(std::path::Path::new(&folder).join(format!("{name}.png"))).unwrap();
    }
}
