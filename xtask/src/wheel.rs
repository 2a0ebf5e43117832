//! Building the Python package's wheel, and testing it as it is installed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result};

use crate::setup;
use crate::shell::{self, Run, command, root};

/// Set when maturin starts this program in place of cargo. It holds the real cargo's path.
const REAL_CARGO: &str = "XTASK_REAL_CARGO";

/// The wheel, installed in a folder outside the checkout, which is removed with this.
pub struct Installed(PathBuf);

/// The release wheel, in `target/wheels`.
pub fn build() -> Result<PathBuf> {
    let wheel = maturin(&mut command(setup::maturin()?, "build --locked"), &shell::target("wheels"))?;
    eprintln!("Built the wheel as {}", wheel.display());
    Ok(wheel)
}

/// A wheel of the extension as `cargo test --workspace` builds it.
fn build_for_tests() -> Result<PathBuf> {
    let mut build = command(setup::maturin()?, "build --profile dev --compression-method stored");
    build.env("CARGO", env::current_exe()?).env(REAL_CARGO, env::var_os("CARGO").unwrap_or("cargo".into()));
    maturin(&mut build, &shell::target("test-wheels"))
}

fn maturin(build: &mut Command, folder: &Path) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot clear {}", folder.display()))?;
    }
    build.arg("--out").arg(folder).run()?;
    Ok(fs::read_dir(folder)?.next().context("maturin wrote no wheel")??.path())
}

/// Stands in for cargo, if maturin has started this program as that.
///
/// maturin's `cargo rustc` selects one package, which gives the dependencies other features than the workspace does, and
/// so would compile them all again. This builds the same library among the workspace's tests. Naming only its own test
/// would change the procedural macros' units, and so most others.
pub fn as_cargo() -> Option<Result<()>> {
    let real = env::var_os(REAL_CARGO)?;
    let mut cargo = Command::new(&real);
    if env::args().nth(1).as_deref() == Some("rustc") {
        cargo = command(&real, "build --workspace --tests --message-format json-render-diagnostics");
    } else {
        cargo.args(env::args_os().skip(1));
    }
    // PyO3's build scripts would run again for these.
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("PYO3_")) {
        cargo.env_remove(name);
    }
    Some(cargo.env("CARGO", real).env_remove(REAL_CARGO).run())
}

/// Everything but the tests on CUDA, and then mypy.
pub fn test() -> Result<()> {
    setup::software_vulkan()?;
    let python = setup::python_with_pytorch()?;
    let installed = Installed::new(&python, &build_for_tests()?)?;
    installed.pytest(&python, "").arg("--ignore").arg(root().join("python/tests/test_cuda.py")).run()?;
    command(setup::python()?, "-m ruff check python").run()?;
    command(setup::python()?, "-m mypy --config-file python/mypy.ini --python-executable").arg(python).run()
}

pub fn test_on_cuda() -> Result<()> {
    let python = users_python();
    Installed::new(Path::new(&python), &build_for_tests()?)?.pytest(Path::new(&python), "test_cuda.py").run()
}

/// Runs a script with the release wheel, in the user's own Python.
pub fn run_script(script: &str, arguments: &[String]) -> Result<()> {
    run_script_in(Path::new(&users_python()), script, arguments)
}

pub fn run_script_in(python: &Path, script: &str, arguments: &[String]) -> Result<()> {
    let installed = Installed::new(python, &build()?)?;
    command(python, script).args(arguments).env("PYTHONPATH", &installed.0).run()
}

/// One that has the libraries for CUDA, which are too large to install unasked.
fn users_python() -> OsString {
    env::var_os("PYTHON").unwrap_or("python3".into())
}

impl Installed {
    fn new(python: &Path, wheel: &Path) -> Result<Self> {
        let folder = env::temp_dir().join(format!("tintype-wheel-{}", process::id()));
        // One that is there already may be anyone's.
        fs::create_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let installed = Self(folder);
        command(python, "-m pip install --quiet --no-deps --no-index --target").arg(&installed.0).arg(wheel).run()?;
        Ok(installed)
    }

    fn pytest(&self, python: &Path, file: &str) -> Command {
        let mut pytest = command(python, "-m pytest -q -p no:cacheprovider");
        pytest.arg(root().join("python/tests").join(file)).current_dir(&self.0).env("PYTHONPATH", &self.0);
        pytest.env("TORCHINDUCTOR_CACHE_DIR", self.0.join("inductor-cache"));
        pytest
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}
