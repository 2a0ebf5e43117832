//! The tables that gather the numbers of all of a batch's files.

use tintype_runtime::files::{FileFormat, Table};

use crate::access::save_all;
use crate::call::outputs::Destination;
use crate::failure::Failure;

pub struct BatchTable {
    pub destination: Destination,
    /// The index of the sweep's variant that it is for.
    pub variant: usize,
    /// Each file's name and results.
    pub runs: Vec<(String, Vec<Table>)>,
}

/// Saves all or none.
pub fn save(tables: &[BatchTable]) -> Result<(), Failure> {
    let mut encoded = Vec::new();
    for BatchTable { destination, runs, .. } in tables {
        if let FileFormat::Table(format) = destination.request.format {
            encoded.push((&destination.out, format.encode_batch(runs)?));
        }
    }
    save_all(&encoded)
}
