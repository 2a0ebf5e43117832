//! Opening and saving the user's files.

use std::path::Path;
use std::sync::LazyLock;

use egui::DroppedFileHandle;
use tintype_runtime::files::{EXTENSIONS, OTHER_EXTENSIONS, has_extension};
use tintype_runtime::link::Link;
use tintype_runtime::{Imports, decode_text};

use super::{AppHandle, videos};
use crate::engine::InputSource;
use crate::model::{Command, Document, DocumentFile, NewDocument, Notice};
use crate::platform::{Destination, File, Video};

pub fn open_pipeline(app: &AppHandle) {
    deliver(app, async |app| {
        app.platform.pick_files(&["tin"], false).await?.pop().map(|file| opening(&file).map(Command::open)).transpose()
    });
}

/// Asks for a file to import, as `path` or else by its own name.
pub fn open_import(app: &AppHandle, path: Option<String>) {
    deliver(app, async |app| {
        let Some(file) = app.platform.pick_files(&["tin"], false).await?.pop() else { return Ok(None) };
        let text = opening(&file)?.link.source;
        Ok(Some(match path {
            Some(path) => Command::EditImport { path, text: Some(text) },
            None => Command::Import { name: file.name, text },
        }))
    });
}

static DATA_EXTENSIONS: LazyLock<Vec<&str>> = LazyLock::new(|| [&EXTENSIONS[..], &OTHER_EXTENSIONS].concat());

/// With `takes_several`, the files that are picked fill the input's last dimension.
pub fn open_data(app: &AppHandle, input: String, takes_several: bool) {
    deliver(app, async move |app| {
        let files = app.platform.pick_files(&DATA_EXTENSIONS, takes_several).await?;
        if let Some(video) = files.iter().find(|file| Video::is_file_name(file.name.as_ref())) {
            return Err(videos::not_an_image(app, &video.name));
        }
        Ok(InputSource::of_files(files).map(|data| Command::SetInput { name: input, data: Some(data) }))
    });
}

/// Takes the files that were dropped together.
pub fn receive(app: &AppHandle, dropped: Vec<DroppedFileHandle>) {
    let (films, others): (Vec<_>, Vec<_>) = dropped.into_iter().partition(|it| Video::is_file_name(it.path()));
    films.into_iter().for_each(|film| videos::receive(app, film));
    if others.is_empty() {
        return;
    }
    deliver(app, async |app| {
        let mut data = Vec::new();
        for dropped in others {
            let file = app.platform.read_dropped(dropped).await?;
            if has_extension(&file.name, &["tin"]) {
                app.send(Command::DropText(opening(&file)?))
            } else {
                data.push(file)
            }
        }
        Ok(InputSource::of_files(data).map(Command::Receive))
    });
}

/// Asks for a path if `save_as` is set or the text has no file yet. It never overwrites a text that the user hasn't
/// seen.
pub fn save_pipeline(app: &AppHandle, document: &Document, save_as: bool) {
    let (text, document_id) = (document.source.clone(), document.id);
    let name = document.name().unwrap_or("pipeline.tin".into());
    let file = document.file.clone().filter(|_| !save_as);
    let (imports, on_disk) = (document.imports.clone(), file.as_ref().map(|file| file.imports.clone()));
    deliver(app, async move |app| {
        let refusal = |cause: String| format!("{name} was not saved: {cause}");
        if let Some(file) = &file
            && let Some(theirs) = outside_edit(app, file).await.map_err(refusal)?.filter(|theirs| *theirs != text)
        {
            app.send(Command::ChangedOnDisk { path: file.path.clone(), text: theirs });
            // The conflict banner then asks which text to keep.
            return Ok(Some(Command::Notify(Notice::done(refusal("it has changed on disk.".into())))));
        }
        let destination = file.map_or(Destination::Ask(name), |file| Destination::Path(file.path));
        let path = app.platform.save_file(destination, text.clone().into_bytes()).await?;
        let saved = || path.clone().map(|path| Command::Saved { document_id, path, text: text.clone() });
        match &path {
            Some(path) if !imports.is_empty() => {
                // The imports belong to that file, so the document must have it first.
                saved().into_iter().for_each(|command| app.send(command));
                save_imports(app, path, imports, on_disk.unwrap_or_default()).await?;
            }
            None if !app.platform.is_desktop() => {
                for (path, text) in imports {
                    let name = path.rsplit('/').next().unwrap_or_default().to_owned();
                    app.platform.save_file(Destination::Ask(name), text.into_bytes()).await?;
                }
            }
            _ => {}
        }
        Ok(saved())
    });
}

/// Writes those that have changed, beside `file`. It replaces only a text that is `known` to the document.
async fn save_imports(app: &AppHandle, file: &Path, imports: Imports, known: Imports) -> Result<(), String> {
    for (path, own) in imports.into_iter().filter(|(path, own)| known.get(path) != Some(own)) {
        // A link may have come with any paths.
        if path.starts_with("../") && !known.contains_key(&path) {
            return Err(format!("`{path}` was not saved, since it would lie outside the pipeline's folder."));
        }
        let target = file.with_file_name(&path);
        let found = app.platform.read_file(&target).await?.map(|found| decode_text(&found.bytes, &found.name));
        let found = found.transpose().map_err(|error| format!("`{path}` was not saved: {}.", error.message))?;
        let text = match found.filter(|found| known.get(&path) != Some(found)) {
            Some(unseen) => unseen,
            None => app.platform.save_file(Destination::Path(target), own.clone().into_bytes()).await.map(|_| own)?,
        };
        app.send(Command::ImportChangedOnDisk { file: file.into(), path, text });
    }
    Ok(())
}

/// The file's text, if it has a change that the user hasn't seen. The watcher can't be relied on: it lags, and skips
/// what isn't text.
async fn outside_edit(app: &AppHandle, file: &DocumentFile) -> Result<Option<String>, String> {
    let Some(found) = app.platform.read_file(&file.path).await? else { return Ok(None) };
    let text = decode_text(&found.bytes, &found.name)
        .map_err(|error| format!("it has changed on disk, and {}. Use Save as.", error.message))?;
    Ok((text != file.text || file.conflicts).then_some(text))
}

fn opening(file: &File) -> Result<NewDocument, String> {
    let text =
        decode_text(&file.bytes, &file.name).map_err(|error| format!("Nothing was opened: {}.", error.message))?;
    Ok(NewDocument { path: file.path.clone(), name: Some(file.name.clone()), ..Link::new(text).into() })
}

fn deliver(app: &AppHandle, work: impl AsyncFnOnce(&AppHandle) -> Result<Option<Command>, String> + Send + 'static) {
    app.job(async move |app| {
        let command = work(&app).await.unwrap_or_else(|failure| Some(Command::Notify(Notice::error(failure))));
        command.into_iter().for_each(|command| app.send(command));
    });
}
