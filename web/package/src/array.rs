//! Shapes, their layouts on a device, and arrays in wasm's memory.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tintype_codegen::js;
use tintype_plan::{Layout, Part};
use tintype_runtime::{Array, Type};
use wasm_bindgen::prelude::*;

use crate::messages::{exception, from_json, to_json};
use crate::target;

#[derive(Deserialize, PartialEq)]
pub struct Shape {
    #[serde(rename = "type", deserialize_with = "type_by_name")]
    pub ty: Type,
    pub extents: Vec<usize>,
}

fn type_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Type, D::Error> {
    let name = String::deserialize(deserializer)?;
    Type::from_name(&name).ok_or_else(|| D::Error::custom(format!("`{name}` is not a type")))
}

impl Shape {
    fn parse(json: &str) -> Result<Self, JsValue> {
        from_json(json, "the array's type or extents").map_err(exception)
    }

    fn layout(&self) -> Layout {
        Layout::new(self.ty, self.extents.iter().map(|&extent| extent as u64).collect())
    }
}

/// The part that is all of an array of this shape.
#[wasm_bindgen(js_name = layoutOf)]
pub fn layout_of(shape: &str) -> Result<String, JsValue> {
    Ok(to_json(&js::Part::new(&Part::whole(&Shape::parse(shape)?.layout()))))
}

/// The parts in which plans expect an array that stays on a device with these limits.
#[wasm_bindgen(js_name = allocationsOf)]
pub fn allocations_of(shape: &str, limits: &str) -> Result<String, JsValue> {
    let binding_bytes = target::parse(limits).map_err(exception)?.limits.binding_bytes;
    let parts = Part::allocations(&Shape::parse(shape)?.layout(), binding_bytes);
    Ok(to_json(&parts.iter().map(js::Part::new).collect::<Vec<_>>()))
}

#[wasm_bindgen]
pub struct HostArray(pub(crate) Array);

#[wasm_bindgen]
impl HostArray {
    #[wasm_bindgen(constructor)]
    pub fn new(shape: &str, bytes: Vec<u8>) -> Result<HostArray, JsValue> {
        let Shape { ty, extents } = Shape::parse(shape)?;
        Array::from_bytes(ty, extents, bytes).map(Self).map_err(exception)
    }

    pub fn extents(&self) -> Vec<usize> {
        self.0.extents().to_vec()
    }

    #[wasm_bindgen(js_name = intoBytes)]
    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_bytes()
    }
}
