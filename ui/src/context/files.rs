//! Opening and saving the user's files.

use std::sync::LazyLock;

use egui::DroppedFileHandle;
use tintype_runtime::decode_text;
use tintype_runtime::files::{EXTENSIONS, OTHER_EXTENSIONS, has_extension};
use tintype_runtime::link::Link;

use super::{AppHandle, videos};
use crate::engine::InputSource;
use crate::model::{Command, Document, DocumentFile, NewDocument, Notice};
use crate::platform::{Destination, File, Video};

pub fn open_pipeline(app: &AppHandle) {
    deliver(app, async |app| app.platform.pick_files(&["tin"], false).await?.first().map(opening).transpose());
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
            if has_extension(&file.name, &["tin"]) { app.send(opening(&file)?) } else { data.push(file) }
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
        Ok(path.map(|path| Command::Saved { document_id, path, text }))
    });
}

/// The file's text, if it has a change that the user hasn't seen. The watcher can't be relied on: it lags, and skips
/// what isn't text.
async fn outside_edit(app: &AppHandle, file: &DocumentFile) -> Result<Option<String>, String> {
    let Some(found) = app.platform.read_file(&file.path).await? else { return Ok(None) };
    let text = decode_text(&found.bytes, &found.name)
        .map_err(|error| format!("it has changed on disk, and {}. Use Save as.", error.message))?;
    Ok((text != file.text || file.conflicts).then_some(text))
}

fn opening(file: &File) -> Result<Command, String> {
    let text =
        decode_text(&file.bytes, &file.name).map_err(|error| format!("Nothing was opened: {}.", error.message))?;
    Ok(Command::open(NewDocument { path: file.path.clone(), name: Some(file.name.clone()), ..Link::new(text).into() }))
}

fn deliver(app: &AppHandle, work: impl AsyncFnOnce(&AppHandle) -> Result<Option<Command>, String> + Send + 'static) {
    app.job(async move |app| {
        let command = work(&app).await.unwrap_or_else(|failure| Some(Command::Notify(Notice::error(failure))));
        command.into_iter().for_each(|command| app.send(command));
    });
}
