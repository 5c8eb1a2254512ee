#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| gfxbin_fuzz::embedded(data));
