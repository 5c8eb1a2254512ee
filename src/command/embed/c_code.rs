//! The text of the C header and source.
//!
//! Registration and stubs have the shape that clang gives them, so `gfxbin validate` checks them in the linked program.

use std::collections::BTreeSet;

use super::{
    Binding, Bindings, c_names,
    c_types::{Parameter, Type},
    host_object::wrapper_symbol,
};
use crate::{
    Error, Result,
    base::{demangle, words},
};

const BANNER: &str = "/* Written by `gfxbin embed` from the metadata of the code objects. Do not edit. */";

fn with_c_linkage(text: &str) -> String {
    format!("#ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n{text}\n#ifdef __cplusplus\n}}\n#endif\n")
}

impl Bindings {
    fn prefix(&self) -> &str {
        self.symbol.strip_suffix(c_names::SYMBOL_SUFFIX).unwrap_or(&self.symbol)
    }

    /// Such as `const float *x`.
    fn declare(&self, parameter: &Parameter, name: &str) -> String {
        match &parameter.c_type {
            Type::Named(pointer) if pointer.ends_with('*') => format!("{pointer}{name}"),
            Type::Named(scalar) => format!("{scalar} {name}"),
            Type::Bytes => format!("{}_bytes{} {name}", self.prefix(), parameter.size),
        }
    }

    /// A header for C11 and C++11 that needs no ROCm header. It declares what [`Bindings::source`] defines if `with_source`.
    pub fn header(&self, with_source: bool) -> String {
        let (symbol, prefix) = (&self.symbol, self.prefix());
        let mut body = format!(
            "/* The bundle, for hipModuleLoadData, and its wrapper, for __hipRegisterFatBinary. */\n\
             extern const unsigned char {symbol}[];\nextern const gfxbin_wrapper {};\n",
            wrapper_symbol(symbol)
        );
        let parameters = self.kernels.iter().flat_map(|kernel| &kernel.parameters);
        for size in parameters.filter(|it| matches!(it.c_type, Type::Bytes)).map(|it| it.size).collect::<BTreeSet<_>>()
        {
            body += &format!("\ntypedef struct {{ unsigned char bytes[{size}]; }} {prefix}_bytes{size};\n");
        }
        for kernel in &self.kernels {
            let id = &kernel.identifier;
            let only = (kernel.targets.len() < self.target_count).then(|| words::join(&kernel.targets));
            let only = only.map(|targets| format!(", only for {targets}")).unwrap_or_default();
            body += &format!("\n{}\n", c_names::comment(&format!("{}{only}", demangle::signature(&kernel.name))));
            body += &format!("#define {prefix}_name_{id} {}\n", c_names::string(&kernel.name));
            body += &self.argument_struct(kernel);
            if with_source {
                let parameters: String =
                    kernel.parameters.iter().map(|it| format!(", {}", self.declare(it, &it.name))).collect();
                body += &format!("int {prefix}_launch_{id}(gfxbin_launch launch{parameters});\n");
                body += &format!("extern const gfxbin_kernel {prefix}_kernel_{id};\n");
            }
        }
        for variable in self.variables.iter().filter(|_| with_source) {
            let (name, size) = (demangle::signature(&variable.name), variable.size);
            let comment =
                c_names::comment(&format!("Its address stands for {name} ({size} bytes) in hipMemcpyToSymbol."));
            body += &format!("\n{comment}\nextern char {prefix}_variable_{};\n", variable.identifier);
        }
        let (prelude, body) = (include_str!("prelude.h"), with_c_linkage(&body));
        format!("{BANNER}\n#ifndef GFXBIN_{symbol}_H\n#define GFXBIN_{symbol}_H\n\n{prelude}\n{body}\n#endif\n")
    }

    /// The buffer that `hipModuleLaunchKernel` takes. C has no empty struct, so a kernel without arguments has none.
    fn argument_struct(&self, kernel: &Binding) -> String {
        let Some(alignment) = kernel.parameters.iter().map(Parameter::alignment).max() else { return String::new() };
        let name = format!("{}_args_{}", self.prefix(), kernel.identifier);
        let (mut members, mut assertions, mut end) = (String::new(), String::new(), 0_u64);
        for parameter in &kernel.parameters {
            let Parameter { name: member, offset, .. } = parameter;
            if end.next_multiple_of(parameter.alignment()) != *offset {
                members += &format!("    unsigned char padding{end}_[{}];\n", offset - end);
            }
            members += &format!("    {};\n", self.declare(parameter, member));
            assertions += &format!("GFXBIN_ASSERT(offsetof({name}, {member}) == {offset});\n");
            end = parameter.end();
        }
        let size = end.next_multiple_of(alignment);
        format!("typedef struct {{\n{members}}} {name};\n{assertions}GFXBIN_ASSERT(sizeof({name}) == {size});\n")
    }

    /// C code that registers every kernel and variable when it is loaded, and defines the launch functions.
    /// It includes the header by the name `header`.
    pub fn source(&self, header: &str) -> Result<String> {
        if let Some(name) = &self.managed {
            let name = demangle::signature(name);
            return Err(Error::refused(format!(
                "{name} is a managed variable, which the source cannot register; load the bundle with hipModuleLoadData"
            )));
        }
        if header == "-" || header.contains(|it: char| it.is_control() || "\"\\".contains(it)) {
            return Err(Error::invalid("the header's name", format!("{header:?}"), "one that #include can take"));
        }
        let launches: String = self.kernels.iter().map(|kernel| self.launch_code(kernel)).collect();
        let body = format!("{}{launches}\n{}", include_str!("runtime.h"), self.registration());
        Ok(format!("{BANNER}\n#include \"{header}\"\n\n{}", with_c_linkage(&body)))
    }

    fn launch_code(&self, kernel: &Binding) -> String {
        let (prefix, id) = (self.prefix(), &kernel.identifier);
        let names: Vec<_> = (0..kernel.parameters.len()).map(|index| format!("arg{index}")).collect();
        let declared = kernel.parameters.iter().zip(&names).map(|(parameter, name)| self.declare(parameter, name));
        let (declared, passed) = (words::join(declared), words::join(&names));
        let (own, after_launch) =
            if names.is_empty() { ("void", String::new()) } else { (declared.as_str(), format!(", {declared}")) };
        let slots = names.len().max(1);
        let fill: String =
            (0..).zip(&names).map(|(index, name)| format!("    arguments[{index}] = &{name};\n")).collect();
        format!(
            "
static int {prefix}_stub_{id}({own}) {{
    void *arguments[{slots}];
    gfxbin_dim3 grid, block;
    size_t shared_bytes;
    void *stream;
{fill}    __hipPopCallConfiguration(&grid, &block, &shared_bytes, &stream);
    return hipLaunchKernel(&{prefix}_kernel_{id}, grid, block, arguments, shared_bytes, stream);
}}
const gfxbin_kernel {prefix}_kernel_{id} = (gfxbin_kernel){prefix}_stub_{id};

int {prefix}_launch_{id}(gfxbin_launch launch{after_launch}) {{
    int error = __hipPushCallConfiguration(launch.grid, launch.block, launch.shared_bytes, launch.stream);
    return error ? error : {prefix}_stub_{id}({passed});
}}
"
        )
    }

    fn registration(&self) -> String {
        let (prefix, wrapper) = (self.prefix(), wrapper_symbol(&self.symbol));
        let (mut variables, mut calls) = (String::new(), String::new());
        for Binding { identifier: id, statement, .. } in &self.kernels {
            let statement = c_names::string(statement);
            variables +=
                &format!("static const char {prefix}_stated_{id}[] = {prefix}_name_{id} \"\\0\" {statement};\n");
            calls += &format!(
                "    __hipRegisterFunction(module, &{prefix}_kernel_{id}, {prefix}_stated_{id}, {prefix}_name_{id}, -1, 0, 0, 0, 0, 0);\n"
            );
        }
        for variable in &self.variables {
            let (id, name, size) = (&variable.identifier, c_names::string(&variable.name), variable.size);
            variables += &format!("char {prefix}_variable_{id};\n");
            calls +=
                &format!("    __hipRegisterVar(module, &{prefix}_variable_{id}, {name}, {name}, 0, {size}, 0, 0);\n");
        }
        format!(
            r#"{variables}static void **{prefix}_module;

static void {prefix}_unregister(void) {{ __hipUnregisterFatBinary({prefix}_module); }}

#ifndef _MSC_VER
__attribute__((constructor))
#endif
static void {prefix}_register(void) {{
    void **module = {prefix}_module = __hipRegisterFatBinary(&{wrapper});
{calls}    atexit({prefix}_unregister);
}}

#ifdef _MSC_VER
#pragma section(".CRT$XCU", read)
#pragma comment(linker, "/include:{prefix}_constructor")
extern void (*const {prefix}_constructor)(void);
__declspec(allocate(".CRT$XCU")) void (*const {prefix}_constructor)(void) = {prefix}_register;
#endif
"#
        )
    }
}
