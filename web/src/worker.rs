//! Both ends of the way to a web worker: `www/workers.js` on the page, and `www/worker.js` in the worker.
//!
//! A worker instantiates the page's own module without its JavaScript glue, so its exports take and give only numbers.

use std::cell::RefCell;
use std::time::Duration;

use tintype_ui::platform::Message;
use tintype_ui::worker::Host;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_futures::js_sys::{Promise, Uint8Array};

use crate::error::message;

#[wasm_bindgen(raw_module = "./workers.js")]
extern "C" {
    type Asking;
    #[wasm_bindgen(js_name = askWorker)]
    fn ask_worker(module: JsValue, question: &[u8], slot: Option<usize>, on_report: &JsValue) -> Asking;
    #[wasm_bindgen(method, getter)]
    fn answer(asking: &Asking) -> Promise;
    #[wasm_bindgen(method)]
    fn cancel(asking: &Asking);
    #[wasm_bindgen(js_name = cpuWorkers)]
    pub fn cpu_workers() -> usize;

    // A worker has these two imports as well.
    fn milliseconds() -> f64;
    #[wasm_bindgen(js_name = postReport)]
    fn post_report(address: usize, length: usize);
}

pub fn now() -> Duration {
    Duration::from_secs_f64(milliseconds() / 1000.0)
}

struct Worker;

impl Host for Worker {
    fn now(&self) -> Duration {
        now()
    }

    fn report(&self, bytes: &[u8]) {
        post_report(bytes.as_ptr() as usize, bytes.len());
    }
}

struct CancelOnDrop(Asking);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn ask(Message { bytes, worker, on_report }: Message) -> Result<Vec<u8>, String> {
    let on_report = on_report.map(|take| Closure::<dyn Fn(Vec<u8>)>::new(move |bytes: Vec<u8>| take(&bytes)));
    let callback = on_report.as_ref().map_or(JsValue::UNDEFINED, |closure| closure.as_ref().clone());
    let asking = CancelOnDrop(ask_worker(wasm_bindgen::module(), &bytes, worker, &callback));
    drop(bytes);
    let answer = JsFuture::from(asking.0.answer()).await.map_err(message)?;
    Ok(answer.unchecked_into::<Uint8Array>().to_vec())
}

thread_local! {
    /// In a worker: the question, and then its answer or a panic's message.
    static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// Makes room for a question of this length.
#[wasm_bindgen(js_name = reserveMessage)]
pub fn reserve_message(length: usize) {
    MESSAGE.set(vec![0; length]);
}

#[wasm_bindgen(js_name = messageAddress)]
pub fn message_address() -> usize {
    MESSAGE.with_borrow_mut(|message| message.as_mut_ptr() as usize)
}

#[wasm_bindgen(js_name = messageLength)]
pub fn message_length() -> usize {
    MESSAGE.with_borrow(Vec::len)
}

/// Replaces the question by its answer.
#[wasm_bindgen(js_name = answerMessage)]
pub fn answer_message() {
    std::panic::set_hook(Box::new(|panic| MESSAGE.set(panic.to_string().into())));
    let answer = tintype_ui::worker::serve(&MESSAGE.take(), &Worker);
    MESSAGE.set(answer);
}
