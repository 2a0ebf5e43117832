//! Opening and saving the user's files.

use std::sync::LazyLock;

use egui::DroppedFileHandle;
use tintype_runtime::decode_text;
use tintype_runtime::link::Link;

use crate::model::{Command, Document, Notice, OnDisk, Opening, Origin};
use crate::platform::{Destination, File, Host};

pub fn open_pipeline(host: &Host) {
    deliver(host, async |host| host.platform.pick_file(&["tin"]).await?.map(|file| opening(&file)).transpose());
}

static DATA_EXTENSIONS: LazyLock<Vec<&str>> =
    LazyLock::new(|| [&tintype_runtime::files::EXTENSIONS[..], &["cube"]].concat());

pub fn open_data(host: &Host, input: String) {
    deliver(host, async |host| {
        let file = host.platform.pick_file(&DATA_EXTENSIONS).await?;
        Ok(file.map(|file| Command::SetInput { name: input, origin: Some(Origin::File(file)) }))
    });
}

pub fn receive(host: &Host, dropped: DroppedFileHandle) {
    deliver(host, async |host| {
        let file = host.platform.read_dropped(dropped).await?;
        let is_pipeline = file.name.to_lowercase().ends_with(".tin");
        if is_pipeline { opening(&file).map(Some) } else { Ok(Some(Command::Receive(file))) }
    });
}

/// Asks where, if `elsewhere` is set or the text has no file yet. It never overwrites a text that the user hasn't seen.
pub fn save_pipeline(host: &Host, document: &Document, elsewhere: bool) {
    let (text, opened) = (document.source.clone(), document.opened);
    let name = document.file_name().unwrap_or("pipeline.tin".into());
    let file = document.file.clone().filter(|_| !elsewhere);
    deliver(host, async move |host| {
        let refusal = |cause: String| format!("{name} was not saved: {cause}");
        if let Some(file) = &file
            && let Some(theirs) = outside_edit(host, file).await.map_err(refusal)?.filter(|theirs| *theirs != text)
        {
            host.send(Command::ChangedOnDisk { path: file.path.clone(), text: theirs });
            // A banner stays, and asks which text to keep.
            return Ok(Some(Command::Notify(Notice::done(refusal("it has changed on disk.".into())))));
        }
        let destination = file.map_or(Destination::Ask(name), |file| Destination::Path(file.path));
        let path = host.platform.save_file(destination, text.clone().into_bytes()).await?;
        Ok(path.map(|path| Command::Saved { opened, path, text }))
    });
}

/// The file's text, unless the user knows of it. The watcher may be behind, and passes over what isn't text.
async fn outside_edit(host: &Host, file: &OnDisk) -> Result<Option<String>, String> {
    let Some(found) = host.platform.read_file(&file.path).await? else { return Ok(None) };
    let text = decode_text(&found.bytes, &found.name)
        .map_err(|error| format!("it has changed on disk, and {}. Use Save as.", error.message))?;
    Ok((text != file.text || file.conflicts).then_some(text))
}

fn opening(file: &File) -> Result<Command, String> {
    let text =
        decode_text(&file.bytes, &file.name).map_err(|error| format!("Nothing was opened: {}.", error.message))?;
    Ok(Command::open(Opening { path: file.path.clone(), ..Link::new(text).into() }))
}

fn deliver(host: &Host, work: impl AsyncFnOnce(&Host) -> Result<Option<Command>, String> + Send + 'static) {
    host.job(async move |host| {
        let command = work(&host).await.unwrap_or_else(|failure| Some(Command::Notify(Notice::error(failure))));
        command.into_iter().for_each(|command| host.send(command));
    });
}
