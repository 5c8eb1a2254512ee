//! Writes the host code that launches a kernel, in one of the ways that programs do.

use fastrand::Rng;

/// The parameters of one kernel.
pub struct Kernel {
    pub index: usize,
    pub types: Vec<String>,
    /// What follows them in the declaration, and in a launch.
    pub extra: [String; 2],
}

impl Kernel {
    /// One item for each parameter, from its place and its type.
    pub fn list(&self, item: impl Fn(usize, &str) -> String) -> String {
        self.types.iter().enumerate().map(|(at, ty)| item(at, ty)).collect::<Vec<_>>().join(", ")
    }

    pub fn references(&self) -> String {
        self.list(|at, ty| format!("{ty}& a{at}"))
    }

    /// A function that launches the kernel called `name`.
    pub fn launch(&self, rng: &mut Rng, name: &str, has_fault: bool) -> String {
        let index = self.index;
        let arguments = self.list(|at, _| format!("a{at}")) + &self.extra[1];
        let launch = format!("{name}<<<1, 64>>>({arguments});");
        let mut helper = String::new();
        let body = match rng.u8(..if has_fault { 12 } else { 16 }) {
            0 => format!("for (int i = number(); i > 0; i--) {launch}"),
            1 => format!("switch (number()) {{ {} case 9: {launch} }}", cases()),
            // A neighbour in the frame that is written during the launch.
            2 => format!("long long local[3]; escape(local); {name}<<<1, 64>>>({}); escape(local);", self.with_store()),
            3 if self.extra[1].is_empty() => {
                format!(
                    "launch_with({name}{});",
                    if arguments.is_empty() { arguments } else { format!(", {arguments}") }
                )
            }
            4 => {
                helper = format!(
                    "OUT_OF_LINE void choose_{index}(decltype(&{name})* to) {{ if (number()) *to = {name}; }}\n"
                );
                format!("decltype(&{name}) kernel; choose_{index}(&kernel); kernel<<<1, 64>>>({arguments});")
            }
            5 => format!("Shared guard = make<Shared>(); if (number()) {launch} else {{ escape(&guard); {launch} }}"),
            // The rest leave a fault nothing to show, and must only be found clean.
            12 => format!(
                "{name}<<<1, 64>>>({});",
                self.list(|at, _| format!("number() ? a{at} : make<decltype(a{at})>()"))
            ),
            13 | 14 => {
                // Values of which only the first byte is set.
                let locals =
                    self.list(|at, ty| format!("Storage<{ty}> b{at}; b{at}.first = number();")).replace(";, ", "; ");
                format!("{locals} {name}<<<1, 64>>>({});", self.list(|at, _| format!("b{at}.value")))
            }
            15 => {
                // The program makes the array, and points it at the first members of larger objects.
                let locals =
                    self.list(|at, ty| format!("Outer<{ty}> b{at} = make<Outer<{ty}>>();")).replace(";, ", "; ");
                let pointers = self.list(|at, _| format!("(void*)&b{at}.value"));
                let count = self.types.len().max(1);
                format!(
                    "{locals} void* all[{count}] = {{{pointers}}}; hipLaunchKernel((void*){name}, 1, 64, all, 0, 0);"
                )
            }
            _ => launch,
        };
        format!("{helper}void launch_{index}({}) {{ {body} }}", self.references())
    }

    fn with_store(&self) -> String {
        self.list(|at, _| format!("(local[{}] = {at}, a{at})", at % 3)) + &self.extra[1]
    }
}

/// Enough cases for a table of jumps.
fn cases() -> String {
    (1..9).map(|case| format!("case {case}: escape((Array<char, {case}>*)0); break; ")).collect()
}
