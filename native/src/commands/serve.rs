//! `tintype serve`: the built playground, for a browser on this machine.

use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::Diagnostic;
use tintype_serve::Server;

use crate::console;
use crate::failure::Failure;

#[derive(Args)]
pub struct ServeOptions {
    /// 0 picks a free port
    #[arg(long, default_value_t = 8080)]
    port: u16,
    /// The built site, if it is not in site/ beside this program or in ./dist
    #[arg(long, value_name = "FOLDER")]
    site: Option<PathBuf>,
}

pub fn serve(options: &ServeOptions) -> Result<(), Failure> {
    let folders = options.site.clone().map_or_else(default_folders, |site| vec![site]);
    let site = folders.iter().find(|folder| is_site(folder)).ok_or_else(|| no_site(&folders))?;
    let server = Server::bind(options.port, site.clone()).map_err(|error| Failure::io(error.to_string()))?;
    console::print(format!("The playground is at {} (Ctrl+C stops it)\n", server.url()).as_bytes())?;
    server.run();
    Ok(())
}

fn default_folders() -> Vec<PathBuf> {
    // The program may be a symbolic link in a folder on the PATH.
    let program = std::env::current_exe().and_then(std::fs::canonicalize);
    program.map(|program| program.with_file_name("site")).into_iter().chain([PathBuf::from("dist")]).collect()
}

/// Many projects have a `dist`, and only Tintype's may be served.
fn is_site(folder: &Path) -> bool {
    let is_module = |name: &str| name.starts_with("tintype") && name.ends_with(".wasm");
    let mut files = folder.read_dir().into_iter().flatten().flatten();
    folder.join("index.html").is_file() && files.any(|file| file.file_name().to_str().is_some_and(is_module))
}

fn no_site(folders: &[PathBuf]) -> Failure {
    let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
    Diagnostic::file(None, format!("the playground's site is not in {}", folders.join(" or ")))
        .hint("`cargo xtask web`, in a checkout of Tintype, builds it into dist/; serve that with `--site FOLDER`")
        .hint("`tintype` alone opens the same playground in a window")
        .into()
}
