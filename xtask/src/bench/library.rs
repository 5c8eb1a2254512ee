//! The main library calls, without a process or a report around them.

use std::{
    hint::black_box,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::Result;
use gfxbin::{artifact::Selection, kernels, list, validate};

use super::timing::{self, Runner};

/// A call's name, and the call.
type Call = (&'static str, fn(&[PathBuf]));

const CALLS: &[Call] = &[
    ("list::list", |paths| drop(black_box(list::list(paths)))),
    ("kernels::kernels", |paths| drop(black_box(kernels::kernels(paths, &Selection::default())))),
    ("validate::validate", |paths| drop(black_box(validate::validate(paths, &validate::Options::default())))),
];

pub fn run(filter: &str, runner: &Runner) -> Result<()> {
    if !"library".contains(filter) {
        return Ok(());
    }
    anyhow::ensure!(!cfg!(debug_assertions), "the library's times need an optimized xtask: use `cargo bench-all`");
    println!("\n| Library call | The sample | llama.cpp | rocSPARSE |\n|---|--:|--:|--:|");
    for (name, call) in CALLS {
        let mut row = format!("| `{name}` |");
        for input in runner.scratch.words("@testdata/sample/libsample.so @llama @rocsparse")? {
            let time = |_| -> Duration {
                let start = Instant::now();
                call(&[PathBuf::from(&input)]);
                start.elapsed()
            };
            row += &format!(" {} |", timing::show(timing::median((0..=runner.runs).map(time).collect())));
        }
        println!("{row}");
    }
    Ok(())
}
