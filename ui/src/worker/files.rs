//! Decoding and encoding files. A photograph takes seconds, and in a browser a codec's panic can't be caught.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use tintype_runtime::files::{self, Decoded, Format, Metadata, WriteOptions};
use tintype_runtime::{Array, Error, Port};

use super::{Host, Question};

#[derive(Serialize, Deserialize)]
pub struct Decode {
    pub name: String,
    pub input: Port,
    pub bytes: ByteBuf,
}

impl Question for Decode {
    type Answer = Decoded;

    fn answer(self, _: &dyn Host) -> Result<Decoded, Error> {
        Ok(files::read(&self.bytes, &self.input, &self.name, None)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Encode {
    pub output: Port,
    pub format: Format,
    pub metadata: Metadata,
    pub values: Arc<Array>,
}

impl Question for Encode {
    type Answer = ByteBuf;

    fn answer(self, _: &dyn Host) -> Result<ByteBuf, Error> {
        Ok(files::write(&self.values, &self.output, self.format, &self.metadata, &WriteOptions::default())?.into())
    }
}
