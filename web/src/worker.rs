//! Both ends of the way to a web worker: `www/workers.js` on the page, and `www/worker.js` in the worker.
//!
//! A worker instantiates the page's own module without its JavaScript glue, so its exports take and give only numbers.

use std::cell::RefCell;

use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use wasm_bindgen_futures::js_sys::{Promise, Uint8Array};

use crate::error::message;

#[wasm_bindgen(raw_module = "./workers.js")]
extern "C" {
    type Asking;
    #[wasm_bindgen(js_name = askWorker)]
    fn ask_worker(module: JsValue, question: &[u8]) -> Asking;
    #[wasm_bindgen(method, getter)]
    fn answer(asking: &Asking) -> Promise;
    #[wasm_bindgen(method)]
    fn cancel(asking: &Asking);
}

struct CancelOnDrop(Asking);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

pub async fn ask(question: Vec<u8>) -> Result<Vec<u8>, String> {
    let asking = CancelOnDrop(ask_worker(wasm_bindgen::module(), &question));
    drop(question);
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
    let answer = tintype_ui::worker::serve(&MESSAGE.take());
    MESSAGE.set(answer);
}
