//! The kinds of GPU that have a preset, and which of them a device's name suggests.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A vendor's GPUs of roughly one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GpuClass {
    NvidiaDataCentre,
    NvidiaDiscrete,
    NvidiaIntegrated,
    AmdDiscrete,
    AmdIntegrated,
    IntelDiscrete,
    IntelIntegrated,
    /// The Pro, Max and Ultra chips.
    AppleLarge,
    Apple,
    /// Adreno, Mali, PowerVR and the like, and Apple's A series.
    Phone,
    /// Taken for a laptop's.
    Unknown,
}

/// Words that name a vendor or one of its lines, in a driver's name for a device or in a browser's `GPUAdapterInfo`.
const NVIDIA: &[&str] = &["nvidia", "geforce", "quadro", "tesla"];
const NVIDIA_DATA_CENTRE: &[&str] =
    &["hopper", "a100", "a800", "h100", "h200", "h800", "gh200", "b200", "b300", "gb200", "gb300"];
const AMD: &[&str] = &["amd", "radeon"];
const INTEL_DISCRETE: &[&str] = &["12hp", "2hpg"];
const PHONE: &[&str] =
    &["qualcomm", "adreno", "arm", "mali", "immortalis", "img", "powervr", "samsung", "xclipse", "broadcom", "v3d"];

impl GpuClass {
    pub const ALL: [Self; 11] = [
        Self::NvidiaDataCentre,
        Self::NvidiaDiscrete,
        Self::NvidiaIntegrated,
        Self::AmdDiscrete,
        Self::AmdIntegrated,
        Self::IntelDiscrete,
        Self::IntelIntegrated,
        Self::AppleLarge,
        Self::Apple,
        Self::Phone,
        Self::Unknown,
    ];

    /// `description` is the device's name, or in a browser its vendor and architecture. A browser doesn't say whether
    /// the GPU is integrated.
    pub fn identify(description: &str, is_integrated: Option<bool>) -> Self {
        let description = description.to_ascii_lowercase();
        let words = || description.split(|c: char| !c.is_ascii_alphanumeric());
        let has = |names: &[&str]| words().any(|word| names.contains(&word));
        let is_a_series =
            |word: &str| word.strip_prefix('a').is_some_and(|number| number.starts_with(char::is_numeric));
        match is_integrated {
            _ if has(NVIDIA) && has(NVIDIA_DATA_CENTRE) => Self::NvidiaDataCentre,
            Some(true) if has(NVIDIA) => Self::NvidiaIntegrated,
            _ if has(NVIDIA) => Self::NvidiaDiscrete,
            Some(false) if has(AMD) => Self::AmdDiscrete,
            _ if has(AMD) => Self::AmdIntegrated,
            _ if has(&["intel"]) && (is_integrated == Some(false) || has(INTEL_DISCRETE)) => Self::IntelDiscrete,
            _ if has(&["intel"]) => Self::IntelIntegrated,
            _ if has(&["apple"]) && words().any(is_a_series) => Self::Phone,
            _ if has(&["apple"]) && has(&["pro", "max", "ultra"]) => Self::AppleLarge,
            _ if has(&["apple"]) => Self::Apple,
            _ if has(PHONE) => Self::Phone,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for GpuClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NvidiaDataCentre => "NVIDIA, data centre",
            Self::NvidiaDiscrete => "NVIDIA, discrete",
            Self::NvidiaIntegrated => "NVIDIA, integrated",
            Self::AmdDiscrete => "AMD, discrete",
            Self::AmdIntegrated => "AMD, integrated",
            Self::IntelDiscrete => "Intel, discrete",
            Self::IntelIntegrated => "Intel, integrated",
            Self::AppleLarge => "Apple Pro, Max or Ultra",
            Self::Apple => "Apple",
            Self::Phone => "phone",
            Self::Unknown => "laptop",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::GpuClass::{self, *};

    #[test]
    fn drivers_and_browsers_name_their_class() {
        let (discrete, integrated, browser) = (Some(false), Some(true), None);
        let cases = [
            ("NVIDIA H100 80GB HBM3", discrete, NvidiaDataCentre),
            ("NVIDIA A100-SXM4-40GB", discrete, NvidiaDataCentre),
            ("NVIDIA RTX A1000 Laptop GPU", discrete, NvidiaDiscrete),
            ("Tesla T4", discrete, NvidiaDiscrete),
            ("NVIDIA Tegra Orin (nvgpu)", integrated, NvidiaIntegrated),
            ("AMD Radeon RX 7600 (RADV NAVI33)", discrete, AmdDiscrete),
            ("AMD Radeon 780M Graphics", integrated, AmdIntegrated),
            ("Intel(R) Arc(TM) A750 Graphics", discrete, IntelDiscrete),
            ("Intel(R) Arc(TM) Graphics", integrated, IntelIntegrated),
            ("Apple M2", integrated, Apple),
            ("Apple M3 Max", integrated, AppleLarge),
            ("Apple A17 Pro GPU", integrated, Phone),
            ("Adreno (TM) 740", integrated, Phone),
            ("Mali-G710", integrated, Phone),
            ("nvidia hopper", browser, NvidiaDataCentre),
            ("nvidia lovelace", browser, NvidiaDiscrete),
            ("amd rdna-3", browser, AmdIntegrated),
            ("intel gen-12lp", browser, IntelIntegrated),
            ("intel gen-12hp", browser, IntelDiscrete),
            ("apple metal-3", browser, Apple),
            ("arm valhall", browser, Phone),
            ("img-tec rogue", browser, Phone),
            ("", browser, Unknown),
        ];
        for (description, is_integrated, class) in cases {
            assert_eq!(GpuClass::identify(description, is_integrated), class, "{description}");
        }
    }
}
