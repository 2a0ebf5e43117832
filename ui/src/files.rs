//! Opening and saving the user's files.

use egui::DroppedFileHandle;
use tintype_runtime::link::Link;

use crate::model::{Command, Document, Notice, Opening, Origin};
use crate::platform::{Destination, File, Host};

pub fn open_pipeline(host: &Host) {
    deliver(host, async |host| host.platform.pick_file(&["tin"]).await?.map(|file| opening(&file)).transpose());
}

pub fn open_data(host: &Host, input: String) {
    deliver(host, async |host| {
        let file = host.platform.pick_file(&tintype_runtime::files::EXTENSIONS).await?;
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

/// Asks where, if `elsewhere` is set or the text has no file yet.
pub fn save_pipeline(host: &Host, document: &Document, elsewhere: bool) {
    let text = document.source.clone();
    let destination = match document.file.as_ref().filter(|_| !elsewhere) {
        Some(file) => Destination::Path(file.path.clone()),
        None => Destination::Ask(document.file_name().unwrap_or("pipeline.tin".into())),
    };
    deliver(host, async |host| {
        let path = host.platform.save_file(destination, text.clone().into_bytes()).await?;
        Ok(path.map(|path| Command::Saved { path, text }))
    });
}

fn opening(file: &File) -> Result<Command, String> {
    let text = str::from_utf8(&file.bytes).map_err(|_| format!("{} is not UTF-8 text.", file.name))?;
    Ok(Command::Open(Opening { link: Link::new(text), path: file.path.clone() }))
}

fn deliver(host: &Host, work: impl AsyncFnOnce(&Host) -> Result<Option<Command>, String> + Send + 'static) {
    host.job(async move |host| {
        let command = work(&host).await.unwrap_or_else(|failure| Some(Command::Notify(Notice::error(failure))));
        command.into_iter().for_each(|command| host.send(command));
    });
}
