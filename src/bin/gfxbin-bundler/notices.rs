//! Warnings, and the figures of `-verbose` under LLVM's labels.

use std::time::Duration;

use gfxbin::{
    bundle::compressed::Header,
    bundler::{Notice, Request},
    words,
};

use crate::tell;

pub fn show(notice: &Notice, request: &Request, warn: impl Fn(&str)) {
    let lines = match notice {
        Notice::Warning(text) => return warn(text),
        Notice::Uncompressed => return tell("Uncompressed bundle."),
        Notice::Compressed(header, time) => compressed(header, *time, request.compression.unwrap_or_default().level()),
        Notice::Inflated(header, time, hash) => inflated(header, *time, *hash),
    };
    for (label, value) in lines {
        tell(&format!("{label}: {value}"));
    }
}

fn bytes(size: u64) -> String {
    format!("{} bytes", words::number(size))
}

/// The size of the stream, the rate, the ratio and the speed.
fn figures(header: &Header, time: Duration) -> [String; 4] {
    let stream = header.total_size - header.size();
    let (small, large) = (stream as f64, header.inflated_size as f64);
    let speed = large / f64::from(1 << 20) / time.as_secs_f64();
    [
        bytes(stream),
        format!("{:.2}", large / small),
        format!("{:.2}%", 100.0 * small / large),
        format!("{speed:.2} MB/s"),
    ]
}

fn compressed(header: &Header, time: Duration, level: i32) -> Vec<(&'static str, String)> {
    let [stream, rate, ratio, speed] = figures(header, time);
    vec![
        ("Compressed bundle format version", header.version.to_string()),
        ("Total file size (including headers)", bytes(header.total_size)),
        ("Compression method used", header.method.to_string()),
        ("Compression level", level.to_string()),
        ("Binary size before compression", bytes(header.inflated_size)),
        ("Binary size after compression", stream),
        ("Compression rate", rate),
        ("Compression ratio", ratio),
        ("Compression speed", speed),
        ("Truncated MD5 hash", format!("{:#x}", header.hash)),
    ]
}

fn inflated(header: &Header, time: Duration, hash: u64) -> Vec<(&'static str, String)> {
    let [stream, rate, ratio, speed] = figures(header, time);
    let mut lines = vec![("Compressed bundle format version", header.version.to_string())];
    if header.version > 1 {
        lines.push(("Total file size (from header)", bytes(header.total_size)));
    }
    lines.extend([
        ("Decompression method", header.method.to_string()),
        ("Size before decompression", stream),
        ("Size after decompression", bytes(header.inflated_size)),
        ("Compression rate", rate),
        ("Compression ratio", ratio),
        ("Decompression speed", speed),
        ("Stored hash", format!("{:#x}", header.hash)),
        ("Recalculated hash", format!("{hash:#x}")),
        ("Hashes match", if hash == header.hash { "Yes" } else { "No" }.to_owned()),
    ]);
    lines
}
