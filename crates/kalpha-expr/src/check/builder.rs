//! Collects the steps of a program. It folds constants, and computes once what is the same for all pixels.

use std::collections::HashMap;

use super::form::Form;
use crate::arithmetic::{Function, fold};
use crate::program::{Given, Label, Op, Program, RESULT, Register, Site, Source, Step, Variable};
use crate::types::Scalar;

struct Facts {
    source: Source,
    is_fixed: bool,
    /// It is the `int` 0 or 1.
    is_flag: bool,
    form: Option<Form>,
}

#[derive(Default)]
pub(super) struct Builder {
    /// Its steps so far are those that come before the line's own.
    pub program: Program,
    /// The line's own steps.
    pub steps: Vec<Step>,
    /// How many registers and steps have been made.
    pub spent: usize,
    facts: Vec<Facts>,
    /// The registers that every step can use.
    shared: HashMap<(Scalar, Source), Register>,
}

impl Builder {
    pub fn new() -> Self {
        let mut builder = Self::default();
        let result = builder.variable(Scalar::Float, 1);
        debug_assert_eq!(result, RESULT);
        builder.zero_at_start(result);
        builder
    }

    pub fn type_of(&self, register: Register) -> Scalar {
        self.program.registers[register.0]
    }

    pub fn form(&self, register: Register) -> Option<Form> {
        self.facts[register.0].form
    }

    fn bits(&self, register: Register) -> Option<u64> {
        if let Source::Constant(bits) = self.facts[register.0].source { Some(bits) } else { None }
    }

    /// The value of a constant integer.
    pub fn known(&self, register: Register) -> Option<i128> {
        Some(self.type_of(register).decode(self.bits(register)?))
    }

    pub fn push(&mut self, step: Step) {
        self.spent += 1;
        self.steps.push(step);
    }

    pub fn define(&mut self, scalar: Scalar, source: Source) -> Register {
        let scalar = scalar.promoted();
        if let Some(&register) = self.shared.get(&(scalar, source)) {
            return register;
        }
        let register = Register(self.facts.len());
        let facts = self.facts_of(scalar, source);
        let is_given = |source| matches!(source, Source::Given(_));
        let comes_first = is_given(source)
            || matches!(source, Source::Apply(Op::Convert, [from, ..]) if is_given(self.facts[from.0].source));
        match source {
            _ if facts.is_fixed => self.program.fixed.push((register, source)),
            _ if comes_first => self.program.steps.push(Step::Let(register, source)),
            _ => self.steps.push(Step::Let(register, source)),
        }
        if facts.is_fixed || comes_first {
            self.shared.insert((scalar, source), register);
        }
        self.spent += 1;
        self.program.registers.push(scalar);
        self.facts.push(facts);
        register
    }

    fn facts_of(&self, scalar: Scalar, source: Source) -> Facts {
        let (is_fixed, is_flag, form) = match source {
            Source::Constant(bits) => {
                (true, scalar == Scalar::Int && bits <= 1, Some(Form::constant(scalar.decode(bits) as i64)))
            }
            Source::Given(Given::Width) => (true, false, Some(Form::WIDTH)),
            Source::Given(Given::Height | Given::Define(_)) => (true, false, None),
            Source::Given(Given::Column) => (false, false, Some(Form::COLUMN)),
            Source::Given(Given::Row) => (false, false, Some(Form::ROW)),
            Source::Given(Given::Index) => (false, false, Some(Form::INDEX)),
            Source::Apply(op, operands) => {
                let [a, b, c] = operands.map(|operand| &self.facts[operand.0]);
                let is_flag = match op {
                    Op::Less | Op::AtMost | Op::Equal | Op::Unequal => true,
                    Op::And | Op::Or | Op::Select => a.is_flag && b.is_flag,
                    _ => false,
                };
                let form = match op {
                    Op::Convert => a
                        .form
                        .filter(|form| form.is_small() || scalar.bits() <= self.type_of(operands[0]).bits()),
                    _ => a.form.zip(b.form).and_then(|(a, b)| Form::combine(op, a, b)),
                };
                (a.is_fixed && b.is_fixed && c.is_fixed, is_flag, form)
            }
            _ => (false, false, None),
        };
        Facts { source, is_fixed, is_flag, form: form.filter(|_| !scalar.is_real()) }
    }

    pub fn number(&mut self, scalar: Scalar, value: i128) -> Register {
        self.define(scalar, Source::Constant(scalar.encode(value)))
    }

    pub fn given(&mut self, scalar: Scalar, given: Given) -> Register {
        self.define(scalar, Source::Given(given))
    }

    fn operation(&mut self, scalar: Scalar, op: Op, operands: &[Register]) -> Register {
        let operands = std::array::from_fn(|place| *operands.get(place).unwrap_or(&operands[0]));
        let source = match operands.map(|operand| self.bits(operand)) {
            [Some(a), Some(b), Some(c)] => {
                Source::Constant(fold(op, [self.type_of(operands[0]), scalar], [a, b, c]))
            }
            _ => Source::Apply(op, operands),
        };
        self.define(scalar, source)
    }

    /// Any operation but a change of type.
    pub fn apply(&mut self, op: Op, operands: &[Register]) -> Register {
        let scalar = self.type_of(operands[0]);
        match (op, operands) {
            (Op::Less | Op::AtMost | Op::Equal | Op::Unequal, _) => self.operation(Scalar::Int, op, operands),
            (Op::Select, &[a, b, condition]) if let Some(known) = self.known(condition) => {
                if known != 0 {
                    a
                } else {
                    b
                }
            }
            (Op::Add, &[zero, other] | &[other, zero])
                if !scalar.is_real() && self.known(zero) == Some(0) =>
            {
                other
            }
            (Op::Call(Function::pow), &[base, two]) if self.bits(two) == Some(scalar.encode(2)) => {
                self.operation(scalar, Op::Mul, &[base, base])
            }
            _ => self.operation(scalar, op, operands),
        }
    }

    /// An operation whose second operand is a whole number.
    pub fn with_number(&mut self, op: Op, first: Register, second: i128) -> Register {
        let second = self.number(self.type_of(first), second);
        self.apply(op, &[first, second])
    }

    /// To another type that registers hold.
    pub fn convert(&mut self, register: Register, to: Scalar) -> Register {
        match self.facts[register.0].source {
            _ if self.type_of(register) == to => register,
            // The host does it, so that a device without doubles can take a define.
            Source::Given(define @ Given::Define(_)) if to.is_real() => self.given(to, define),
            // A coordinate converts faster from its 32 bits than from `size_t`.
            Source::Apply(Op::Convert, [narrow, ..]) if self.form(register).is_some_and(Form::is_small) => {
                self.convert(narrow, to)
            }
            _ => self.operation(to, Op::Convert, &[register]),
        }
    }

    /// The same bits as another register type of the same size.
    pub fn reinterpret(&mut self, register: Register, to: Scalar) -> Register {
        let from = self.type_of(register);
        let signed = match from.is_real() {
            true => self.operation(from.signed(), Op::Reinterpret, &[register]),
            false => self.convert(register, from.signed()),
        };
        if to.is_real() { self.operation(to, Op::Reinterpret, &[signed]) } else { self.convert(signed, to) }
    }

    /// 1 where a value is not zero, and else 0.
    pub fn truth(&mut self, register: Register) -> Register {
        if self.facts[register.0].is_flag { register } else { self.with_number(Op::Unequal, register, 0) }
    }

    pub fn variable(&mut self, scalar: Scalar, length: usize) -> Variable {
        self.program.variables.push((scalar.promoted(), length));
        Variable(self.program.variables.len() - 1)
    }

    /// Gives a variable a value on every way through the line.
    pub fn zero_at_start(&mut self, variable: Variable) {
        let (scalar, length) = self.program.variables[variable.0];
        for element in 0..length {
            let index = self.number(Scalar::Int, element as i128);
            let value = self.number(scalar, 0);
            self.program.steps.push(Step::Store { variable, index, value });
        }
    }

    pub fn label(&mut self) -> Label {
        self.program.labels += 1;
        Label(self.program.labels - 1)
    }

    pub fn jump_unless(&mut self, condition: Register, label: Label) {
        match self.known(condition) {
            Some(0) => self.push(Step::Jump(label)),
            Some(_) => {}
            None => self.push(Step::JumpUnless(condition, label)),
        }
    }

    pub fn check(&mut self, condition: Register, site: Site) {
        self.push(Step::Check(condition, self.program.sites.len()));
        self.program.sites.push(site);
    }

    /// The program, without the registers that nothing uses.
    pub fn finish(self) -> Program {
        let Self { mut program, mut steps, .. } = self;
        program.steps.append(&mut steps);
        let mut is_used = vec![false; program.registers.len()];
        let mut is_needed = |step: Step| {
            let operands = match step {
                Step::Let(register, _) if !is_used[register.0] => return false,
                Step::Let(_, Source::Apply(_, operands)) => operands,
                Step::Store { index, value, .. } => [index, value, value],
                Step::Let(_, Source::Load(_, only) | Source::Read(_, only))
                | Step::Check(only, _)
                | Step::Watch(only, _)
                | Step::JumpUnless(only, _) => [only; 3],
                _ => return true,
            };
            operands.iter().for_each(|operand| is_used[operand.0] = true);
            true
        };
        program.steps = program.steps.into_iter().rev().filter(|&step| is_needed(step)).collect();
        program.fixed = program
            .fixed
            .into_iter()
            .rev()
            .filter(|&(register, source)| is_needed(Step::Let(register, source)))
            .collect();
        program.steps.reverse();
        program.fixed.reverse();
        program
    }
}
