//! A checked line, as a flat list of scalar steps.
//!
//! A *register* is given its value by one step, and has a higher number than that step's operands. It holds an
//! `int`, `uint`, `long`, `ulong`, `float` or `double`. A *variable* is an array that can be stored to.

use crate::arithmetic::{Function, fold};
use crate::diagnostic::Span;
use crate::types::Scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Register(pub usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variable(pub usize);

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Label(pub usize);

/// The `float` that becomes the output pixel.
pub(crate) const RESULT: Variable = Variable(0);

/// What comes from outside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Given {
    Width,
    Height,
    Define(usize),
    Frame,
    Column,
    Row,
    /// Column plus row times width.
    Index,
    /// The value of an input at that index.
    Pixel(usize),
}

/// Every operation gives a result for all operands, and the same on every device, but for the last bits of a
/// [`Function`]. Integers wrap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Add,
    Sub,
    Mul,
    /// An integer divided by zero is zero, and so is the remainder.
    Div,
    Rem,
    Neg,
    And,
    Or,
    Xor,
    /// The count has the type of the value, and is less than its bits.
    Shl,
    Shr,
    /// A comparison gives the `int` 0 or 1.
    Less,
    AtMost,
    Equal,
    Unequal,
    /// NaN is passed over, and of equals the first is taken.
    Min,
    Max,
    /// The first operand if the third, an `int`, is not zero. Otherwise the second.
    Select,
    /// A real becomes an integer by cutting off its fraction and saturating. NaN becomes zero.
    Convert,
    /// The same bits, between a real and the signed integer of its size.
    Reinterpret,
    Fma,
    /// The second operand is an `int`.
    Ldexp,
    Call(Function),
}

/// Where a register's value comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Constant(u64),
    Given(Given),
    /// Operands that the operation does not take repeat the first.
    Apply(Op, [Register; 3]),
    /// An element. Every index is an `int` that has been checked.
    Load(Variable, Register),
    /// A pixel of an input.
    Read(usize, Register),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Step {
    Let(Register, Source),
    Store {
        variable: Variable,
        index: Register,
        value: Register,
    },
    /// Ends the pixel with the fault of a site, unless the register is true.
    Check(Register, usize),
    /// An unsigned value is used where it matters if it has wrapped. Only the lint looks.
    Watch(Register, Span),
    Label(Label),
    /// Forward.
    Jump(Label),
    JumpUnless(Register, Label),
    /// Back to the top of a loop.
    Repeat(Label),
}

/// A place where a line can fail as it runs.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    pub span: Span,
    pub problem: String,
    pub input: Option<usize>,
}

/// A checked line.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub(crate) text: String,
    /// The type of each register.
    pub(crate) registers: Vec<Scalar>,
    /// The type and length of each variable.
    pub(crate) variables: Vec<(Scalar, usize)>,
    /// Steps whose values are the same for all pixels and frames.
    pub(crate) fixed: Vec<(Register, Source)>,
    pub(crate) steps: Vec<Step>,
    pub(crate) labels: usize,
    pub(crate) sites: Vec<Site>,
    pub(crate) may_leave_unwritten: bool,
    pub(crate) doubts: Vec<(Span, &'static str)>,
    /// Whether the result is complex. The program then computes only one of its parts.
    pub has_complex_result: bool,
    /// A bit for each input that the text names.
    pub named_inputs: u64,
    /// A bit for each define that it names.
    pub named_defines: u32,
    /// A bit for each define that it needs to be an integer somewhere.
    pub integer_defines: u32,
}

impl Program {
    /// The user's text.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn lets(&self) -> impl Iterator<Item = (Register, Source)> {
        let in_steps = self.steps.iter().filter_map(|step| match *step {
            Step::Let(register, source) => Some((register, source)),
            _ => None,
        });
        self.fixed.iter().copied().chain(in_steps)
    }

    /// The bits of each register that is a constant.
    pub(crate) fn constants(&self) -> Vec<Option<u64>> {
        let mut constants = vec![None; self.registers.len()];
        for &(register, source) in &self.fixed {
            if let Source::Constant(bits) = source {
                constants[register.0] = Some(bits);
            }
        }
        constants
    }

    /// Whether it reads an input at its own pixel.
    pub fn reads_own_pixel(&self, input: usize) -> bool {
        self.lets().any(|(_, source)| source == Source::Given(Given::Pixel(input)))
    }

    /// Whether it may read any other pixel.
    pub fn reads_other_pixels(&self) -> bool {
        self.sites.iter().any(|site| site.input.is_some())
            || self.lets().any(|(_, source)| matches!(source, Source::Read(..)))
    }

    /// Whether it has a loop.
    pub fn has_loops(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Repeat(_)))
    }

    /// Whether it computes in double precision.
    pub fn needs_double(&self) -> bool {
        let registers = self.lets().map(|(register, _)| self.registers[register.0]);
        registers
            .chain(self.variables.iter().map(|(scalar, _)| *scalar))
            .any(|scalar| scalar == Scalar::Double)
    }

    /// The number of its steps.
    pub fn length(&self) -> usize {
        self.fixed.len() + self.steps.len()
    }

    /// The number of places where it can fail as it runs.
    pub fn sites(&self) -> usize {
        self.sites.len()
    }

    /// The message for a fault at a site. `place` says where in the images, and `name` gives an input's.
    pub fn explain(&self, site: usize, place: &str, name: impl Fn(usize) -> String) -> String {
        let Site { span, problem, input } = &self.sites[site];
        let problem = problem.replace("INPUT", &input.map(name).unwrap_or_default());
        span.show(&self.text, &format!("{place}, {problem}"))
    }

    /// The bits of each register that is the same for all pixels and frames.
    pub(crate) fn fixed_values(&self, shape: [usize; 2], defines: &[f64]) -> Vec<Option<u64>> {
        let mut values = vec![None; self.registers.len()];
        for &(register, source) in &self.fixed {
            values[register.0] = match source {
                Source::Constant(bits) => Some(bits),
                Source::Given(given) => given.fixed_bits(self.registers[register.0], shape, defines),
                _ => self.folded(register, source, &values),
            };
        }
        values
    }

    /// The result of an operation whose operands all have known `values`.
    pub(crate) fn folded(&self, register: Register, source: Source, values: &[Option<u64>]) -> Option<u64> {
        let Source::Apply(op, [a, b, c]) = source else { return None };
        Some(fold(
            op,
            [self.registers[a.0], self.registers[register.0]],
            [values[a.0]?, values[b.0]?, values[c.0]?],
        ))
    }
}

impl Given {
    /// Its bits as `scalar`, if it is the same for all pixels and frames.
    pub fn fixed_bits(self, scalar: Scalar, [height, width]: [usize; 2], defines: &[f64]) -> Option<u64> {
        Some(match (self, scalar) {
            (Self::Width, _) => width as u64,
            (Self::Height, _) => height as u64,
            (Self::Define(number), Scalar::Float) => (defines[number] as f32).to_bits().into(),
            (Self::Define(number), Scalar::Double) => defines[number].to_bits(),
            (Self::Define(number), _) => defines[number] as i64 as u64,
            _ => return None,
        })
    }
}
