//! `tintype info`: the back ends, the adapters and what a request for a device gives.

mod human;
mod raw;
mod text;

use std::time::Instant;

use clap::Args;
use pollster::block_on;
use serde::Serialize;
use tintype_runtime::info::Report;
use tintype_runtime::{AdapterChoice, DiskCache};

use crate::console;
use crate::failure::Failure;

#[derive(Args)]
pub struct InfoOptions {
    /// Only each adapter's index, back end, type and name; creates no device
    #[arg(long, conflicts_with_all = ["properties", "measure"])]
    list: bool,
    /// Only this adapter: an index from --list, or part of a name
    #[arg(long, value_name = "INDEX|NAME")]
    device: Option<AdapterChoice>,
    /// Only the properties of --raw with this in their key, as in max_buffer_size or subgroup
    #[arg(long = "prop", value_name = "NAME", value_delimiter = ',')]
    properties: Vec<String>,
    /// Also measure bandwidth, FLOP/s and the cost of a dispatch, which later schedules go by; takes a few seconds an adapter
    #[arg(long)]
    measure: bool,
    /// One property a line: its key, a tab and its exact value
    #[arg(long, conflicts_with = "json")]
    raw: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn info(options: &InfoOptions) -> Result<(), Failure> {
    let report = block_on(gather(options))?;
    let text = if options.list {
        list(&report, options)?
    } else if options.raw || !options.properties.is_empty() {
        properties(&report, options)?
    } else if options.json {
        json(&report)?
    } else if options.device.is_some() {
        human::adapter(&report.adapters[0])
    } else {
        human::report(&report)
    };
    console::print(text.as_bytes())
}

async fn gather(options: &InfoOptions) -> Result<Report, Failure> {
    let mut report = Report::list().await;
    if let Some(choice) = &options.device {
        report.keep(choice)?;
    }
    if options.list {
        return Ok(report);
    }
    if options.measure {
        let start = Instant::now();
        report.measure(|| start.elapsed()).await;
        DiskCache::for_user().inspect(|disk| report.save_speeds(disk));
        if options.device.is_none() {
            report.measure_cpu(|| start.elapsed()).await?;
        }
    } else {
        report.try_adapters().await;
    }
    if options.device.is_none() {
        report.try_requests().await;
    }
    Ok(report)
}

fn list(report: &Report, options: &InfoOptions) -> Result<String, Failure> {
    if options.json {
        return json(&report.adapters.iter().map(raw::summary).collect::<Vec<_>>());
    }
    if report.adapters.is_empty() {
        console::eprintln("note: no adapter was found");
    }
    Ok(if options.raw { raw::list(&report.adapters) } else { human::list(&report.adapters) })
}

fn properties(report: &Report, options: &InfoOptions) -> Result<String, Failure> {
    let mut properties = raw::properties(report);
    if options.device.is_some() {
        properties.retain(|property| property.key.starts_with("adapter."));
    }
    for name in options.properties.iter().filter(|name| !properties.iter().any(|property| property.matches(name))) {
        let message = format!("no property has `{name}` in its key");
        // An adapter's properties are missing, and not misspelt, when there is none to describe or measure.
        if report.adapters.iter().all(|adapter| adapter.failure.is_some()) {
            console::eprintln(&format!("note: {message}, and no adapter works"));
        } else {
            return Err(Failure::usage(message, "`tintype info --raw` shows every key, and `--measure` adds speeds"));
        }
    }
    if !options.properties.is_empty() {
        properties.retain(|property| options.properties.iter().any(|name| property.matches(name)));
    }
    if options.json {
        return json(
            &properties.into_iter().map(|property| (property.key, property.value)).collect::<serde_json::Map<_, _>>(),
        );
    }
    Ok(properties.iter().map(|property| format!("{property}\n")).collect())
}

fn json(data: &impl Serialize) -> Result<String, Failure> {
    let text = serde_json::to_string_pretty(data);
    text.map(|text| text + "\n").map_err(|error| Failure::io(format!("can't write the report as JSON: {error}")))
}
