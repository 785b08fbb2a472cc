//! Values, and the conversions that C makes unasked.

use super::Checker;
use super::images::Image;
use crate::diagnostic::{Diagnostic, Result, Span, problem};
use crate::program::{Op, Register, Step};
use crate::types::{Scalar, Type};

#[derive(Clone)]
pub(super) struct Value {
    pub span: Span,
    pub scalar: Scalar,
    /// One for a scalar, and one for each component of a vector.
    pub parts: Vec<Register>,
    /// A bit for each use of a define without which this would be an integer. Such a `double` gives way to a `float`.
    pub defines: u128,
    /// It is a pointer into this image, and its part is the offset.
    pub image: Option<Image>,
    /// Its two parts are those of a complex number.
    pub is_complex: bool,
}

impl Value {
    pub fn new(span: Span, scalar: Scalar, parts: Vec<Register>) -> Self {
        Self { span, scalar, parts, defines: 0, image: None, is_complex: false }
    }

    pub fn of_type(span: Span, of: Type, parts: Vec<Register>) -> Self {
        Self { is_complex: of.is_complex, ..Self::new(span, of.scalar, parts) }
    }

    pub fn of(&self) -> Type {
        Type { scalar: self.scalar, width: self.parts.len(), is_complex: self.is_complex }
    }

    pub fn is_vector(&self) -> bool {
        self.parts.len() > 1
    }

    /// A component, or the scalar that stands for all.
    pub fn part(&self, number: usize) -> Register {
        self.parts[if self.is_vector() { number } else { 0 }]
    }

    /// Refuses a whole image, and a complex number. So whatever has no rule for complex numbers refuses them.
    pub fn check_number(&self) -> Result<()> {
        if self.is_complex {
            return Err(problem!(
                self.span,
                "this is complex, where a real number is needed. Take creal(), cimag(), cabs() or carg() of it, or keep it in a `cfloat`"
            ));
        }
        let Some(image) = self.image else { return Ok(()) };
        Err(problem!(
            self.span,
            "this is a whole image, not a number. Its pixel is {image}_px, or IMG_VAL(column, row, {image})"
        ))
    }

    /// `role` is what needs a scalar.
    pub fn single(&self, role: &str) -> Result<Register> {
        self.check_number()?;
        match self.parts[..] {
            [only] => Ok(only),
            _ => Err(problem!(
                self.span,
                "{role} must be one number, not a {}. Take a component, as with .x",
                self.of()
            )),
        }
    }

    pub fn check_integer(&self, role: &str) -> Result<()> {
        if !self.scalar.is_real() {
            return Ok(());
        }
        let remedy = if self.is_vector() { "Use convert_intN()" } else { "Cast it with (int)" };
        let problem = problem!(self.span, "{role} must be an integer, not a {}. {remedy}", self.of());
        Err(Diagnostic { wanted_integers: self.defines, ..problem })
    }
}

/// The type that operands are brought to, and the defines that it comes from. Narrow integers stay so if all agree.
pub(super) fn common_type(values: &[&Value]) -> Result<(Type, u128)> {
    values.iter().try_for_each(|value| value.check_number())?;
    if let Some(vector) = values.iter().find(|value| value.is_vector()) {
        for value in values {
            if value.is_vector() && value.of() != vector.of() {
                return Err(problem!(
                    value.span,
                    "a {} cannot meet a {}. Use convert_{0}() or components",
                    vector.of(),
                    value.of()
                ));
            } else if !vector.scalar.is_real() {
                value.check_integer(&format!("what meets a {}", vector.of()))?;
            }
        }
        return Ok((vector.of(), 0));
    }
    let firm = || values.iter().filter(|value| value.defines == 0).map(|value| value.scalar);
    let highest = firm().max().unwrap_or(Scalar::Int);
    let defines = values.iter().fold(0, |all, value| all | value.defines);
    Ok(match highest {
        _ if highest.is_real() => (highest.into(), 0),
        _ if defines != 0 => (Scalar::Double.into(), defines),
        _ if highest != Scalar::Bool && firm().all(|scalar| scalar == highest) => (highest.into(), 0),
        _ => (highest.promoted().into(), 0),
    })
}

impl Checker<'_> {
    /// As by assignment or a cast.
    pub fn convert(&mut self, value: &Value, to: Type) -> Result<Value> {
        if to.is_complex {
            return self.complex(value);
        }
        value.check_number()?;
        if value.is_vector() && value.of() != to {
            let remedy = match to.width {
                1 => "Take a component, as with .x".to_owned(),
                width if width == value.parts.len() => format!("Use convert_{to}()"),
                _ => format!("Build one, as ({to})(...)"),
            };
            return Err(problem!(value.span, "this is a {}, where a {to} is needed. {remedy}", value.of()));
        }
        let converted = self.convert_parts(value, to.scalar);
        Ok(Value { parts: (0..to.width).map(|number| converted.part(number)).collect(), ..converted })
    }

    pub fn convert_parts(&mut self, value: &Value, to: Scalar) -> Value {
        if to.is_real() {
            self.watch(value);
        }
        let parts = value.parts.iter().map(|&part| self.convert_register(part, value.scalar, to)).collect();
        Value::new(value.span, to, parts)
    }

    pub fn convert_register(&mut self, register: Register, from: Scalar, to: Scalar) -> Register {
        if from == to {
            return register;
        } else if to == Scalar::Bool {
            return self.code.truth(register);
        }
        let held = self.code.convert(register, to.promoted());
        if from.is_real() && to < Scalar::Int { self.saturate(held, to) } else { self.cut_to(held, to) }
    }

    /// Keeps of an `int` the bits that a narrow type has.
    pub fn cut_to(&mut self, register: Register, to: Scalar) -> Register {
        if to >= Scalar::Int {
            register
        } else if to.is_signed() {
            let high = self.code.with_number(Op::Shl, register, (32 - to.bits()).into());
            self.code.with_number(Op::Shr, high, (32 - to.bits()).into())
        } else {
            self.code.with_number(Op::And, register, to.limits()[1])
        }
    }

    /// Clamps an integer to the values of another type.
    pub fn saturate(&mut self, register: Register, to: Scalar) -> Register {
        let [lowest, highest] = self.code.type_of(register).limits();
        let [least, most] = to.limits();
        let raised = if lowest < least { self.code.with_number(Op::Max, register, least) } else { register };
        if highest > most { self.code.with_number(Op::Min, raised, most) } else { raised }
    }

    /// Marks a use in which a wrapped coordinate gives nonsense. A constant such as `UINT_MAX` is taken as meant.
    pub fn watch(&mut self, value: &Value) {
        let register = value.parts[0];
        if matches!(value.scalar, Scalar::UInt | Scalar::ULong)
            && !self.scope.is_library
            && self.code.known(register).is_none()
        {
            self.code.push(Step::Watch(register, value.span));
        }
    }
}
