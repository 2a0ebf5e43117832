//! The playground's platform, by way of `www/host.js`.

use std::future::ready;
use std::path::PathBuf;
use std::time::Duration;

use eframe::egui::{Context, DroppedFileHandle, Theme};
use tintype_ui::platform::{
    Destination, File, HistoryEntry, LocalFuture, MemoryStorage, Message, Platform, Storage, StorageError, Stores, Task,
};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_futures::js_sys::{self, Date, Math, Uint8Array};

use crate::error::message;

#[wasm_bindgen(raw_module = "./host.js")]
extern "C" {
    fn page() -> String;
    #[wasm_bindgen(js_name = showAddress)]
    fn show_address(fragment: &str, state: &str, is_new: bool);
    #[wasm_bindgen(js_name = copyText)]
    fn copy_text(text: &str, is_dark: bool) -> js_sys::Promise;
    #[wasm_bindgen(catch, js_name = fetchBytes)]
    async fn fetch_bytes(path: &str) -> Result<JsValue, JsValue>;
    fn download(name: &str, bytes: &[u8]);

    type Picked;
    #[wasm_bindgen(method, getter)]
    fn name(picked: &Picked) -> String;
    #[wasm_bindgen(method, getter)]
    fn bytes(picked: &Picked) -> Vec<u8>;
    #[wasm_bindgen(catch, js_name = pickFiles)]
    async fn pick_files(accept: &str, multiple: bool) -> Result<JsValue, JsValue>;

    #[wasm_bindgen(js_name = persistStorage)]
    fn persist_storage();

    type WebStorage;
    #[wasm_bindgen(catch)]
    fn storage(is_shared: bool) -> Result<WebStorage, JsValue>;
    #[wasm_bindgen(catch, method, js_name = getItem)]
    fn get(storage: &WebStorage, key: &str) -> Result<Option<String>, JsValue>;
    #[wasm_bindgen(catch, method, js_name = setItem)]
    fn set(storage: &WebStorage, key: &str, value: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(catch, method, js_name = removeItem)]
    fn remove(storage: &WebStorage, key: &str) -> Result<(), JsValue>;
}

#[wasm_bindgen(raw_module = "./adapters.js")]
extern "C" {
    #[wasm_bindgen(js_name = describeAdapters)]
    async fn describe_adapters() -> JsValue;
}

pub struct Browser {
    is_embedded: bool,
    after_job: fn(),
}

impl Browser {
    pub fn new(is_embedded: bool, after_job: fn()) -> Self {
        Self { is_embedded, after_job }
    }
}

impl Platform for Browser {
    fn spawn(&self, task: Task) {
        let (job, after_job) = (task(), self.after_job);
        wasm_bindgen_futures::spawn_local(async move {
            job.await;
            after_job();
        });
    }

    fn ask(&self, question: Message) -> LocalFuture<Result<Vec<u8>, String>> {
        Box::pin(crate::worker::ask(question))
    }

    fn cpu_workers(&self) -> usize {
        crate::worker::cpu_workers()
    }

    fn now(&self) -> Duration {
        crate::worker::now()
    }

    fn storage(&self) -> Stores {
        // An iframe would share the drafts of the playground's own tabs.
        let store = |is_shared| -> Box<dyn Storage> {
            if self.is_embedded { Box::new(MemoryStorage::default()) } else { Box::new(Store { is_shared }) }
        };
        let (now, seed) = (|| Date::now() as u64 / 1000, (Math::random() * 2f64.powi(53)) as u64);
        Stores { shared: store(true), tab: store(false), now, seed }
    }

    fn fetch(&self, path: &str) -> LocalFuture<Result<Vec<u8>, String>> {
        let path = path.to_owned();
        Box::pin(async move { Ok(Uint8Array::from(fetch_bytes(&path).await.map_err(message)?).to_vec()) })
    }

    fn pick_files(
        &self,
        extensions: &'static [&'static str],
        takes_several: bool,
    ) -> LocalFuture<Result<Vec<File>, String>> {
        Box::pin(async move {
            let picked = pick_files(&format!(".{}", extensions.join(",.")), takes_several).await;
            let picked = picked.map_err(|error| format!("The file can't be read: {}", message(error)))?;
            let all: js_sys::Array = picked.unchecked_into();
            let picked = all.iter().map(JsCast::unchecked_into::<Picked>);
            Ok(picked.map(|picked| File { name: picked.name(), path: None, bytes: picked.bytes().into() }).collect())
        })
    }

    fn read_dropped(&self, file: DroppedFileHandle) -> LocalFuture<Result<File, String>> {
        Box::pin(async move {
            let name = file.path().display().to_string();
            let bytes = file.bytes_async().await.map_err(|reason| format!("{name} can't be read: {reason}"))?;
            Ok(File { name, path: None, bytes: bytes.into() })
        })
    }

    fn save_file(&self, to: Destination, bytes: Vec<u8>) -> LocalFuture<Result<Option<PathBuf>, String>> {
        match to {
            Destination::Ask(name) => download(&name, &bytes),
            Destination::Path(path) => download(&path.to_string_lossy(), &bytes),
        }
        Box::pin(ready(Ok(None)))
    }

    fn page(&self) -> String {
        page()
    }

    fn show_address(&self, entry: &HistoryEntry, is_new: bool) {
        // An iframe shares its history with the page around it.
        show_address(&entry.fragment, &entry.state, is_new && !self.is_embedded);
    }

    fn copy(&self, context: &Context, text: String) -> LocalFuture<bool> {
        let copying = JsFuture::from(copy(context, &text));
        Box::pin(async move { copying.await.is_ok_and(|is_copied| is_copied.is_truthy()) })
    }

    fn browser_adapters(&self) -> LocalFuture<Option<String>> {
        Box::pin(async { describe_adapters().await.as_string() })
    }

    fn media(&self) -> Option<&dyn tintype_ui::platform::Media> {
        Some(&crate::media::BrowserMedia)
    }

    fn is_desktop(&self) -> bool {
        false
    }
}

/// Starts at once, since a browser allows it only while it handles the user's own event.
pub fn copy(context: &Context, text: &str) -> js_sys::Promise {
    copy_text(text, context.theme() == Theme::Dark)
}

/// `localStorage`, or else `sessionStorage`. Merely asking for either may throw.
struct Store {
    is_shared: bool,
}

impl Store {
    fn with<T>(&self, action: impl FnOnce(&WebStorage) -> Result<T, JsValue>) -> Result<T, StorageError> {
        storage(self.is_shared).and_then(|storage| action(&storage)).map_err(|error| {
            let is_full = error.dyn_ref().is_some_and(|error: &js_sys::Error| error.name() == "QuotaExceededError");
            if is_full { StorageError::Full } else { StorageError::Blocked(message(error)) }
        })
    }
}

impl Storage for Store {
    fn get(&self, key: &str) -> Result<Option<String>, StorageError> {
        self.with(|storage| storage.get(key))
    }

    fn set(&self, key: &str, value: &str) -> Result<(), StorageError> {
        self.with(|storage| storage.set(key, value))?;
        if self.is_shared {
            persist_storage();
        }
        Ok(())
    }

    fn remove(&self, key: &str) -> Result<(), StorageError> {
        self.with(|storage| storage.remove(key))
    }

    fn keys(&self) -> Result<Vec<String>, StorageError> {
        let keys = self.with(|storage| Ok(js_sys::Object::keys(storage.unchecked_ref::<js_sys::Object>())))?;
        Ok(keys.iter().filter_map(|key| key.as_string()).collect())
    }
}
