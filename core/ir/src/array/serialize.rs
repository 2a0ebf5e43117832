//! The serde form of an array. Loading goes through [`Array::from_bytes`], which checks the length.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Array;
use crate::Type;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Array")]
struct Fields<'a> {
    ty: Type,
    extents: Cow<'a, [usize]>,
    #[serde(borrow, with = "serde_bytes")]
    bytes: Cow<'a, [u8]>,
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Fields { ty: self.ty, extents: self.extents().into(), bytes: self.bytes().into() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Array {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Fields { ty, extents, bytes } = Fields::deserialize(deserializer)?;
        Array::from_bytes(ty, extents.into_owned(), bytes.into_owned()).map_err(de::Error::custom)
    }
}
