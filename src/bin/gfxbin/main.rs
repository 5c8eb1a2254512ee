//! The `gfxbin` command.
fn main() {}
