//! The sample data that a link names.

use tintype_runtime::files::{self, Decoded};
use tintype_runtime::link::{Link, Sample};
use tintype_runtime::{Diagnostic, Pipeline};

use crate::console;

/// Adds the data for the `wanted` inputs to `arrays`, which holds each with its index among the inputs.
pub fn add(
    link: &Link,
    pipeline: &Pipeline,
    wanted: &[(usize, Sample)],
    arrays: &mut Vec<(usize, Decoded)>,
) -> Result<(), Diagnostic> {
    // Photographs come first, since generated data takes its sizes from them.
    let mut wanted = wanted.to_vec();
    wanted.sort_by_key(|(_, sample)| matches!(sample, Sample::Pattern(_)));
    for (input, sample) in wanted {
        let port = &pipeline.inputs()[input];
        if link.left_out.contains(&port.name) {
            let (name, sample) = (&port.name, sample.name());
            console::eprintln(&format!(
                "note: the sender's own data for `{name}` is not in the link, so it gets `{sample}`"
            ));
        }
        let data = match sample {
            Sample::Photo(photo) => files::read(tintype_examples::photo(photo), port, photo.file_name(), None)?,
            Sample::Pattern(pattern) => {
                let known: Vec<_> = arrays.iter().map(|(input, data)| (*input, &data.array)).collect();
                pattern.generate(pipeline, input, &known, &link.params)?.into()
            }
        };
        arrays.push((input, data));
    }
    Ok(())
}
