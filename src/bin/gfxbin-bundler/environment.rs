//! The environment variables that set defaults.

use crate::tell;

#[derive(Default)]
pub struct Defaults {
    pub compress: bool,
    pub verbose: bool,
    pub level: Option<i32>,
    pub version: Option<u16>,
}

fn is_on(name: &str) -> bool {
    std::env::var_os(name).is_some_and(|value| value == "1")
}

/// The variable's value. If `parse` refuses it, with advice, that is only a warning.
fn setting<T>(name: &str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Option<T> {
    let value = std::env::var_os(name)?;
    let warn = |advice| tell(&format!("Warning: Invalid value for {name}: {}. {advice}", value.display()));
    parse(&value.to_string_lossy()).map_err(warn).ok()
}

impl Defaults {
    pub fn read() -> Self {
        if is_on("OFFLOAD_BUNDLER_IGNORE_ENV_VAR") {
            return Self::default();
        }
        Self {
            compress: is_on("OFFLOAD_BUNDLER_COMPRESS"),
            verbose: is_on("OFFLOAD_BUNDLER_VERBOSE"),
            level: setting("OFFLOAD_BUNDLER_COMPRESSION_LEVEL", |value| value.parse().map_err(|_| "Ignoring it.")),
            version: setting("COMPRESSED_BUNDLE_FORMAT_VERSION", |value| match value.parse() {
                Ok(version @ 2..=3) => Ok(version),
                Ok(_) => Err("Valid values are 2 or 3. Using default version 2."),
                Err(_) => Err("Using default version 2."),
            }),
        }
    }
}
