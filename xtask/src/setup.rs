//! What the tests and linters need besides Rust. Each function installs its tool only if it is missing.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Run, command, root};

const PYTORCH: &str = "2.10.0";
/// Within a virtual environment.
const PROGRAMS: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// Makes sure that Linux has Mesa's software Vulkan driver, for machines with no GPU.
pub fn software_vulkan() -> Result<()> {
    let drivers = fs::read_dir("/usr/share/vulkan/icd.d").into_iter().flatten().flatten();
    let present = drivers.map(|entry| entry.file_name()).any(|name| name.to_string_lossy().starts_with("lvp_icd"));
    if cfg!(target_os = "linux") && !present {
        apt_install("a software Vulkan driver", "mesa-vulkan-drivers libvulkan1")?;
    }
    Ok(())
}

/// Makes sure that Linux has an X server that needs no screen, and the libraries that a window loads.
pub fn x_server() -> Result<()> {
    let has_keyboard = || command("/sbin/ldconfig", "-p").read().is_ok_and(|known| known.contains("libxkbcommon-x11"));
    if cfg!(target_os = "linux") && !(which::which("Xvfb").is_ok() && has_keyboard()) {
        apt_install("Xvfb", "xvfb libxkbcommon-x11-0 libx11-xcb1 libxcursor1 libxi6")?;
    }
    Ok(())
}

pub fn ffmpeg() -> Result<()> {
    if which::which("ffmpeg").is_err() {
        apt_install("FFmpeg", "ffmpeg")?;
    }
    Ok(())
}

/// The browser that `CHROMIUM` names, or else one on the `PATH`.
pub fn chromium() -> Result<PathBuf> {
    browser("Chromium", &["chromium", "chromium-browser", "google-chrome"])
}

/// The same for `FIREFOX`.
pub fn firefox() -> Result<PathBuf> {
    browser("Firefox", &["firefox-esr", "firefox"])
}

/// The first of `programs` is also Debian's package.
fn browser(name: &str, programs: &[&str]) -> Result<PathBuf> {
    let variable = name.to_uppercase();
    if let Some(chosen) = std::env::var_os(&variable) {
        return which::which(&chosen).with_context(|| format!("{variable} is {chosen:?}, which is not a program"));
    }
    let find = || programs.iter().find_map(|program| which::which(program).ok());
    if find().is_none() {
        apt_install(name, programs[0])?;
    }
    find().with_context(|| format!("cannot find {name}; set {variable} to its path"))
}

/// The interpreter of a virtual environment that holds `tests/requirements.txt`.
pub fn python() -> Result<PathBuf> {
    Ok(virtual_environment("venv", "tests/requirements.txt")?.join("python"))
}

pub fn maturin() -> Result<PathBuf> {
    Ok(virtual_environment("maturin-venv", "python/requirements.txt")?.join("maturin"))
}

/// An interpreter with `python/tests/requirements.txt` and PyTorch for the CPU. PyPI's PyTorch for Linux needs 3 GB of
/// CUDA's libraries, so it comes from conda-forge, or without micromamba from PyTorch's own index.
pub fn python_with_pytorch() -> Result<PathBuf> {
    const LIST: &str = "python/tests/requirements.txt";
    let prefix = shell::target("pytorch-venv");
    let python = prefix.join(PROGRAMS).join("python");
    install_from(LIST, &prefix, || {
        _ = fs::remove_dir_all(&prefix);
        if cfg!(target_os = "linux") && which::which("micromamba").is_ok() {
            let packages = ["python=3.11", "pip", &format!("pytorch={PYTORCH}=cpu_generic*")];
            command("micromamba", "create --yes --quiet --channel conda-forge --prefix")
                .arg(&prefix)
                .args(packages)
                .run()?;
        } else {
            create_virtual_environment(&prefix)?;
            let install =
                format!("-m pip install --quiet torch=={PYTORCH} --index-url https://download.pytorch.org/whl/cpu");
            command(&python, &install).run()?;
        }
        command(&python, "-m pip install --quiet --no-compile --requirement").arg(LIST).run()
    })?;
    Ok(python)
}

/// Adds SciPy to that environment, which only the CPU's benchmark needs.
pub fn scipy() -> Result<()> {
    let (python, folder) = (python()?, shell::target("venv/bench"));
    fs::create_dir_all(&folder)?;
    install_from("tests/bench/requirements.txt", &folder, || {
        command(&python, "-m pip install --quiet --requirement tests/bench/requirements.txt").run()
    })
}

/// An interpreter for the benchmark over Dask.
pub fn python_with_dask() -> Result<PathBuf> {
    Ok(virtual_environment("dask-venv", "tests/bench/chunked-requirements.txt")?.join("python"))
}

/// The folder of programs of `target/NAME`, which holds the packages of `list`.
fn virtual_environment(name: &str, list: &str) -> Result<PathBuf> {
    let venv = shell::target(name);
    install_from(list, &venv, || {
        create_virtual_environment(&venv)?;
        command(venv.join(PROGRAMS).join("python"), "-m pip install --quiet --requirement").arg(list).run()
    })?;
    Ok(venv.join(PROGRAMS))
}

fn create_virtual_environment(folder: &Path) -> Result<()> {
    let python = if cfg!(windows) { "python" } else { "python3" };
    if command(python, "-c").arg("import ensurepip").read().is_err() {
        apt_install("Python", "python3 python3-venv")?;
    }
    command(python, "-m venv --clear").arg(folder).run()
}

pub fn npm() -> Result<()> {
    if which::which("npm").is_err() {
        apt_install("Node.js", "nodejs npm")?;
    }
    Ok(())
}

pub fn npm_packages() -> Result<()> {
    install_from("package-lock.json", &root().join("node_modules"), || {
        npm()?;
        command("npm", "ci --ignore-scripts").run()
    })
}

/// The VS Code extension has packages of its own, since some of them go into the `.vsix`.
pub fn extension_packages() -> Result<()> {
    install_from("editors/vscode/package-lock.json", &root().join("editors/vscode/node_modules"), || {
        npm()?;
        command("npm", "ci --ignore-scripts --omit optional --prefix editors/vscode").run()
    })
}

/// Calls `install`, unless `list` is unchanged since the last install into `folder`.
fn install_from(list: &str, folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let wanted = fs::read(root().join(list)).with_context(|| format!("cannot read {list}"))?;
    let receipt = folder.join(".installed");
    if !fs::read(&receipt).is_ok_and(|installed| installed == wanted) {
        eprintln!("Installing the packages of {list} into {}", folder.display());
        install()?;
        fs::write(receipt, wanted)?;
    }
    Ok(())
}

fn apt_install(what: &str, packages: &str) -> Result<()> {
    ensure!(which::which("apt-get").is_ok(), "the tests need {what}; please install it (on Debian: {packages})");
    eprintln!("Installing {what} with apt-get: {packages}");
    let launcher = if command("id", "-u").read()? == "0" { "env" } else { "sudo" };
    let apt = |words: &str| command(launcher, &format!("DEBIAN_FRONTEND=noninteractive apt-get -qq {words}")).run();
    apt("update")?;
    apt(&format!("install --no-install-recommends {packages}"))
}
