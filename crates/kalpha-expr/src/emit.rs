//! Writes a program as statements of OpenCL C, which are also valid CUDA. Nothing of the user's text is in them.
//!
//! The kernel around them provides:
//!
//! | Name | Meaning |
//! |---|---|
//! | `x`, `y`, `px_index`, `sizeX`, `sizeY` | `int` |
//! | `frame` | `long` |
//! | `all_ones` | The `long` -1, from an argument |
//! | each [`Parameter`] | a number |
//! | `OWN_PIXEL(N)`, `PIXEL(N, index)` | a `float` of input N |
//! | `FAIL(site)` | a statement that leaves |
//! | `out_px` | a `float` for the result |

use crate::arithmetic::Function;
use crate::program::{Given, Op, Program, RESULT, Register, Source, Step, Variable};
use crate::types::Scalar::{self, *};

/// All bits of a float but its sign, in a form that a compiler cannot see through.
const SIZE_BITS: &str = "(int)((uint)all_ones >> 1)";

/// A define, in one of the types that the statements take it in.
pub struct Parameter {
    /// Its place among the defines.
    pub define: usize,
    /// `Float`, `Double` or `Long`.
    pub scalar: Scalar,
}

impl Parameter {
    /// What the statements call it.
    pub fn name(&self) -> String {
        format!("define_{}_{}", self.define, self.scalar.name())
    }
}

impl Program {
    /// The numbers that the statements need.
    pub fn parameters(&self) -> Vec<Parameter> {
        let parameter = |(register, source): (Register, Source)| match source {
            Source::Given(Given::Define(define)) => {
                Some(Parameter { define, scalar: self.registers[register.0] })
            }
            _ => None,
        };
        self.lets().filter_map(parameter).collect()
    }

    /// The statements for one pixel, a line each. They must be compiled without fusing products into sums.
    pub fn statements(&self) -> Vec<String> {
        let emitter = Emitter { program: self, constants: self.constants() };
        let fixed = self.fixed.iter().map(|&(register, source)| Step::Let(register, source));
        let steps = fixed.chain(self.steps.iter().copied()).filter_map(|step| emitter.step(step));
        emitter.declarations().chain(steps).collect()
    }
}

struct Emitter<'a> {
    program: &'a Program,
    constants: Vec<Option<u64>>,
}

impl Emitter<'_> {
    /// All come first, since C++ lets no jump pass an initialisation.
    fn declarations(&self) -> impl Iterator<Item = String> {
        let Program { registers, variables, .. } = self.program;
        let computed = self
            .program
            .lets()
            .map(|(register, _)| register.0)
            .filter(|&number| self.constants[number].is_none());
        let mut names: Vec<_> = computed.map(|number| (registers[number], format!("t{number}"))).collect();
        for (number, &(scalar, length)) in variables.iter().enumerate().skip(1) {
            names.push((
                scalar,
                if length > 1 { format!("v{number}[{length}]") } else { format!("v{number}") },
            ));
        }
        names.sort_by_key(|(scalar, _)| *scalar);
        let lines = names.chunk_by(|a, b| a.0 == b.0).flat_map(|of_type| of_type.chunks(16)).map(|line| {
            format!(
                "{} {};",
                line[0].0.name(),
                line.iter().map(|(_, name)| &name[..]).collect::<Vec<_>>().join(", ")
            )
        });
        lines.collect::<Vec<_>>().into_iter()
    }

    fn value(&self, register: Register) -> String {
        match self.constants[register.0] {
            Some(bits) => literal(self.program.registers[register.0], bits),
            None => format!("t{}", register.0),
        }
    }

    fn element(&self, variable: Variable, index: Register) -> String {
        match self.program.variables[variable.0] {
            _ if variable == RESULT => "out_px".into(),
            (_, 1) => format!("v{}", variable.0),
            _ => format!("v{}[{}]", variable.0, self.value(index)),
        }
    }

    fn step(&self, step: Step) -> Option<String> {
        Some(match step {
            Step::Let(register, source) => format!("t{} = {};", register.0, self.source(register, source)?),
            Step::Store { variable, index, value } => {
                format!("{} = {};", self.element(variable, index), self.value(value))
            }
            Step::Check(condition, site) => format!("if (!{}) FAIL({site});", self.value(condition)),
            Step::Label(label) => format!("label{}:;", label.0),
            Step::Jump(label) | Step::Repeat(label) => format!("goto label{};", label.0),
            Step::JumpUnless(condition, label) => {
                format!("if (!{}) goto label{};", self.value(condition), label.0)
            }
            Step::Watch(..) => return None,
        })
    }

    fn source(&self, register: Register, source: Source) -> Option<String> {
        let types = &self.program.registers;
        Some(match source {
            Source::Constant(_) => return None,
            Source::Given(Given::Width) => "sizeX".into(),
            Source::Given(Given::Height) => "sizeY".into(),
            Source::Given(Given::Frame) => "frame".into(),
            Source::Given(Given::Column) => "x".into(),
            Source::Given(Given::Row) => "y".into(),
            Source::Given(Given::Index) => "px_index".into(),
            Source::Given(Given::Pixel(input)) => format!("OWN_PIXEL({input})"),
            Source::Given(Given::Define(define)) => Parameter { define, scalar: types[register.0] }.name(),
            Source::Load(variable, index) => self.element(variable, index),
            Source::Read(input, index) => format!("PIXEL({input}, {})", self.value(index)),
            // The compiler of CUDA 13.0 can drop the NOT of a value that it has just compared with a constant.
            Source::Apply(Op::Xor, [value, ones, _] | [ones, value, _])
                if self.constants[ones.0] == Some(types[ones.0].encode(-1)) =>
            {
                format!("{} ^ ({})all_ones", self.value(value), types[register.0].name())
            }
            Source::Apply(op, operands) => operation(
                op,
                [types[operands[0].0], types[register.0]],
                operands.map(|operand| self.value(operand)),
            ),
        })
    }
}

fn literal(scalar: Scalar, bits: u64) -> String {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits);
    let text = match scalar {
        Float if single.is_normal() || single == 0.0 => format!("{single:?}f"),
        Double if double.is_normal() || double == 0.0 => format!("{double:?}"),
        Float | Double => return format!("as_{}({})", scalar.name(), literal(scalar.signed(), bits)),
        UInt => format!("{bits}u"),
        ULong => format!("(ulong){bits}ul"),
        Long if bits as i64 == i64::MIN => format!("{}l - 1", i64::MIN + 1),
        Long => format!("{}l", bits as i64),
        _ if bits as i32 == i32::MIN => format!("{} - 1", i32::MIN + 1),
        _ => (bits as i32).to_string(),
    };
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// C leaves much undefined, which compilers exploit. None of that is written here.
fn operation(op: Op, [from, to]: [Scalar; 2], [a, b, c]: [String; 3]) -> String {
    let name = to.name();
    let unsigned = from.unsigned().name();
    let may_overflow = matches!(from, Int | Long);
    let plain = |symbol: &str| format!("{a} {symbol} {b}");
    let wrapping = |symbol: &str| match may_overflow {
        true => format!("({name})(({unsigned}){a} {symbol} ({unsigned}){b})"),
        false => plain(symbol),
    };
    let negated = if may_overflow { format!("({name})-({unsigned}){a}") } else { format!("-{a}") };
    let or_nan = if from.is_real() { format!(" || {a} != {a}") } else { String::new() };
    match op {
        Op::Add => wrapping("+"),
        Op::Sub => wrapping("-"),
        Op::Mul => wrapping("*"),
        Op::Shl => wrapping("<<"),
        Op::Div if may_overflow => format!("{b} == 0 ? 0 : {b} == -1 ? {negated} : {a} / {b}"),
        Op::Div if from.is_real() => plain("/"),
        Op::Div => format!("{b} == 0 ? 0 : {a} / {b}"),
        Op::Rem if may_overflow => format!("{b} == 0 || {b} == -1 ? 0 : {a} % {b}"),
        Op::Rem => format!("{b} == 0 ? 0 : {a} % {b}"),
        Op::Neg => negated,
        Op::And => plain("&"),
        Op::Or => plain("|"),
        Op::Xor => plain("^"),
        Op::Shr => plain(">>"),
        Op::Less => plain("<"),
        Op::AtMost => plain("<="),
        Op::Equal => plain("=="),
        Op::Unequal => plain("!="),
        Op::Min => format!("{b} < {a}{or_nan} ? {b} : {a}"),
        Op::Max => format!("{b} > {a}{or_nan} ? {b} : {a}"),
        Op::Select => format!("{c} ? {a} : {b}"),
        Op::Convert if from.is_real() && !to.is_real() => {
            let [lowest, highest] = to.limits();
            let [below, beyond] = [lowest, highest + 1].map(|limit| literal(from, from.encode(limit)));
            let [lowest, highest] = [lowest, highest].map(|limit| literal(to, to.encode(limit)));
            // NaN must be tested first: behind the other tests, NVIDIA's compiler can forget it.
            format!("{a} != {a} ? 0 : {a} >= {beyond} ? {highest} : {a} > {below} ? ({name}){a} : {lowest}")
        }
        Op::Convert => format!("({name}){a}"),
        Op::Reinterpret => format!("as_{name}({a})"),
        Op::Fma => format!("fma({a}, {b}, {c})"),
        Op::Ldexp => format!("ldexp({a}, {b})"),
        // Once NVIDIA's compiler knows the sign of a float, it can settle a comparison as if that were never NaN.
        Op::Call(Function::fabs) if from == Float => format!("as_float(as_int({a}) & {SIZE_BITS})"),
        Op::Call(Function::copysign) if from == Float => {
            format!("as_float(as_int({a}) & {SIZE_BITS} | as_int({b}) & ~{SIZE_BITS})")
        }
        Op::Call(function) => format!("{}({})", function.name(), [a, b][..function.operands()].join(", ")),
    }
}
