//! What the `--in`s of one input stand for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use tintype_runtime::files::{self, EXTENSIONS, Stack};
use tintype_runtime::{Diagnostic, Port};

use super::listing::{self, Depth, Entry, Skipped, has_extension};
use crate::access::Role;
use crate::failure::{Failure, FailureKind};

pub enum Data {
    File(PathBuf),
    /// Files that fill the last dimension.
    Stack(Vec<PathBuf>),
    /// Numbers, as in `2,1,1.5`.
    List(String),
    /// In a batch: a file for each of the batch's own.
    Paired(Partners),
}

impl Data {
    /// `batch` is how a batch lists its folders, if this is for one.
    pub fn of(input: &Port, arguments: &[PathBuf], batch: Option<Depth>) -> Result<Self, Failure> {
        let mut skipped = Skipped::default();
        let data = Self::list(input, arguments, batch, &mut skipped);
        skipped.report();
        data
    }

    fn list(input: &Port, arguments: &[PathBuf], batch: Option<Depth>, skipped: &mut Skipped) -> Result<Self, Failure> {
        let as_list = |path: &PathBuf| {
            path.to_str().filter(|text| files::is_list(text) && path.symlink_metadata().is_err()).map(str::to_owned)
        };
        let is_repeated = arguments.len() > 1;
        if is_repeated && (input.extents.len() == 1 || arguments.iter().any(|it| as_list(it).is_some())) {
            let hint = "give it one --in; only files can be repeated, to fill a last dimension";
            return Err(Failure::usage(format!("the input `{}` is given twice", input.name), hint));
        }
        let mut paths = Vec::new();
        for argument in arguments {
            if let Some(text) = as_list(argument) {
                return Ok(Self::List(text));
            }
            let pairing = batch.filter(|_| !is_repeated && argument.is_dir());
            match listing::expand(argument, pairing.unwrap_or(Depth::Flat), skipped).transpose()? {
                None if !is_repeated => return Ok(Self::File(argument.clone())),
                None => paths.push(argument.clone()),
                Some(entries) if pairing.is_some() => return Ok(Self::Paired(Partners::new(argument, entries))),
                Some(entries) => paths.extend(entries.into_iter().map(|entry| entry.path)),
            }
        }
        // An image needs two dimensions of its own.
        let is_image = |path: &PathBuf| has_extension(path, &EXTENSIONS) && !has_extension(path, &["npy"]);
        let lacks_room = input.extents.len() == 2 && paths.iter().any(is_image);
        let refusal = lacks_room.then(|| Stack::no_room(input, paths.len())).or(Stack::new(input, paths.len()).err());
        match refusal {
            None => Ok(Self::Stack(paths)),
            Some(_) if paths.len() == 1 => Ok(Self::File(paths.remove(0))),
            Some(error) => {
                let hint = "to run the pipeline on each in turn, put them after it in place of --in, and add --out-dir";
                Err(Failure::new(FailureKind::Usage, error.hint(hint)))
            }
        }
    }

    /// The files that the input called `name` may read.
    pub fn reads<'a>(&'a self, name: &'a str) -> Vec<(Role<'a>, &'a Path)> {
        let (role, paths): (_, Vec<&PathBuf>) = match self {
            Self::File(path) => (Role::Input(name), vec![path]),
            Self::Stack(paths) => (Role::Stacked(name), paths.iter().collect()),
            Self::List(_) => return vec![],
            Self::Paired(partners) => (Role::Batch, partners.by_name.values().flatten().collect()),
        };
        paths.into_iter().map(|path| (role, path.as_path())).collect()
    }
}

/// A folder's files, by their names without an extension.
pub struct Partners {
    folder: PathBuf,
    by_name: HashMap<PathBuf, Vec<PathBuf>>,
}

impl Partners {
    fn new(folder: &Path, entries: Vec<Entry>) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        entries.into_iter().for_each(|entry| by_name.entry(key(&entry)).or_default().push(entry.path));
        Self { folder: folder.into(), by_name }
    }

    /// The file with the name of `file`, whatever its extension. Among several, the one with that extension too.
    pub fn of(&self, file: &Entry, input: &Port) -> Result<&Path, Failure> {
        let (name, found) = (&input.name, self.by_name.get(&key(file)).map_or(&[][..], Vec::as_slice));
        let error = match (found.iter().find(|path| path.extension() == file.path.extension()), found) {
            (Some(path), _) | (None, [path]) => return Ok(path),
            (None, [first, second, ..]) => {
                let message = format!("both {} and {} could be its `{name}`", first.display(), second.display());
                Diagnostic::file(None, message).hint("move one of them away")
            }
            (None, []) => {
                let message = format!("there is no {}.* for the input `{name}`", self.folder.join(key(file)).display());
                Diagnostic::file(None, message).hint(format!(
                    "in a batch, a folder's files are paired by name; to stack them all, write `--in '{name}={}'`",
                    self.folder.join("*").display()
                ))
            }
        };
        Err(Failure::from(error).about(&file.path))
    }
}

fn key(entry: &Entry) -> PathBuf {
    entry.subfolder.join(entry.path.file_stem().unwrap_or_default())
}
