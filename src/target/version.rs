//! ROCm's release numbers, as people and tools write them.

use std::{fmt, str::FromStr};

use crate::{Error, Result};

/// A ROCm release number. Patch releases do not differ in anything that is modelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, schemars::JsonSchema)]
#[schemars(with = "String")]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The first release whose behaviour is known.
    pub const OLDEST: Self = Self(5, 0);
    /// ROCm's numbers jump from 7.14 to 10.0, and HIP's go on with 7.15.
    const HIP_OF_ROCM_10: u32 = 15;

    /// The major version of HIP in this release, which is the number in the name of its library.
    pub fn hip_major(self) -> u32 {
        self.0.min(7)
    }
}

impl FromStr for Version {
    type Err = Error;

    /// Reads `6.4`, `6.4.3`, `ROCm-7`, PyTorch's `2.9.0+rocm6.4`, or a version of HIP such as `7.15.26310-a1b2c3`.
    fn from_str(typed: &str) -> Result<Self> {
        let text = typed.trim().to_ascii_lowercase();
        let text = text.rsplit("rocm").next().unwrap_or_default();
        let mut parts = text.trim_start_matches("hip").trim_start_matches(['-', ' ', 'v']).split(['.', '-']);
        let mut number = || parts.next().map_or(Some(0), |part| part.parse().ok());
        match (number(), number()) {
            (Some(7), Some(minor)) if minor >= Self::HIP_OF_ROCM_10 => Ok(Self(10, minor - Self::HIP_OF_ROCM_10)),
            (Some(major @ 5..40), Some(minor)) => Ok(Self(major, minor)),
            _ => Err(Error::refused(format!("\"{typed}\" is not a ROCm release from 5.0 on, such as 6.4 or 7.2.1"))),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl serde::Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_of_hip_and_pytorch_name_their_release() {
        for (typed, release) in [
            ("ROCm-7", "7.0"),
            ("6.4.43482-0f2d60242", "6.4"),
            ("2.9.0+rocm6.4", "6.4"),
            ("7.14.0a20260611", "7.14"),
            ("7.15.26310-a1b2c3", "10.0"),
            ("HIP 7.17", "10.2"),
            ("10.1", "10.1"),
        ] {
            assert_eq!(typed.parse::<Version>().unwrap().to_string(), release, "{typed}");
        }
        assert!(["4.5", "2.9.0", "", "six"].iter().all(|typed| typed.parse::<Version>().is_err()));
    }
}
