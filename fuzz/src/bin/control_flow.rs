#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| gfxbin_fuzz::control_flow(data));
