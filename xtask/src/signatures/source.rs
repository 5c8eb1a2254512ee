//! Writes a HIP source file of random kernels, some of them with a planted fault.

use std::fmt::Write;

use fastrand::Rng;

const SCALARS: [&str; 16] = [
    "bool",
    "char",
    "short",
    "int",
    "int",
    "unsigned",
    "long",
    "long long",
    "float",
    "float",
    "double",
    "_Float16",
    "__int128",
    "wchar_t",
    "Small",
    "Wide",
];
const POINTERS: [&str; 4] = ["float*", "const int*", "void*", "const Small* const*"];
const VECTORS: [&str; 5] = ["Char2", "Float2", "Float3", "Int4", "Double4"];
const PRELUDE: &str = "\
enum class Small : unsigned char { one };
enum Wide : long long { wide };
typedef char Char2 __attribute__((ext_vector_type(2)));
typedef float Float2 __attribute__((ext_vector_type(2)));
typedef float Float3 __attribute__((ext_vector_type(3)));
typedef int Int4 __attribute__((ext_vector_type(4)));
typedef double Double4 __attribute__((ext_vector_type(4)));
template <class T, int N> struct Array { T items[N]; };
template <class T> T& make();
#ifdef __HIP_DEVICE_COMPILE__
#define ON_DEVICE(...) __VA_ARGS__
#define ON_HOST(...)
#else
#define ON_DEVICE(...)
#define ON_HOST(...) __VA_ARGS__
#endif
";

/// How a kernel's two sides are made to disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Count,
    ScalarLargerOnHost,
    ScalarLargerOnDevice,
    StructLargerOnHost,
    StructLargerOnDevice,
}

impl Fault {
    pub const ALL: [Self; 5] = [
        Self::Count,
        Self::ScalarLargerOnHost,
        Self::ScalarLargerOnDevice,
        Self::StructLargerOnHost,
        Self::StructLargerOnDevice,
    ];
}

pub struct Source {
    pub text: String,
    /// For each kernel, its fault. The name of kernel `i` contains [`kernel_name`]`(i)`.
    pub faults: Vec<Option<Fault>>,
}

pub fn kernel_name(index: usize) -> String {
    format!("kernel_{index}_")
}

/// `plain_layouts` leaves out bit-fields and packed structures.
pub fn generate(rng: &mut Rng, kernels: usize, plain_layouts: bool) -> Source {
    let mut writer = Writer { rng, plain_layouts, text: PRELUDE.to_owned(), structs: Vec::new() };
    for index in 0..kernels / 2 {
        writer.structure(index);
    }
    let faults = (0..kernels).map(|index| writer.kernel(index)).collect();
    Source { text: writer.text, faults }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    plain_layouts: bool,
    text: String,
    structs: Vec<String>,
}

impl Writer<'_> {
    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].to_owned()
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "{line}").expect("writing to a string");
    }

    /// Any type. Only the first `structs` structures are used, which keeps nesting shallow and sizes small.
    fn any_type(&mut self, structs: usize) -> String {
        match self.rng.u8(..20) {
            0..=3 => self.pick(&POINTERS),
            4 => self.pick(&VECTORS),
            5 => format!("Array<{}, {}>", self.pick(&SCALARS), self.rng.u8(1..6)),
            6..=11 if structs > 0 => self.structs[self.rng.usize(..structs)].clone(),
            _ => self.pick(&SCALARS),
        }
    }

    fn structure(&mut self, index: usize) {
        let name = format!("Struct{index}");
        let nested = if index < 8 { 0 } else { 8 };
        let mut body = String::new();
        for member in 0..self.rng.u8(..5) {
            body += &match self.rng.u8(..12) {
                0 if !self.plain_layouts => format!("unsigned m{member} : {}; ", self.rng.u8(1..20)),
                1 => format!("{} m{member}[{}]; ", self.pick(&SCALARS), self.rng.u8(1..8)),
                _ => format!("{} m{member}; ", self.any_type(nested)),
            };
        }
        let head = match self.rng.u8(..16) {
            0 if index < 8 => "union",
            1 => "struct __attribute__((aligned(16)))",
            2 => "struct __attribute__((aligned(64)))",
            3 if !self.plain_layouts => "struct __attribute__((packed))",
            4 if index >= 8 => {
                body += &format!("__host__ __device__ {name}(const {name}&) {{}} ");
                "struct"
            }
            _ => "struct",
        };
        self.line(&format!("{head} {name} {{ {body}}};"));
        self.structs.push(name);
    }

    /// Declares a type whose size differs between the passes.
    fn faulty_type(&mut self, index: usize, fault: Fault) -> String {
        let name = format!("Faulty{index}");
        let larger_on_host = matches!(fault, Fault::ScalarLargerOnHost | Fault::StructLargerOnHost);
        let (larger, smaller) = if larger_on_host { ("ON_HOST", "ON_DEVICE") } else { ("ON_DEVICE", "ON_HOST") };
        let declaration = if matches!(fault, Fault::ScalarLargerOnHost | Fault::ScalarLargerOnDevice) {
            let (small, large) = [("int", "long long"), ("float", "double"), ("short", "int")][self.rng.usize(..3)];
            format!("typedef {larger}({large}) {smaller}({small}) {name};")
        } else {
            let (first, more) = (self.any_type(8), self.rng.u8(1..4));
            format!("struct {name} {{ {first} first; {larger}(char more[{more} * alignof({first})];) }};")
        };
        self.line(&declaration);
        name
    }

    fn kernel(&mut self, index: usize) -> Option<Fault> {
        let fault = (index % 3 == 2).then(|| Fault::ALL[self.rng.usize(..Fault::ALL.len())]);
        let most = if self.rng.u8(..8) == 0 { 40 } else { 12 };
        let mut types: Vec<_> = (0..self.rng.usize(..most)).map(|_| self.any_type(self.structs.len())).collect();
        let mut tail = ["", ""].map(str::to_owned);
        match fault {
            Some(Fault::Count) => {
                let (side, ty) = (self.pick(&["ON_HOST", "ON_DEVICE"]), self.any_type(8));
                let comma = if types.is_empty() { "" } else { "," };
                tail = [format!(" {side}({comma} {ty} extra)"), format!(" {side}({comma} make<{ty}>())")];
            }
            Some(fault) => {
                let faulty = self.faulty_type(index, fault);
                types.insert(self.rng.usize(..=types.len()), faulty);
            }
            None => {}
        }

        let name = kernel_name(index);
        let list = |item: &dyn Fn(usize, &String) -> String| {
            types.iter().enumerate().map(|(at, ty)| item(at, ty)).collect::<Vec<_>>().join(", ")
        };
        let parameters = list(&|at, ty| format!("{ty} a{at}")) + &tail[0];
        let arguments = list(&|at, _| format!("a{at}")) + &tail[1];
        let references = list(&|at, ty| format!("{ty}& a{at}"));
        // Any other fault would change a C++ name, and that is another rule's business.
        let name_hides_fault = matches!(fault, None | Some(Fault::StructLargerOnHost | Fault::StructLargerOnDevice));
        let style = if name_hides_fault { self.rng.u8(..5) } else { 0 };
        self.line(&match (style, types.first()) {
            (0, _) => format!("extern \"C\" __global__ void {name}({parameters}) {{}}"),
            (1, _) => format!("template <class... T> __global__ void {name}(T... all) {{}}"),
            (2, Some(first)) => {
                let rest = list(&|at, ty| format!("{} a{at}", if ty == first { "T" } else { ty }));
                format!("template <int N = 64, class T> static __global__ void {name}({rest}) {{}}")
            }
            _ => format!("inline namespace space {{ __global__ void {name}({parameters}) {{}} }}"),
        });
        // A template exists only where it is used. Some other kernels are left without a launch.
        if matches!(style, 1 | 2) || self.rng.u8(..4) > 0 {
            self.line(&format!("void launch_{index}({references}) {{ {name}<<<1, 64>>>({arguments}); }}"));
        } else {
            // The host's DWARF has only the types that host code mentions.
            self.line(&format!("void prepare_{index}({references}) {{}}"));
        }
        fault
    }
}
