//! Gives the tree its types, and turns it into the steps of a program.

mod builder;
mod calls;
mod complex;
mod conversions;
mod declarations;
mod expressions;
mod form;
mod images;
mod library;
mod names;
mod operators;
mod places;
mod statements;
mod value;

use std::collections::HashSet;

use self::builder::Builder;
pub use self::complex::Part;
use self::places::Place;
use crate::diagnostic::{Result, Span, problem};
use crate::lint::may_leave_unwritten;
use crate::program::{Label, Program, Step, Variable};
use crate::syntax::{ExprKind, Statement, Tree, parse};

/// What lies beyond the edges of an image. All but `Flat` are rules for each axis.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[allow(missing_docs)]
pub enum Border {
    #[default]
    Flat,
    Error,
    Zero,
    Clamp,
    Wrap,
}

/// What a line depends on besides its text.
#[derive(Debug, Clone, Copy, Default)]
pub struct Settings<'a> {
    /// The names of numbers that are given when it runs.
    pub defines: &'a [String],
    /// What it finds outside an image.
    pub border: Border,
    /// How many rows above and below its own a pixel may read, where not all are at hand.
    pub reach: Option<usize>,
    /// For each input that is complex, the number of the further input that has its imaginary part.
    pub imaginary_inputs: &'a [Option<usize>],
    /// The part of a complex result that is computed. Without one, such a result is refused.
    pub part: Option<Part>,
}

/// Checks a line, or gives a message that points into it.
pub fn compile(text: &str, settings: Settings) -> std::result::Result<Program, String> {
    names::check_defines(settings.defines)?;
    let checked = parse(text).and_then(|tree| {
        // A use of a define is real until the line shows that it must be an integer. Its value has no say.
        let mut integers = 0;
        loop {
            match Checker::new(&tree, settings, integers).line(&tree.statements) {
                Err(problem) if problem.wanted_integers & !integers != 0 => {
                    integers |= problem.wanted_integers
                }
                checked => return checked,
            }
        }
    });
    let program = checked.map_err(|problem| problem.span.show(text, &problem.message))?;
    Ok(Program { text: text.to_owned(), ..program })
}

/// The names that some code can see.
#[derive(Default)]
struct Scope {
    /// The innermost last.
    locals: Vec<(String, Place)>,
    /// Where those of the innermost block start.
    block_start: usize,
    assigned: HashSet<String>,
    /// The code is our own, so there is nothing in it to warn the user of.
    is_library: bool,
}

/// Where each kind of jump leads.
#[derive(Clone, Copy)]
struct Exits {
    on_return: Label,
    on_break: Option<Label>,
    on_continue: Option<Label>,
}

struct Checker<'a> {
    code: Builder,
    settings: Settings<'a>,
    scope: Scope,
    exits: Exits,
    /// Counts the rounds of all loops.
    rounds: Option<Variable>,
    array_elements: usize,
    /// How often defines have been named, and a bit for each of those uses that is an integer.
    define_uses: u32,
    integer_uses: u128,
    names_output: bool,
    writes_output: bool,
    /// Where the line reads its own output, if it does.
    output_read: Option<Span>,
}

impl<'a> Checker<'a> {
    fn new(tree: &Tree, settings: Settings<'a>, integer_uses: u128) -> Self {
        let mut code = Builder::new();
        let exits = Exits { on_return: code.label(), on_break: None, on_continue: None };
        let scope = Scope { assigned: tree.assigned.clone(), ..Scope::default() };
        Self {
            code,
            settings,
            scope,
            exits,
            rounds: None,
            array_elements: 0,
            define_uses: 0,
            integer_uses,
            names_output: false,
            writes_output: false,
            output_read: None,
        }
    }

    fn line(mut self, statements: &[Statement]) -> Result<Program> {
        self.declare_coordinates();
        let mut last_value = None;
        let mut span = Span::default();
        for statement in statements {
            last_value = None;
            match statement {
                Statement::Expr(expr) => {
                    let value = self.operand(expr)?;
                    let has_effect = matches!(expr.kind, ExprKind::Assign(..) | ExprKind::PostStep(..));
                    (last_value, span) = ((!has_effect).then_some(value), expr.span);
                }
                _ => self.statement(statement)?,
            }
        }
        if let Some(value) = last_value.filter(|_| !self.names_output) {
            self.store_result(value)?;
        }
        if !self.writes_output {
            return Err(problem!(
                span,
                "the line never writes its pixel. Assign to out_px, or end with an expression such as `v * 2`"
            ));
        }
        if let Some(span) = self.output_read.filter(|_| self.code.program.has_complex_result) {
            return Err(problem!(
                span,
                "a complex output cannot be read. Keep the value in a local, such as `cfloat z`"
            ));
        }
        if self
            .code
            .steps
            .iter()
            .any(|step| matches!(step, Step::Jump(label) if *label == self.exits.on_return))
        {
            self.code.push(Step::Label(self.exits.on_return));
        }
        self.code.program.may_leave_unwritten =
            may_leave_unwritten(&self.code.steps, self.code.program.labels);
        Ok(self.code.finish())
    }

    /// Notes what is valid, but is unlikely to be meant.
    fn doubt(&mut self, span: Span, message: &'static str) {
        if !self.scope.is_library {
            self.code.program.doubts.push((span, message));
        }
    }

    /// Checks some code, and gives its steps to the caller to place.
    fn aside<T>(&mut self, check: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<Step>, T)> {
        let before = std::mem::take(&mut self.code.steps);
        let checked = check(self)?;
        Ok((std::mem::replace(&mut self.code.steps, before), checked))
    }
}
