//! What can be read from and assigned to: locals, their elements and components, and pixels.

use super::Checker;
use super::images::{Address, Image};
use super::value::Value;
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Op, Register, Site, Source, Step, Variable};
use crate::types::{Scalar, Type};

#[derive(Clone)]
pub(super) enum Place {
    /// It cannot be assigned to.
    Value(Value),
    Local(Local),
    Pixel(Image, Address),
}

/// A variable, or a part of it.
#[derive(Clone)]
pub(super) struct Local {
    pub variable: Variable,
    /// The type of an element.
    pub of: Type,
    /// The axes that have not been indexed yet.
    pub lengths: Vec<usize>,
    /// Where this part starts in the variable.
    pub offset: Register,
    pub components: Vec<usize>,
    pub is_const: bool,
    /// It holds an offset into this image.
    pub image: Option<Image>,
}

impl Checker<'_> {
    pub fn new_local(&mut self, of: Type, lengths: Vec<usize>) -> Local {
        let variable = self.code.variable(of.scalar, of.width * lengths.iter().product::<usize>());
        let offset = self.code.number(Scalar::Int, 0);
        let components = (0..of.width).collect();
        Local { variable, of, lengths, offset, components, is_const: false, image: None }
    }

    pub fn load(&mut self, place: &Place, span: Span) -> Result<Value> {
        match place {
            Place::Value(value) => Ok(Value { span, ..value.clone() }),
            Place::Pixel(image, address) => self.read_pixel(*image, *address, span),
            Place::Local(local) => {
                check_indexed(local, span)?;
                let parts = local.components.iter().map(|&component| {
                    let index = self.code.with_number(Op::Add, local.offset, component as i128);
                    self.code.define(local.of.scalar, Source::Load(local.variable, index))
                });
                Ok(Value { image: local.image, ..Value::of_type(span, local.of, parts.collect()) })
            }
        }
    }

    /// Gives what was stored.
    pub fn store(&mut self, place: &Place, span: Span, value: &Value) -> Result<Value> {
        let local = match place {
            Place::Value(value) => {
                value.check_number()?;
                return Err(problem!(
                    span,
                    "this cannot be assigned to. To compare, write ==; to keep a value, declare a local"
                ));
            }
            Place::Pixel(image, address) => return self.write(*image, *address, span, value),
            Place::Local(local) => local,
        };
        check_indexed(local, span)?;
        let Local { components, .. } = local;
        if local.is_const {
            return Err(problem!(span, "this is declared const. Leave that out to assign to it"));
        } else if (1..components.len()).any(|number| components[..number].contains(&components[number])) {
            return Err(problem!(span, "a component cannot be assigned twice at once. Name each one once"));
        }
        let value = match local.image {
            Some(image) if value.image != Some(image) => {
                return Err(problem!(
                    value.span,
                    "a pointer stays in its first image, which here is {image}. Declare another"
                ));
            }
            Some(_) => value.clone(),
            None => self.convert(value, Type { width: components.len(), ..local.of })?,
        };
        self.store_parts(local, &value.parts);
        Ok(value)
    }

    /// Stores the components of an element, or all elements of an array.
    pub fn store_parts(&mut self, local: &Local, parts: &[Register]) {
        for (number, &value) in parts.iter().enumerate() {
            let place = if local.lengths.is_empty() { local.components[number] } else { number };
            let index = self.code.with_number(Op::Add, local.offset, place as i128);
            self.code.push(Step::Store { variable: local.variable, index, value });
        }
    }

    /// `whole[index]`
    pub fn element(&mut self, whole: Place, span: Span, index: &Value) -> Result<Place> {
        let mut array = match whole {
            Place::Local(local) if !local.lengths.is_empty() => local,
            _ => {
                let pointer = self.load(&whole, span)?;
                let Some(image) = pointer.image else {
                    let remedy = if pointer.is_vector() {
                        "Write .x or .s0"
                    } else {
                        "Only images and arrays do, as in_0[i]"
                    };
                    return Err(problem!(span, "a {} takes no index. {remedy}", pointer.of()));
                };
                let index = self.index(index)?;
                return Ok(Place::Pixel(
                    image,
                    Address::flat(self.code.apply(Op::Add, &[pointer.parts[0], index])),
                ));
            }
        };
        let length = array.lengths.remove(0);
        let wide = self.index(index)?;
        let unsigned = self.code.convert(wide, Scalar::ULong);
        let is_inside = self.code.with_number(Op::Less, unsigned, length as i128);
        let problem = format!("this index is outside its array. Keep it from 0 to {}", length - 1);
        match self.code.known(is_inside) {
            Some(0) => return Err(problem!(index.span, "{problem}")),
            Some(_) => {}
            None => self.code.check(is_inside, Site { span: index.span, problem, input: None }),
        }
        let narrow = self.code.convert(wide, Scalar::Int);
        let stride = array.of.width * array.lengths.iter().product::<usize>();
        let offset =
            if stride == 1 { narrow } else { self.code.with_number(Op::Mul, narrow, stride as i128) };
        array.offset = self.code.apply(Op::Add, &[array.offset, offset]);
        Ok(Place::Local(array))
    }

    /// `whole.names`
    pub fn components(&mut self, whole: Place, names: &str, span: Span) -> Result<Place> {
        if let Place::Local(mut local) = whole.clone()
            && !local.of.is_complex
        {
            check_indexed(&local, span)?;
            local.components = picked(&local.components, names, span)?;
            return Ok(Place::Local(local));
        }
        let value = self.load(&whole, span)?;
        if value.is_complex {
            value.check_number()?;
        }
        Ok(Place::Value(Value { parts: picked(&value.parts, names, span)?, ..value }))
    }
}

fn check_indexed(local: &Local, span: Span) -> Result<()> {
    if local.lengths.is_empty() {
        Ok(())
    } else {
        Err(problem!(span, "this is an array. Take an element, as with [0]"))
    }
}

fn picked<T: Copy>(parts: &[T], names: &str, span: Span) -> Result<Vec<T>> {
    let width = parts.len();
    let half = parts.len().div_ceil(2);
    if width == 1 {
        return Err(problem!(span, "only a vector has components such as .{names}"));
    }
    let by_letters =
        |names: &str, letters: &str| names.chars().map(|name| letters.find(name)).collect::<Option<Vec<_>>>();
    // A vector of three is halved as if it had four, the last being undefined.
    let spaced = |first: usize, step: usize| {
        Some((0..half).map(|number| (first + number * step).min(width - 1)).collect())
    };
    let numbers = match names {
        "lo" => spaced(0, 1),
        "hi" => spaced(half, 1),
        "even" => spaced(0, 2),
        "odd" => spaced(1, 2),
        _ if names.starts_with(['s', 'S']) => by_letters(&names[1..].to_lowercase(), "0123456789abcdef"),
        _ => by_letters(names, "xyzw").or_else(|| by_letters(names, "rgba")),
    };
    let picked = numbers.and_then(|numbers| {
        numbers.iter().map(|&number| parts.get(number).copied()).collect::<Option<Vec<_>>>()
    });
    picked.filter(|picked| picked.len() == 1 || Type::WIDTHS.contains(&picked.len())).ok_or_else(|| {
        problem!(
            span,
            "a vector of {width} has no .{names}. Write .x, .yx, .s0 to .s{:x}, .lo, .hi, .even or .odd",
            width - 1
        )
    })
}
