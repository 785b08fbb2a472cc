//! Reading and writing pixels, safely.

use std::fmt;

use super::form::Form;
use super::places::Place;
use super::value::Value;
use super::{Border, Checker};
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Given, Op, RESULT, Register, Site, Source, Step};
use crate::syntax::{Binary, Expr};
use crate::types::{Scalar, Type};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Image {
    Input(usize),
    Output,
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(number) => write!(out, "in_{number}"),
            Self::Output => out.write_str("out"),
        }
    }
}

/// A pixel's place, in `long`s that may be anything.
#[derive(Clone, Copy)]
pub(super) struct Address {
    flat: Register,
    /// The column and row, if the line gave those.
    axes: Option<[Register; 2]>,
}

impl Address {
    pub fn flat(flat: Register) -> Self {
        Self { flat, axes: None }
    }
}

impl Checker<'_> {
    /// `IMG_VAL(column, row, image)`, which is `image[column + row * sizeX]`.
    pub fn image_value(&mut self, arguments: &[Expr], span: Span) -> Result<Place> {
        let [column, row, image] = arguments else {
            return Err(problem!(span, "IMG_VAL takes a column, a row and an image, as IMG_VAL(x, y, in_0)"));
        };
        let column = self.operand(column)?;
        let row = self.operand(row)?;
        let whole = self.place(image)?;
        let axes = [self.index(&column)?, self.index(&row)?];
        let width = self.look_up("sizeX", span).and_then(|width| self.load(&width, span))?;
        let row_start = self.binary(Binary::Mul, &row, &width)?;
        let index = self.binary(Binary::Add, &column, &row_start)?;
        let element = self.element(whole.clone(), image.span, &Value { span, ..index })?;
        let (&Place::Pixel(image, address), Some(Form::WIDTH)) = (&element, self.code.form(width.parts[0]))
        else {
            return Ok(element);
        };
        let offset = self.load(&whole, span)?.parts[0];
        let start = if self.code.known(offset) == Some(0) { [offset; 2] } else { self.split(offset, span)? };
        let axes = Some([0, 1].map(|axis| self.code.apply(Op::Add, &[start[axis], axes[axis]])));
        Ok(Place::Pixel(image, Address { axes, ..address }))
    }

    /// The column and row of a flat index.
    fn split(&mut self, flat: Register, span: Span) -> Result<[Register; 2]> {
        let row = self.with_frame("flat / width - (flat % width < 0)", &[("flat", flat)], span)?;
        Ok([self.with_frame("flat - row * width", &[("flat", flat), ("row", row)], span)?, row])
    }

    /// `&pixel`
    pub fn address(&mut self, operand: &Expr, span: Span) -> Result<Value> {
        match self.place(operand)? {
            Place::Pixel(image, address) => {
                Ok(Value { image: Some(image), ..Value::new(span, Scalar::Long, vec![address.flat]) })
            }
            _ => Err(problem!(span, "a pointer can only lead into an image. Use the local itself")),
        }
    }

    fn is_own(&self, address: Address) -> bool {
        self.code.form(address.flat) == Some(Form::INDEX)
    }

    pub fn write(&mut self, image: Image, address: Address, span: Span, value: &Value) -> Result<Value> {
        if image != Image::Output {
            return Err(problem!(
                span,
                "inputs are read-only. Assign to out_px, or to a local such as `float a`"
            ));
        }
        self.check_own_output(address, span, "write")?;
        self.store_result(value.clone())
    }

    /// What cannot be told from the text is checked as the line runs.
    fn check_own_output(&mut self, address: Address, span: Span, verb: &str) -> Result<()> {
        let problem = format!(
            "a line may {verb} only its own output pixel, and this is another. To move pixels, read them from \
             elsewhere, as in `out_px = IMG_VAL(sizeX - 1 - x, y, in_0)`"
        );
        match self.code.form(address.flat) {
            Some(Form::INDEX) => {}
            Some(_) => return Err(problem!(span, "{problem}")),
            None => {
                let is_own = self.with_frame("flat == own_index", &[("flat", address.flat)], span)?;
                self.code.check(is_own, Site { span, problem, input: None });
            }
        }
        Ok(())
    }

    pub fn store_result(&mut self, value: Value) -> Result<Value> {
        let value = if value.is_complex { value } else { self.convert(&value, Scalar::Float.into())? };
        let index = self.code.number(Scalar::Int, 0);
        let part = self.part_of_result(&value)?;
        self.code.push(Step::Store { variable: RESULT, index, value: part });
        self.writes_output = true;
        Ok(value)
    }

    /// A pixel, with both parts if its image is complex.
    pub fn read_pixel(&mut self, image: Image, address: Address, span: Span) -> Result<Value> {
        let real = self.read(image, address, span)?;
        let Image::Input(input) = image else { return Ok(Value::new(span, Scalar::Float, vec![real])) };
        Ok(match self.settings.imaginary_inputs.get(input) {
            Some(&Some(other)) => {
                self.code.program.named_inputs |= 1 << other;
                Value::of_type(
                    span,
                    Type::COMPLEX,
                    vec![real, self.read(Image::Input(other), address, span)?],
                )
            }
            _ => Value::new(span, Scalar::Float, vec![real]),
        })
    }

    fn read(&mut self, image: Image, address: Address, span: Span) -> Result<Register> {
        let Image::Input(input) = image else {
            self.check_own_output(address, span, "read")?;
            self.output_read = Some(span);
            let index = self.code.number(Scalar::Int, 0);
            return Ok(self.code.define(Scalar::Float, Source::Load(RESULT, index)));
        };
        let is_per_axis = self.settings.border != Border::Flat;
        let is_in_own_row = address.axes.is_none_or(|[_, row]| self.code.form(row) == Some(Form::ROW));
        if self.is_own(address) && (is_in_own_row || !is_per_axis) {
            return Ok(self.code.given(Scalar::Float, Given::Pixel(input)));
        }
        let (index, is_inside) = self.locate(input, address, span)?;
        if let Some(reach) = self.settings.reach {
            let is_near = format!(
                "(index >= (own_row - {reach}) * (long)width) & (index < (own_row + {reach} + 1) * (long)width)"
            );
            let is_near = self.with_frame(&is_near, &[("index", index)], span)?;
            let problem = format!(
                "this reads more than {reach} rows away, which is further than a slab reaches. Run such a line with `kalpha calc`"
            );
            self.code.check(is_near, Site { span, problem, input: Some(input) });
        }
        let pixel = self.code.define(Scalar::Float, Source::Read(input, index));
        let zero = self.code.number(Scalar::Float, 0);
        Ok(is_inside.map_or(pixel, |is_inside| self.code.apply(Op::Select, &[pixel, zero, is_inside])))
    }

    /// An `int` that is inside the frame, and whether its pixel counts, if that is in doubt.
    fn locate(&mut self, input: usize, address: Address, span: Span) -> Result<(Register, Option<Register>)> {
        let outside = |remedy: &str| Site {
            span,
            problem: format!("this reads outside INPUT. Keep it inside, or {remedy}"),
            input: Some(input),
        };
        let flat = [("flat", address.flat)];
        let border = self.settings.border;
        if border == Border::Flat {
            let is_inside = self.with_frame("(ulong)flat < (ulong)(width * height)", &flat, span)?;
            self.code.check(is_inside, outside("add --border zero, clamp or wrap"));
            return Ok((self.code.convert(address.flat, Scalar::Int), None));
        }
        let [column, row] = address.axes.map_or_else(|| self.split(address.flat, span), Ok)?;
        let axes = [("column", column), ("row", row)];
        let is_inside =
            self.with_frame("((ulong)column < (ulong)width) & ((ulong)row < (ulong)height)", &axes, span)?;
        let index = match border {
            Border::Flat | Border::Error => {
                self.code.check(is_inside, outside("choose --border zero, clamp or wrap"));
                "(int)row * width + (int)column"
            }
            Border::Zero => "is_inside ? (int)row * width + (int)column : own_index",
            Border::Clamp => "(int)clamp(row, 0, height - 1) * width + (int)clamp(column, 0, width - 1)",
            Border::Wrap => {
                "int across = column % width, down = row % height; \
                 (down < 0 ? down + height : down) * width + (across < 0 ? across + width : across)"
            }
        };
        let index = self.with_frame(index, &[axes[0], axes[1], ("is_inside", is_inside)], span)?;
        Ok((index, (border == Border::Zero).then_some(is_inside)))
    }

    /// Runs code of our own that can see the frame's size and the pixel's place, whatever the line has declared.
    fn with_frame(&mut self, text: &str, more: &[(&str, Register)], span: Span) -> Result<Register> {
        let frame = [
            ("width", Given::Width),
            ("height", Given::Height),
            ("own_row", Given::Row),
            ("own_index", Given::Index),
        ];
        let frame = frame.map(|(name, given)| (name, self.code.given(Scalar::Int, given)));
        self.with_registers(text, &[&frame, more].concat(), span)
    }
}
