//! Locals and their first values.

use super::Checker;
use super::places::{Local, Place};
use super::value::Value;
use crate::MOST_ELEMENTS;
use crate::diagnostic::{Result, Span, problem};
use crate::program::Register;
use crate::syntax::{Declaration, Expr, ExprKind};
use crate::types::{Scalar, Type};

const MOST_AXES: usize = 8;

impl Checker<'_> {
    /// Names a value. Unless it is assigned to somewhere, the name stands for the value itself, and so keeps all
    /// that is known of it.
    pub fn bind(&mut self, name: &str, value: Value, is_const: bool) {
        let place = match self.scope.assigned.contains(name) {
            true => {
                let local = Local { is_const, image: value.image, ..self.new_local(value.of(), Vec::new()) };
                self.store_parts(&local, &value.parts);
                Place::Local(local)
            }
            false => Place::Value(value),
        };
        self.scope.locals.push((name.to_owned(), place));
    }

    /// If a `case` can jump past the declaration, the local is zero there.
    pub fn declare(&mut self, declaration: &Declaration, may_be_passed: bool) -> Result<()> {
        let &Declaration { span, ref name, of, is_const, .. } = declaration;
        self.check_length(span)?;
        if self.scope.locals[self.scope.block_start..].iter().any(|(known, _)| known == name) {
            return Err(problem!(
                span,
                "`{name}` is already declared. Leave out the type, or choose another name"
            ));
        }
        if name == "out_px" {
            return Err(problem!(span, "out_px is the output, and needs no declaration. Leave out the type"));
        }
        if may_be_passed {
            self.scope.assigned.insert(name.clone());
        }
        if declaration.is_pointer {
            let pointer = self.pointer(declaration)?;
            self.bind(name, pointer, false);
        } else if declaration.lengths.is_empty() {
            let mut parts = Vec::new();
            match &declaration.initialiser {
                Some(plain) if !matches!(plain.kind, ExprKind::List(_)) => {
                    parts = self.operand(plain).and_then(|value| self.convert(&value, of))?.parts;
                }
                other => self.fill(&mut other.as_slice(), of, &[], &mut parts)?,
            }
            self.bind(name, Value::of_type(span, of, parts), is_const);
        } else {
            let array = self.array(declaration)?;
            self.scope.locals.push((name.clone(), Place::Local(array)));
        }
        if let (true, Some((_, Place::Local(local)))) = (may_be_passed, self.scope.locals.last()) {
            self.code.zero_at_start(local.variable);
        }
        Ok(())
    }

    fn pointer(&mut self, declaration: &Declaration) -> Result<Value> {
        let value =
            declaration.initialiser.as_ref().map(|initialiser| self.operand(initialiser)).transpose()?;
        let is_plain = declaration.of == Scalar::Float.into() && declaration.lengths.is_empty();
        value.filter(|value| is_plain && value.image.is_some()).ok_or_else(|| {
            problem!(
                declaration.span,
                "a pointer must start in an image, as `global float *row = in_0 + y * sizeX`"
            )
        })
    }

    fn array(&mut self, declaration: &Declaration) -> Result<Local> {
        let &Declaration { span, of, is_const, .. } = declaration;
        let items = match &declaration.initialiser {
            Some(Expr { kind: ExprKind::List(items), .. }) => &items[..],
            Some(other) => {
                return Err(problem!(other.span, "an array takes its values in braces, as {{1, 2, 1}}"));
            }
            None => &[],
        };
        if declaration.lengths.len() > MOST_AXES {
            return Err(problem!(span, "an array may have {MOST_AXES} axes"));
        }
        let mut lengths = Vec::new();
        for length in &declaration.lengths {
            let length = match length {
                Some(length) => self.constant(length, "the length of an array")?,
                None => i128::from(lengths.is_empty() && !items.is_empty()),
            };
            if length < 1 {
                return Err(problem!(span, "each axis of an array needs a length of 1 or more"));
            }
            lengths.push(usize::try_from(length).unwrap_or(usize::MAX));
        }
        self.check_room(of, &lengths, span)?;
        let mut rest = items;
        let mut parts = Vec::new();
        if declaration.lengths[0].is_some() {
            self.fill_braces(items, of, &lengths, &mut parts)?;
        } else {
            lengths[0] = 0;
            while !rest.is_empty() {
                lengths[0] += 1;
                self.check_room(of, &lengths, span)?;
                self.fill(&mut rest, of, &lengths[1..], &mut parts)?;
            }
        }
        self.array_elements += parts.len();
        let array = Local { is_const, ..self.new_local(of, lengths) };
        self.store_parts(&array, &parts);
        Ok(array)
    }

    fn check_room(&self, of: Type, lengths: &[usize], span: Span) -> Result<()> {
        if lengths.iter().fold(of.width, |count, &length| count.saturating_mul(length))
            <= MOST_ELEMENTS - self.array_elements
        {
            return Ok(());
        }
        Err(problem!(span, "the arrays of a line may hold {MOST_ELEMENTS} numbers in all. Make them smaller"))
    }

    /// Takes from `items` the values of one array or element. Those that are missing are zero.
    fn fill(
        &mut self,
        items: &mut &[Expr],
        of: Type,
        lengths: &[usize],
        parts: &mut Vec<Register>,
    ) -> Result<()> {
        match (items.first().map(|item| &item.kind), lengths) {
            (Some(ExprKind::List(inner)), _) => {
                items.split_off_first();
                self.fill_braces(inner, of, lengths, parts)
            }
            (_, [length, rest @ ..]) => (0..*length).try_for_each(|_| self.fill(items, of, rest, parts)),
            (_, []) => {
                let value = items.split_off_first().map(|item| self.operand(item)).transpose()?;
                if let Some(value) =
                    value.as_ref().filter(|value| of.width > 1 && !of.is_complex && !value.is_vector())
                {
                    return Err(problem!(value.span, "each element here is a {of}. Write it as ({of})(...)"));
                }
                let value = value.unwrap_or_else(|| self.integer(Span::default(), 0));
                parts.extend(self.convert(&value, of)?.parts);
                Ok(())
            }
        }
    }

    fn fill_braces(
        &mut self,
        mut items: &[Expr],
        of: Type,
        lengths: &[usize],
        parts: &mut Vec<Register>,
    ) -> Result<()> {
        let surplus = match lengths {
            [length, rest @ ..] => {
                (0..*length).try_for_each(|_| self.fill(&mut items, of, rest, parts))?;
                items.first()
            }
            [] => {
                let mut components = self.joined(of.scalar, items)?;
                let surplus = items.last().filter(|_| components.len() > of.width);
                components.resize(of.width, self.code.number(of.scalar, 0));
                parts.extend(components);
                surplus
            }
        };
        surplus.map_or(Ok(()), |item| {
            Err(problem!(item.span, "there is no room for this value. Remove it, or declare more"))
        })
    }
}
