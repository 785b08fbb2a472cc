//! Expressions, and the order in which their parts run.

use super::Checker;
use super::operators::promoted;
use super::places::Place;
use super::value::{Value, common_type};
use crate::MOST_STEPS;
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Op, Register, Source, Step};
use crate::syntax::{Binary, Expr, ExprKind, Unary};
use crate::types::{Scalar, Type};

/// So few plain steps are cheaper to run than to jump over.
const FEW_STEPS: usize = 4;

/// A value with the steps that compute it, which have not been placed yet.
type Branch = (Vec<Step>, Value);

impl Checker<'_> {
    /// A number, a vector or a pointer.
    pub fn operand(&mut self, expr: &Expr) -> Result<Value> {
        let place = self.place(expr)?;
        self.load(&place, expr.span)
    }

    pub fn operands(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.operand(expr)).collect()
    }

    pub fn condition(&mut self, expr: &Expr) -> Result<Register> {
        let value = self.operand(expr)?;
        if value.is_vector() && !value.is_complex {
            return Err(problem!(
                expr.span,
                "a condition must be one number, not a {}. Use any() or all()",
                value.of()
            ));
        }
        Ok(self.code.truth(value.single("a condition")?))
    }

    pub fn constant(&mut self, expr: &Expr, role: &str) -> Result<i128> {
        let value = self.operand(expr)?;
        let known = self.code.known(value.single(role)?).filter(|_| !value.scalar.is_real());
        known.ok_or_else(|| problem!(expr.span, "{role} must be a constant integer, such as 3"))
    }

    pub fn check_length(&self, span: Span) -> Result<()> {
        if self.code.spent <= MOST_STEPS {
            return Ok(());
        }
        Err(problem!(
            span,
            "by here the line has more than {MOST_STEPS} operations, which is the limit. Use a loop, or two lines"
        ))
    }

    pub fn place(&mut self, expr: &Expr) -> Result<Place> {
        let span = expr.span;
        self.check_length(span)?;
        match &expr.kind {
            ExprKind::Name(name) => self.look_up(name, span),
            ExprKind::Index(parts) => {
                let whole = self.place(&parts[0])?;
                let index = self.operand(&parts[1])?;
                self.element(whole, parts[0].span, &index)
            }
            ExprKind::Unary(Unary::Dereference, pointer) => {
                let whole = self.place(pointer)?;
                let zero = self.integer(span, 0);
                self.element(whole, pointer.span, &zero)
            }
            ExprKind::Components(whole, names) => {
                let whole = self.place(whole)?;
                self.components(whole, names, span)
            }
            ExprKind::Call(name, arguments) if name == "IMG_VAL" => self.image_value(arguments, span),
            _ => self.computed(expr).map(Place::Value),
        }
    }

    pub fn integer(&mut self, span: Span, value: i128) -> Value {
        Value::new(span, Scalar::Int, vec![self.code.number(Scalar::Int, value)])
    }

    fn computed(&mut self, expr: &Expr) -> Result<Value> {
        let span = expr.span;
        match &expr.kind {
            &ExprKind::Number(scalar, bits) => {
                Ok(Value::new(span, scalar, vec![self.code.define(scalar, Source::Constant(bits))]))
            }
            ExprKind::Unary(Unary::SizeOf, operand) => self.size_of(operand),
            ExprKind::Unary(Unary::Address, operand) => self.address(operand, span),
            ExprKind::Unary(operator, operand) => {
                self.operand(operand).and_then(|operand| self.unary(*operator, &operand, span))
            }
            ExprKind::Chain(first, rest) => self.chain(first, rest),
            ExprKind::Choice(parts) => self.choice(parts, span),
            ExprKind::Assign(operator, parts) => {
                let place = self.place(&parts[0])?;
                let value = self.operand(&parts[1])?;
                let old =
                    operator.map(|operator| Ok((operator, self.load(&place, parts[0].span)?))).transpose()?;
                let value =
                    old.map_or(Ok(value.clone()), |(operator, old)| self.binary(operator, &old, &value))?;
                self.store(&place, parts[0].span, &value)
            }
            ExprKind::PostStep(operator, target) => {
                let place = self.place(target)?;
                let one = self.integer(span, 1);
                let old = self.load(&place, target.span)?;
                let new = self.binary(*operator, &old, &one)?;
                self.store(&place, target.span, &new).map(|_| old)
            }
            ExprKind::Cast(target, operand) => {
                self.operand(operand).and_then(|operand| self.convert(&operand, *target))
            }
            ExprKind::Vector(of, parts) => self.vector(*of, parts, span),
            ExprKind::Call(name, arguments) => self.call(name, arguments, span),
            _ => Err(problem!(span, "braces can only give an array or vector its first values")),
        }
    }

    fn size_of(&mut self, operand: &Expr) -> Result<Value> {
        let (_, bytes) = self.aside(|this| match this.place(operand)? {
            Place::Local(local) if !local.lengths.is_empty() => {
                Ok(local.of.bytes() * local.lengths.iter().product::<usize>())
            }
            place => Ok(this.load(&place, operand.span)?.of().bytes()),
        })?;
        Ok(Value::new(operand.span, Scalar::ULong, vec![self.code.number(Scalar::ULong, bytes as i128)]))
    }

    /// The components of all of `items`, as `scalar`.
    pub fn joined(&mut self, scalar: Scalar, items: &[Expr]) -> Result<Vec<Register>> {
        let mut parts = Vec::new();
        for value in self.operands(items)? {
            value.check_number()?;
            parts.extend(self.convert_parts(&value, scalar).parts);
        }
        Ok(parts)
    }

    fn vector(&mut self, of: Type, items: &[Expr], span: Span) -> Result<Value> {
        if let ([only], true) = (items, of.is_complex) {
            return self.operand(only).and_then(|value| self.complex(&value));
        }
        match self.joined(of.scalar, items)? {
            parts if parts.len() == 1 => Ok(Value::new(span, of.scalar, parts.repeat(of.width))),
            parts if parts.len() == of.width => Ok(Value::of_type(span, of, parts)),
            parts => {
                Err(problem!(span, "a {of} takes {} numbers, or one for all, not {}", of.width, parts.len()))
            }
        }
    }

    fn chain(&mut self, first: &Expr, rest: &[(Binary, Expr)]) -> Result<Value> {
        let is_order =
            |operator| matches!(operator, Binary::Less | Binary::AtMost | Binary::Greater | Binary::AtLeast);
        let mut since = self.code.steps.len();
        let mut previous = None;
        let mut left = self.operand(first)?;
        for &(operator, ref right) in rest {
            if operator == Binary::Comma {
                if !self.code.steps[since..].iter().any(|step| matches!(step, Step::Store { .. })) {
                    self.doubt(
                        left.span,
                        "the comma after this discards it. For a fraction, write a decimal point",
                    );
                }
                since = self.code.steps.len();
            } else if is_order(operator) && previous.is_some_and(is_order) {
                self.doubt(
                    left.span.to(right.span),
                    "this compares the 0 or 1 of the first test. For a range, write a < b && b < c",
                );
            }
            (left, previous) = (self.link(&left, operator, right)?, Some(operator));
        }
        Ok(left)
    }

    fn link(&mut self, left: &Value, operator: Binary, right: &Expr) -> Result<Value> {
        if !matches!(operator, Binary::And | Binary::Or) {
            let right = self.operand(right)?;
            return if operator == Binary::Comma { Ok(right) } else { self.binary(operator, left, &right) };
        }
        let span = left.span.to(right.span);
        let (mut steps, (right, flag)) = self.aside(|this| {
            let right = this.operand(right)?;
            let flag = this.code.truth(right.parts[0]);
            Ok((right, Value::new(span, Scalar::Int, vec![flag])))
        })?;
        if left.is_vector() || right.is_vector() {
            self.code.steps.append(&mut steps);
            return self.binary(operator, left, &right);
        }
        right.check_number()?;
        let condition = self.code.truth(left.single("a condition")?);
        let decided = (Vec::new(), self.integer(span, (operator == Binary::Or).into()));
        let branches =
            if operator == Binary::And { [(steps, flag), decided] } else { [decided, (steps, flag)] };
        self.branch(condition, branches, span)
    }

    fn choice(&mut self, [condition, chosen, otherwise]: &[Expr; 3], span: Span) -> Result<Value> {
        let condition = self.operand(condition)?;
        if condition.is_vector() {
            let chosen = self.operand(chosen)?;
            let otherwise = self.operand(otherwise)?;
            return self.select(&condition, &chosen, &otherwise, span);
        }
        let flag = self.code.truth(condition.single("a condition")?);
        let branches =
            [self.aside(|this| this.operand(chosen))?, self.aside(|this| this.operand(otherwise))?];
        self.branch(flag, branches, span)
    }

    /// The first branch where `condition` holds, and else the second. What the other would do is not done.
    fn branch(&mut self, condition: Register, mut branches: [Branch; 2], span: Span) -> Result<Value> {
        let image = branches[0].1.image.filter(|&image| branches[1].1.image == Some(image));
        if image.is_some() {
            branches.iter_mut().for_each(|(_, pointer)| pointer.image = None);
        }
        let is_complex = branches.iter().any(|(_, value)| value.is_complex);
        let (common, defines) =
            if is_complex { (Type::COMPLEX, 0) } else { common_type(&[&branches[0].1, &branches[1].1])? };
        let common = promoted(common);
        for (steps, value) in &mut branches {
            let (mut conversion, converted) = self.aside(|this| this.convert(value, common))?;
            steps.append(&mut conversion);
            *value = converted;
        }
        let is_cheap = |(steps, _): &Branch| {
            let is_plain = |step: &Step| matches!(step, Step::Let(_, Source::Apply(..)));
            steps.len() <= FEW_STEPS && steps.iter().all(is_plain)
        };
        let parts = if let Some(known) = self.code.known(condition) {
            let (steps, value) = &mut branches[usize::from(known == 0)];
            self.code.steps.append(steps);
            value.parts.clone()
        } else if branches.iter().all(is_cheap) {
            branches.iter_mut().for_each(|(steps, _)| self.code.steps.append(steps));
            let pairs = branches[0].1.parts.iter().zip(&branches[1].1.parts);
            pairs
                .map(|(&chosen, &otherwise)| self.code.apply(Op::Select, &[chosen, otherwise, condition]))
                .collect()
        } else {
            let result = self.new_local(common, Vec::new());
            let second = self.code.label();
            let end = self.code.label();
            self.code.jump_unless(condition, second);
            for ((mut steps, value), after) in
                branches.into_iter().zip([&[Step::Jump(end), Step::Label(second)][..], &[Step::Label(end)]])
            {
                self.code.steps.append(&mut steps);
                self.store_parts(&result, &value.parts);
                after.iter().for_each(|&step| self.code.push(step));
            }
            self.load(&Place::Local(result), span)?.parts
        };
        Ok(Value { defines, image, ..Value::of_type(span, common, parts) })
    }
}
