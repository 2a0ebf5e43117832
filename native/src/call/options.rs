//! The options that the subcommands share.

use std::ffi::OsString;
use std::num::{NonZeroUsize, ParseFloatError};
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tintype_runtime::files::DumpFormat;
use tintype_runtime::{AdapterChoice, Backend, Limits, LimitsChoice, ParamValue, ScheduleChoice};

#[derive(Args)]
pub struct CallOptions {
    /// The pipeline, a .tin file or a link
    pub file: PathBuf,
    /// Data for an input: a file, a video (- for standard input, a .y4m file, or frames/%04d.png), numbers such as 2,1,1.5, or a folder, a quoted pattern or several --in to fill its last dimension; NAME= may be left out if there is only one
    #[arg(long = "in", value_name = "NAME=PATH")]
    pub inputs: Vec<OsString>,
    /// Take only this page or frame, from 1, of a file that has several
    #[arg(long, value_name = "N")]
    pub page: Option<NonZeroUsize>,
    /// How headerless dumps store a sample: u8, u10, u12, u14, u16, f32 and so on, with `be` for big-endian, or mipi10 or mipi12
    #[arg(long, value_name = "TYPE")]
    pub raw: Option<DumpFormat>,
    /// A value for a param
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = param)]
    pub params: Vec<(String, ParamValue)>,
    /// Which schedule to follow
    #[arg(long, default_value = "file")]
    schedule: ScheduleName,
    /// Which limits to plan for
    #[arg(long, default_value = "device")]
    limits: LimitsName,
    /// The most device memory that a run may take, in MiB; one that needs more goes in tiles
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    memory: Option<u32>,
    /// The adapter to run on or plan for: an index from `tintype info --list`, or part of a name
    #[arg(long, value_name = "INDEX|NAME")]
    pub device: Option<AdapterChoice>,
    /// How many threads the cpu back end uses, with the same results; by default one for each core
    #[arg(long, value_name = "N", value_parser = threads)]
    pub threads: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct SizedOptions {
    #[command(flatten)]
    pub call: CallOptions,
    /// Sizes in place of --in, as in W=1536,H=2560
    #[arg(long = "size", value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    pub sizes: Vec<(String, i32)>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum BackendName {
    /// The fastest GPU, or the CPU if there is none
    Auto,
    Vulkan,
    Metal,
    Dx12,
    /// NVIDIA's driver and NVRTC
    Cuda,
    /// All cores, with vector instructions
    Cpu,
    /// A plain, slow evaluator to judge the others by, which ignores a legal schedule
    Reference,
}

#[derive(Clone, Copy, ValueEnum)]
enum ScheduleName {
    /// The one in the file, or the automatic one if it has none
    File,
    /// The automatic one, whatever the file says
    Auto,
    /// Every Func with a bounded region at the root
    Naive,
}

#[derive(Clone, Copy, ValueEnum)]
enum LimitsName {
    /// The device's own, or with no device a typical desktop GPU's
    Device,
    /// A browser's defaults
    Webgpu,
    /// Those of the `cpu` back end
    Cpu,
}

impl CallOptions {
    pub fn schedule(&self) -> ScheduleChoice {
        match self.schedule {
            ScheduleName::File => ScheduleChoice::File,
            ScheduleName::Auto => ScheduleChoice::Auto,
            ScheduleName::Naive => ScheduleChoice::Naive,
        }
    }

    /// In bytes. Without `--memory` it is that of `limits`.
    pub fn memory_budget(&self, limits: Limits) -> u64 {
        self.memory.map_or(limits.limits.memory_bytes, |mebibytes| u64::from(mebibytes) << 20)
    }

    pub fn plans_for_cpu(&self) -> bool {
        matches!(self.limits, LimitsName::Cpu)
    }

    pub fn limits(&self) -> LimitsChoice {
        match self.limits {
            LimitsName::Device | LimitsName::Cpu => LimitsChoice::Device,
            LimitsName::Webgpu => LimitsChoice::WebGpu,
        }
    }
}

impl From<BackendName> for Backend {
    fn from(name: BackendName) -> Self {
        match name {
            BackendName::Auto => Self::Auto,
            BackendName::Vulkan => Self::Vulkan,
            BackendName::Metal => Self::Metal,
            BackendName::Dx12 => Self::Dx12,
            BackendName::Cuda => Self::Cuda,
            BackendName::Cpu => Self::Cpu,
            BackendName::Reference => Self::Reference,
        }
    }
}

fn threads(text: &str) -> Result<NonZeroUsize, String> {
    let threads = text.parse().ok().filter(|threads: &NonZeroUsize| threads.get() <= 1024);
    threads.ok_or_else(|| "expected a whole number from 1 to 1024".into())
}

pub fn param(text: &str) -> Result<(String, ParamValue), String> {
    let (name, value) = text
        .split_once('=')
        .ok_or("expected NAME=VALUE, as in amount=1.5; a list of numbers is for an input, as in `--in wb=2,1,1.5`")?;
    let value = value.trim();
    let parsed = value.parse().map(ParamValue::Bool).or_else(|_| number(value));
    Ok((
        name.trim().to_owned(),
        parsed
            .map_err(|_| format!("`{value}` is not a number, `true` or `false`; for an input, write `--in {text}`"))?,
    ))
}

/// Keeps the digits of a 64-bit integer that an `f64` would round, also where it is written as `1.5e18`.
fn number(text: &str) -> Result<ParamValue, ParseFloatError> {
    let rounded: f64 = text.parse()?;
    let exact = || {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.trim_end_matches('0');
        let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
        format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(10i128.checked_pow(zeros)?)
    };
    let may_be_rounded = (2f64.powi(53)..=2f64.powi(64)).contains(&rounded.abs());
    Ok(exact().filter(|_| may_be_rounded).map_or(ParamValue::Number(rounded), ParamValue::integer))
}

pub fn size(text: &str) -> Result<(String, i32), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=N, as in W=1536,H=2560")?;
    let size = value.trim().parse().ok().filter(|&size| size >= 0);
    Ok((name.trim().to_owned(), size.ok_or_else(|| format!("a size is a whole number from 0 to {}", i32::MAX))?))
}
