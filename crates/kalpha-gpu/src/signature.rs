//! A kernel's parameters, read from its source, and the check of arguments against them.
//!
//! CUDA takes arguments as untyped pointers and cannot list a kernel's parameters, so a mistake would
//! corrupt memory unless it is caught here.

use crate::{Buffer, Error, Result};

/// A number that kernels can take, alone or in a buffer.
pub trait Scalar: bytemuck::Pod + Send + Sync {
    /// The type's name in OpenCL C.
    const NAME: &'static str;
}

macro_rules! scalars {
    ($($rust:ty => $name:literal),*) => {
        $(impl Scalar for $rust { const NAME: &'static str = $name; })*
        const NAMES: &[&str] = &[$($name),*];
    };
}
scalars!(u8 => "uchar", i8 => "char", u16 => "ushort", i16 => "short", u32 => "uint", i32 => "int",
    u64 => "ulong", i64 => "long", f32 => "float", f64 => "double");

/// A value for one parameter of a kernel.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// For a `__global` pointer to anything.
    Buffer(&'a Buffer),
    /// For a `__global` pointer, with more to check.
    Array {
        /// The memory.
        buffer: &'a Buffer,
        /// The name in OpenCL C of the numbers in it.
        holds: &'static str,
        /// Whether a parameter that is not `const` may take it.
        writable: bool,
    },
    /// For a parameter that is passed by value. Made by [`Argument::number`].
    Number {
        /// The type's name in OpenCL C.
        name: &'static str,
        /// The value's bytes, in the first `size` of these.
        bytes: [u8; 8],
        /// The type's size.
        size: usize,
    },
}

impl Argument<'_> {
    /// Wraps a number.
    pub fn number<T: Scalar>(value: T) -> Self {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self::Number { name: T::NAME, bytes, size: size_of::<T>() }
    }
}

/// One parameter of a kernel, as its source declares it.
#[derive(Debug, PartialEq)]
pub struct Parameter {
    /// The parameter's name.
    pub name: String,
    /// The type without qualifiers, in OpenCL C's spelling. For a pointer, it is the type that is pointed to.
    pub kind: String,
    /// Whether the parameter takes an array.
    pub is_pointer: bool,
    /// Whether the kernel cannot write to it.
    pub is_const: bool,
    is_local: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Signature {
    kernel: String,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    pub fn find(source: &str, kernel: &str) -> Result<Self> {
        let code = without_comments(source).replace('(', " ( ").replace(')', " ) ");
        let code = code.replace(',', " , ").replace('*', " * ").replace(';', " ; ");
        let words: Vec<&str> = code.split_whitespace().collect();
        // An attribute may stand between `void` and the name.
        let is_named =
            |at: &usize| words[*at..].starts_with(&[kernel, "("]) && ["void", ")"].contains(&words[at - 1]);
        let declared = |at: usize| {
            let list = words[at + 2..].iter().take_while(|&&word| word != ")");
            let list: Vec<&str> = list.map(|word| meaning(word, &words[..at])).collect();
            list.split(|&word| word == ",").filter_map(Parameter::parse).collect::<Vec<_>>()
        };
        let mut declarations = (1..words.len()).filter(is_named).map(declared);
        let parameters = declarations
            .next()
            .ok_or_else(|| Error::Misuse(format!("the source has no kernel named `{kernel}`")))?;
        if declarations.any(|other| other != parameters) {
            return Err(Error::Misuse(format!(
                "kernel `{kernel}` is declared with different parameters. Declare it once"
            )));
        }
        Ok(Self { kernel: kernel.to_owned(), parameters })
    }

    pub fn check(&self, arguments: &[Argument]) -> Result<()> {
        let kernel = &self.kernel;
        if arguments.len() != self.parameters.len() {
            let expected = self.parameters.len();
            let given = arguments.len();
            return Err(Error::Misuse(format!("kernel `{kernel}` takes {expected} arguments, not {given}")));
        }
        let mut mismatches = self.parameters.iter().zip(arguments).filter_map(|(parameter, argument)| {
            Some(format!(
                "parameter `{}` of kernel `{kernel}` {}",
                parameter.name,
                parameter.mismatch(argument)?
            ))
        });
        mismatches.next().map_or(Ok(()), |problem| Err(Error::Misuse(problem)))
    }
}

impl Parameter {
    fn parse(words: &[&str]) -> Option<Self> {
        const QUALIFIERS: [&str; 10] = [
            "const", "volatile", "restrict", "global", "constant", "local", "private", "signed", "unsigned",
            "*",
        ];
        let (name, words) = words.split_last().filter(|(_, words)| !words.is_empty())?;
        let words: Vec<_> = words.iter().map(|word| word.trim_matches('_')).collect();
        let before_star =
            |qualifier: &str| words.iter().take_while(|&&word| word != "*").any(|&word| word == qualifier);
        // The first word decides among `long`, `long long` and `long int`.
        let kind = words.iter().copied().find(|word| !QUALIFIERS.contains(word)).unwrap_or("int");
        Some(Self {
            name: (*name).to_owned(),
            kind: format!("{}{kind}", if before_star("unsigned") { "u" } else { "" }),
            is_pointer: words.contains(&"*"),
            is_const: before_star("const") || before_star("constant"),
            is_local: before_star("local"),
        })
    }

    fn mismatch(&self, argument: &Argument) -> Option<String> {
        let kind = self.kind.as_str();
        // A vector's parts are checked. A struct or typedef cannot be.
        let part = Some(kind.trim_end_matches(|letter: char| letter.is_ascii_digit()))
            .filter(|part| NAMES.contains(part));
        Some(match *argument {
            _ if self.is_local => "is local memory. Declare that inside the kernel".into(),
            Argument::Number { name, .. } if self.is_pointer => {
                format!("is an array, but the argument is a {name}")
            }
            _ if !self.is_pointer && !NAMES.contains(&kind) => {
                format!("is a {kind}, which cannot be passed. Use one of {}", NAMES.join(", "))
            }
            Argument::Number { name, .. } if name != kind => {
                format!("is a {kind}, but the argument is a {name}")
            }
            Argument::Buffer(_) | Argument::Array { .. } if !self.is_pointer => {
                format!("is a {kind}, but the argument is an array")
            }
            Argument::Array { holds, .. } if part.is_some_and(|part| part != holds) => {
                format!("is an array of {kind}, but the argument holds {holds}")
            }
            Argument::Array { writable: false, .. } if !self.is_const => {
                "may be written. Pass the array as `&mut`, or make the parameter `const`".into()
            }
            _ => return None,
        })
    }
}

/// The type behind a name that one `#define` or `typedef` gave it. With several, which holds is not known.
fn meaning<'a>(word: &'a str, code: &[&'a str]) -> &'a str {
    let meanings = code.windows(4).filter_map(|four| match *four {
        ["#define", name, kind, _] | ["typedef", kind, name, ";"] if name == word => Some(kind),
        _ => None,
    });
    match meanings.collect::<Vec<_>>()[..] {
        [kind] if NAMES.contains(&kind.trim_end_matches(|letter: char| letter.is_ascii_digit())) => kind,
        _ => word,
    }
}

fn without_comments(source: &str) -> String {
    let mut code = String::new();
    let mut rest = source;
    while let Some(start) = ["//", "/*"].iter().filter_map(|opening| rest.find(opening)).min() {
        let closing = if rest[start..].starts_with("//") { "\n" } else { "*/" };
        code += &rest[..start];
        code.push(' ');
        rest = rest[start + 2..].split_once(closing).map_or("", |(_, after)| after);
    }
    code + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "typedef float real; // void scale(int wrong)\n__kernel GROUP_SIZE(64) void scale(\n\
        const unsigned int count, /* a, b */ real factor) {}\n__kernel void idle(void) {}\n\
        __kernel void fill(__global float*restrict values) {}";

    #[test]
    fn matching_arguments_pass() {
        let arguments = [Argument::number(3u32), Argument::number(0.5f32)];
        Signature::find(SOURCE, "scale").unwrap().check(&arguments).unwrap();
        Signature::find(SOURCE, "idle").unwrap().check(&[]).unwrap();
    }

    #[test]
    fn a_mismatch_names_the_parameter() {
        let check = |kernel, arguments: &[Argument]| {
            Signature::find(SOURCE, kernel).and_then(|found| found.check(arguments)).unwrap_err().to_string()
        };
        assert!(check("scale", &[Argument::number(3u32)]).contains("takes 2 arguments, not 1"));
        assert!(check("scale", &[Argument::number(3u32), Argument::number(0.5f64)]).contains("`factor`"));
        assert!(check("fill", &[Argument::number(0u64)]).contains("is an array"));
        assert!(Signature::find("void f(int a) {} void __attribute__((x)) f(long a) {}", "f").is_err());
        assert!(check("absent", &[]).contains("no kernel named `absent`"));
    }
}
