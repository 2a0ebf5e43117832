//! JavaScript's errors as text.

use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::js_sys::Error;

pub fn message(error: JsValue) -> String {
    error.dyn_ref::<Error>().map_or_else(|| format!("{error:?}"), |error| error.message().into())
}
