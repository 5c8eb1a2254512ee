//! Writes a HIP source file of random kernels, some of them with a planted fault.

use std::fmt::Write;

use fastrand::Rng;

use super::launch::Kernel;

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
template <class T> using same = T;
template <class T> T& make();
template <class T> void escape(T*);
template <class T> union Storage { T value; char first; Storage() {} ~Storage() {} };
template <class T> struct Outer { T value; long long rest[3]; };
int number();
#ifdef __HIP_DEVICE_COMPILE__
#define ON_DEVICE(...) __VA_ARGS__
#define ON_HOST(...)
#else
#define ON_DEVICE(...)
#define ON_HOST(...) __VA_ARGS__
#endif
#define BOTH __host__ __device__
#define OUT_OF_LINE __attribute__((noinline))
// Computes with the last byte of a value.
template <class T> __attribute__((always_inline)) BOTH inline void use(const T& value) {
    ON_DEVICE(*(volatile int*)64 = 3 * ((const char*)&value)[sizeof value - 1];)
}
// Copies a whole value, with its padding.
template <class T> __attribute__((always_inline)) BOTH inline void keep(const T& value) {
#if __clang_major__ > 15  // Its back end fails on some of these.
    ON_DEVICE(__builtin_memcpy((void*)4096, (const void*)&value, sizeof value);)
#endif
}
// Counts its copies, as a view of shared memory does.
struct Shared {
    int* count;
    BOTH Shared(const Shared& other) : count(other.count) { ON_HOST(if (count) escape(count);) }
    BOTH ~Shared() { ON_HOST(if (count) escape(this);) }
};
template <class Kernel, class... T> OUT_OF_LINE void launch_with(Kernel kernel, T&... all) { kernel<<<1, 64>>>(all...); }
";

/// What differs between a kernel's two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Count,
    Scalar,
    Struct,
    /// A structure with a copy constructor of its own.
    Functor,
    Lambda,
}

/// How a kernel's two sides are made to disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub kind: Kind,
    pub larger_on_host: bool,
}

impl Fault {
    /// The macros that keep text for the larger side, and for the smaller.
    fn sides(self) -> (&'static str, &'static str) {
        if self.larger_on_host { ("ON_HOST", "ON_DEVICE") } else { ("ON_DEVICE", "ON_HOST") }
    }
}

/// What the compiler and the flags allow.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Leaves out bit-fields and packed structures.
    pub plain_layouts: bool,
    /// Launches every kernel that has a fault. Without debug information, nothing else shows its types.
    pub launch_faults: bool,
}

pub struct Source {
    pub text: String,
    /// For each kernel, its fault. The name of kernel `i` contains [`kernel_name`]`(i)`.
    pub faults: Vec<Option<Fault>>,
}

pub fn kernel_name(index: usize) -> String {
    format!("kernel_{index}_")
}

pub fn generate(rng: &mut Rng, kernels: usize, limits: Limits) -> Source {
    let mut writer = Writer { rng, limits, text: PRELUDE.to_owned(), structs: Vec::new() };
    for index in 0..kernels / 2 {
        writer.structure(index);
    }
    let faults = (0..kernels).map(|index| writer.kernel(index)).collect();
    Source { text: writer.text, faults }
}

struct Writer<'a> {
    rng: &'a mut Rng,
    limits: Limits,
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
                0 if !self.limits.plain_layouts => format!("unsigned m{member} : {}; ", self.rng.u8(1..20)),
                1 => format!("{} m{member}[{}]; ", self.pick(&SCALARS), self.rng.u8(1..8)),
                _ => format!("{} m{member}; ", self.any_type(nested)),
            };
        }
        let head = match self.rng.u8(..16) {
            0 if index < 8 => "union",
            1 => "struct __attribute__((aligned(16)))",
            2 => "struct __attribute__((aligned(64)))",
            3 if !self.limits.plain_layouts => "struct __attribute__((packed))",
            4 if index >= 8 => {
                body += &format!("BOTH {name}(const {name}&) {{}} ");
                "struct"
            }
            5 if index >= 8 => {
                body += "Shared shared; ";
                "struct"
            }
            _ => "struct",
        };
        self.line(&format!("{head} {name} {{ {body}}};"));
        self.structs.push(name);
    }

    /// Declares a type of some `kind`, whose size differs between the passes if there is a fault.
    fn special_type(&mut self, index: usize, kind: Kind, fault: Option<Fault>) -> String {
        let name = format!("Special{index}");
        let (larger, smaller) = fault.map_or(("", ""), Fault::sides);
        let on_larger = |text: String| if fault.is_some() { format!("{larger}({text})") } else { text };
        let (first, count) = (self.any_type(8), self.rng.u8(1..4));
        let declaration = match kind {
            Kind::Scalar => {
                let (small, large) = [("int", "long long"), ("float", "double"), ("short", "int")][self.rng.usize(..3)];
                format!("typedef {larger}({large}) {smaller}({small}) {name};")
            }
            Kind::Functor => {
                let shared = if self.rng.bool() { ["Shared shared;", "shared(other.shared),"] } else { ["", ""] };
                let length = format!("{count} * (alignof({first}) < 8 ? 8 : alignof({first})) / 8");
                let more = on_larger(format!("long long more[{length}];"));
                let copy = on_larger(format!("for (int i = 0; i < {length}; i++) more[i] = other.more[i];"));
                let (inline, [member, copy_member]) = (self.pick(&["", "", "OUT_OF_LINE"]), shared);
                format!(
                    "struct {name} {{ {member} {first} first; long long last; {more} {inline} BOTH {name}(const {name}& other) \
                     : {copy_member} first(other.first), last(other.last) {{ {copy} }} }};"
                )
            }
            _ => {
                let more = on_larger(format!("char more[{count} * alignof({first})];"));
                format!("struct {name} {{ {first} first; {more} }};")
            }
        };
        self.line(&declaration);
        name
    }

    fn kernel(&mut self, index: usize) -> Option<Fault> {
        let kinds = [Kind::Struct, Kind::Functor, Kind::Lambda, Kind::Scalar, Kind::Count];
        let (kind, fault) = if index % 3 == 2 {
            let kind = kinds[self.rng.usize(..kinds.len())];
            (Some(kind), Some(Fault { kind, larger_on_host: self.rng.bool() }))
        } else {
            (kinds[..3].get(self.rng.usize(..6)).copied(), None)
        };
        let most = if self.rng.u8(..8) == 0 { 40 } else { 12 };
        let mut types: Vec<_> = (0..self.rng.usize(..most)).map(|_| self.any_type(self.structs.len())).collect();
        let mut kernel = Kernel { index, types: Vec::new(), extra: Default::default() };
        let mut body = String::new();
        match (kind, fault) {
            (Some(Kind::Lambda), _) => {
                self.lambda(index, fault);
                return fault;
            }
            (Some(Kind::Count), Some(fault)) => {
                let (side, ty) = (fault.sides().0, self.any_type(8));
                let comma = if types.is_empty() { "" } else { "," };
                kernel.extra = [format!(" {side}({comma} {ty} extra)"), format!(" {side}({comma} make<{ty}>())")];
            }
            (Some(kind), _) => {
                let at = self.rng.usize(..=types.len());
                types.insert(at, self.special_type(index, kind, fault));
                // The last byte of a clean type may be padding, which only a copy reads.
                body = format!("{}(a{at});", if fault.is_some() { "use" } else { "keep" });
            }
            (None, _) if !types.is_empty() => body = format!("keep(a{});", self.rng.usize(..types.len())),
            (None, _) => {}
        }
        kernel.types = types;

        // Any other fault would change a C++ name, and that is another rule's business.
        let name_hides_fault = fault.is_none_or(|fault| matches!(fault.kind, Kind::Struct | Kind::Functor));
        let style = if name_hides_fault { self.rng.u8(..5) } else { 0 };
        let (name, parameters) = (kernel_name(index), kernel.list(|at, ty| format!("{ty} a{at}")) + &kernel.extra[0]);
        let mut instance = name.clone();
        self.line(&match (style, kernel.types.first()) {
            (0, _) => format!("extern \"C\" __global__ void {name}({parameters}) {{ {body} }}"),
            (1, _) => {
                instance += &format!("<{}>", kernel.list(|_, ty| ty.to_owned()));
                let own = kernel.list(|at, ty| format!("const same<{ty}>& a{at}"));
                format!("template <class... T> __global__ void {name}(T... all) {{ []({own}) {{ {body} }}(all...); }}")
            }
            (2, Some(first)) => {
                instance += &format!("<64, {first}>");
                let rest = kernel.list(|at, ty| format!("{} a{at}", if ty == first { "T" } else { ty }));
                format!("template <int N, class T> static __global__ void {name}({rest}) {{ {body} }}")
            }
            _ => format!("inline namespace space {{ __global__ void {name}({parameters}) {{ {body} }} }}"),
        });
        // A template exists only where it is used. Some other kernels are left without a launch.
        let launch = if matches!(style, 1 | 2) || fault.is_some() && self.limits.launch_faults || self.rng.u8(..4) > 0 {
            kernel.launch(self.rng, &instance, fault.is_some())
        } else {
            // The host's DWARF has only the types that host code mentions.
            format!("void prepare_{index}({}) {{}}", kernel.references())
        };
        self.line(&launch);
        fault
    }

    /// A kernel whose first argument is a lambda, which captures one more value on one side if there is a fault.
    fn lambda(&mut self, index: usize, fault: Option<Fault>) {
        let types = (0..self.rng.usize(1..7)).map(|_| self.any_type(8)).collect();
        let captures = Kernel { index, types, extra: Default::default() };
        let (name, count) = (kernel_name(index), self.rng.u8(1..4));
        let members: String = captures.types.iter().enumerate().map(|(at, ty)| format!("{ty} a{at}; ")).collect();
        self.line(&format!("struct Captures{index} {{ {members}}};"));
        let more = fault.map_or("use(more);".to_owned(), |fault| format!("{}(use(more);)", fault.sides().0));
        let body = format!("[=] BOTH {{ {}; {more} }}", captures.list(|at, _| format!("keep(a{at})")));
        let launch = match self.rng.bool() {
            true => format!("{name}<<<1, 64>>>({body}, number());"),
            false => format!("auto body = {body}; {name}<<<number(), 64>>>(body, 1);"),
        };
        self.line(&format!("template <class F> __global__ void {name}(F body, int) {{ body(); }}"));
        self.line(&format!(
            "void launch_{index}({}, Array<char, {count} * alignof(Captures{index})>& more) {{ {launch} }}",
            captures.references()
        ));
    }
}
