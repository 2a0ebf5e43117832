#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| tintype_tests::any_input::parser(bytes));
