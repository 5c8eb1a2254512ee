//! Written by `cargo xtask isa tables`, like the files beside it.

pub(super) static TABLES: [&str; 7] = [
    concat!(include_str!("gfx10-layouts.txt"), include_str!("gfx10-forms.txt")),
    concat!(include_str!("gfx11-layouts.txt"), include_str!("gfx11-forms.txt")),
    concat!(include_str!("gfx12-layouts.txt"), include_str!("gfx12-forms.txt")),
    concat!(include_str!("gfx125x-layouts.txt"), include_str!("gfx125x-forms.txt")),
    concat!(include_str!("gfx8-layouts.txt"), include_str!("gfx8-forms.txt")),
    concat!(include_str!("gfx9-layouts.txt"), include_str!("gfx9-forms.txt")),
    concat!(include_str!("gfx90a-layouts.txt"), include_str!("gfx90a-forms.txt")),
];
