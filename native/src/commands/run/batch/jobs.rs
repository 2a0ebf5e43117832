//! Which files a batch reads, and where each one's outputs go.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use tintype_runtime::Pipeline;
use tintype_runtime::files::{self, FileFormat, Format, TableFormat};

use crate::access::Access;
use crate::call::listing::{self, Depth, Entry, Skipped, has_extension};
use crate::call::outputs::Destination;
use crate::call::requests::{self, Request, Subject};
use crate::commands::run::RunOptions;
use crate::commands::run::sweep::Variant;
use crate::failure::Failure;

#[derive(Args)]
pub struct BatchOptions {
    /// Files, or folders or patterns of them, to run the pipeline on one by one
    #[arg(value_name = "DATA")]
    pub files: Vec<PathBuf>,
    /// The folder for the outputs of DATA; it is made if need be
    #[arg(long, value_name = "FOLDER", requires = "files")]
    pub out_dir: Option<PathBuf>,
    /// The format for --out-dir; the default is png for pictures made from images, csv for tables, and otherwise npy. For `--out -`: y4m or raw
    #[arg(long, ignore_case = true, value_parser = ["png", "jpg", "jpeg", "tif", "tiff", "exr", "webp", "npy", "csv", "json", "y4m", "raw"])]
    pub format: Option<String>,
    /// Save only these outputs, or other Funcs, in --out-dir
    #[arg(long, value_name = "NAME", requires = "out_dir")]
    pub only: Vec<String>,
    /// Enter the subfolders of DATA, and mirror them in --out-dir
    #[arg(short, long, requires = "files")]
    recursive: bool,
}

pub struct Job<'a> {
    pub file: &'a Entry,
    /// For each variant of a sweep.
    pub destinations: Vec<Vec<Destination>>,
}

impl BatchOptions {
    pub fn depth(&self) -> Depth<'_> {
        if self.recursive { Depth::Recursive(self.out_dir.as_deref()) } else { Depth::Flat }
    }

    /// Returns the files to run on, and the number of skipped entries, which it also names in a note.
    pub fn list_files(&self) -> Result<(Vec<Entry>, usize), Failure> {
        let mut skipped = Skipped::default();
        let lists = self.files.iter().map(|argument| {
            let alone = || Ok(vec![Entry { path: argument.clone(), subfolder: PathBuf::new() }]);
            listing::expand(argument, self.depth(), &mut skipped).unwrap_or_else(alone)
        });
        let lists = lists.collect::<Result<Vec<_>, _>>();
        let skipped = skipped.report();
        Ok((lists?.into_iter().flatten().collect(), skipped))
    }

    /// The folder for the outputs of `file`.
    fn folder_for(&self, file: &Entry) -> PathBuf {
        self.out_dir.iter().chain(Some(&file.subfolder).filter(|it| !it.as_os_str().is_empty())).collect()
    }

    /// All the folders that the batch writes in.
    pub fn folders(&self, files: &[Entry]) -> BTreeSet<PathBuf> {
        let mirrored = files.iter().map(|file| self.folder_for(file));
        self.out_dir.clone().map_or_else(BTreeSet::new, |folder| mirrored.chain([folder]).collect())
    }
}

/// What a batch saves.
pub struct Products {
    /// Each is one table for all the files.
    tables: Vec<(Request, PathBuf)>,
    /// How many of those `--out` names. The rest are in `--out-dir`.
    named: usize,
    /// Each gets a file for every file.
    arrays: Vec<Subject>,
}

impl Products {
    pub fn of(pipeline: &Pipeline, options: &RunOptions) -> Result<Self, Failure> {
        let (batch, mut tables) = (&options.batch, requests::parse(pipeline, &options.outputs)?);
        if let Some((_, path)) = tables.iter().find(|(request, _)| matches!(request.format, FileFormat::Array(_))) {
            let message =
                format!("in a batch, --out names one table for all the files, and {} is none", path.display());
            return Err(Failure::usage(
                message,
                "end it in .csv or .json; --out-dir takes a file for each, and --only chooses which",
            ));
        }
        let named = tables.len();
        let Some(folder) = &batch.out_dir else { return Ok(Self { tables, named, arrays: vec![] }) };
        let mut chosen = Vec::new();
        for name in batch.only.iter().flat_map(|names| split_names(names)) {
            let subject = Subject::named(pipeline, name)?;
            chosen.extend((!chosen.contains(&subject)).then_some(subject));
        }
        if chosen.is_empty() {
            chosen.extend(
                requests::unsaved(pipeline, tables.iter().flat_map(|(it, _)| &it.subjects))
                    .into_iter()
                    .map(Subject::Output),
            );
        }
        // A table's format is for the numbers among the outputs, if there are any.
        let (asked, mut arrays) = (batch.format.as_deref().and_then(TableFormat::from_extension), Vec::new());
        let has_numbers = chosen.iter().any(|subject| !is_picture(pipeline, subject));
        for subject in chosen {
            let is_table =
                matches!(&subject, Subject::Output(group) if group.is_table && !is_picture(pipeline, &subject));
            let is_npy = batch.format.as_deref().and_then(Format::from_extension) == Some(Format::Npy);
            let asked = asked.filter(|_| !has_numbers || !is_picture(pipeline, &subject));
            match asked.or((is_table && !is_npy).then_some(TableFormat::Csv)) {
                Some(format) => {
                    let path = folder.join(format!("{}.{}", subject.name(), format.extension()));
                    tables.push((Request { subjects: vec![subject], format: FileFormat::Table(format) }, path));
                }
                None => arrays.push(subject),
            }
        }
        Ok(Self { tables, named, arrays })
    }

    pub fn subjects(&self) -> impl Iterator<Item = &Subject> + Clone {
        self.tables.iter().flat_map(|(request, _)| &request.subjects).chain(&self.arrays)
    }

    /// A table whose name the user didn't choose must not replace a file beside the inputs.
    pub fn table_destinations(
        &self,
        options: &RunOptions,
        variant: &Variant,
        access: &mut Access,
    ) -> Result<Vec<Destination>, Failure> {
        let (named, implied) = self.tables.split_at(self.named);
        let mut destinations = options.destinations(named, variant, access)?;
        for (request, path) in implied {
            let path = variant.path(path);
            if !options.skips_with_note(&path) {
                destinations.push(
                    options.destination(request, access.batch_output(request.subjects[0].name().as_ref(), &path)?),
                );
            }
        }
        Ok(destinations)
    }

    /// Leaves out the files that `--skip-existing` keeps.
    pub fn job<'a>(
        &self,
        file: &'a Entry,
        (pipeline, options): (&Pipeline, &RunOptions),
        variants: &[Variant],
        access: &mut Access,
    ) -> Result<Job<'a>, Failure> {
        let (groups, mut destinations) = (pipeline.ir().output_groups(), Vec::new());
        let asked = options.batch.format.as_deref().filter(|it| Format::from_extension(it).is_some());
        for variant in variants {
            let mut own = Vec::new();
            for subject in &self.arrays {
                let is_picture = is_picture(pipeline, subject) && !has_extension(&file.path, &["npy", "csv", "tsv"]);
                let extension = asked.unwrap_or(if is_picture { "png" } else { "npy" });
                // A name doesn't depend on `--only`, so that batches for different outputs can share a folder.
                let mut name = file.path.file_stem().unwrap_or_default().to_owned();
                if !matches!(&groups[..], [only] if only.name == subject.name()) {
                    name.push(format!(".{}", subject.name()));
                }
                name.push(format!(".{extension}"));
                let path = variant.path(&options.batch.folder_for(file).join(name));
                let format = FileFormat::Array(Format::from_extension(extension).unwrap_or(Format::Npy));
                if !options.skips(&path) {
                    let request = Request { subjects: vec![subject.clone()], format };
                    own.push(options.destination(&request, access.batch_output(&file.path, &path)?));
                }
            }
            destinations.push(own);
        }
        Ok(Job { file, destinations })
    }
}

impl Job<'_> {
    pub fn path(&self) -> &Path {
        &self.file.path
    }
}

/// Splits at commas, but for those in a family's index, as in `f[1, 2]`.
fn split_names(names: &str) -> impl Iterator<Item = &str> {
    let mut is_in_index = false;
    names.split(move |c| {
        is_in_index = c == '[' || is_in_index && c != ']';
        c == ',' && !is_in_index
    })
}

fn is_picture(pipeline: &Pipeline, subject: &Subject) -> bool {
    match subject {
        Subject::Output(group) => {
            group.rows.is_none() && group.columns.len() == 1 && files::is_image_shaped(&requests::port(pipeline, group))
        }
        // An intermediate's values may have any range, and its region any shape.
        Subject::Func(_) => false,
    }
}
