//! Tests of the front end, through `front::parse`.

mod conformance;
