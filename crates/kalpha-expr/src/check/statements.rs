//! Branches and loops, as jumps.

use super::{Checker, Exits};
use crate::MOST_ROUNDS;
use crate::diagnostic::{Result, Span, problem};
use crate::program::{Label, Op, Site, Source, Step};
use crate::syntax::{Expr, Loop, Statement};
use crate::types::Scalar;

impl Checker<'_> {
    pub fn statement(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Expr(expr) => self.operand(expr).map(drop),
            Statement::Declare(declarations) => {
                declarations.iter().try_for_each(|one| self.declare(one, false))
            }
            Statement::Block(statements) => {
                self.in_block(|this| statements.iter().try_for_each(|one| this.statement(one)))
            }
            Statement::If(condition, chosen, otherwise) => {
                self.if_else(condition, chosen, otherwise.as_deref())
            }
            Statement::Loop(parts) => self.in_block(|this| this.repeat(parts)),
            Statement::Switch(value, statements) => self.in_block(|this| this.switch(value, statements)),
            Statement::Case(span, _) => {
                Err(problem!(*span, "this must stand directly in the braces of a `switch`"))
            }
            Statement::Break(span) => self.leave(self.exits.on_break, *span),
            Statement::Continue(span) => self.leave(self.exits.on_continue, *span),
            Statement::Return => self.leave(Some(self.exits.on_return), Span::default()),
        }
    }

    fn leave(&mut self, exit: Option<Label>, span: Span) -> Result<()> {
        let label =
            exit.ok_or_else(|| problem!(span, "this is in no loop. To end the pixel, write `return`"))?;
        self.code.push(Step::Jump(label));
        Ok(())
    }

    /// What `check` declares, and the exits that it sets, end with it.
    fn in_block(&mut self, check: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer_start = std::mem::replace(&mut self.scope.block_start, self.scope.locals.len());
        let exits = self.exits;
        check(self)?;
        self.scope.locals.truncate(self.scope.block_start);
        (self.scope.block_start, self.exits) = (outer_start, exits);
        Ok(())
    }

    fn if_else(&mut self, condition: &Expr, chosen: &Statement, otherwise: Option<&Statement>) -> Result<()> {
        let condition = self.condition(condition)?;
        let mut end = self.code.label();
        self.code.jump_unless(condition, end);
        self.in_block(|this| this.statement(chosen))?;
        if let Some(otherwise) = otherwise {
            let second = std::mem::replace(&mut end, self.code.label());
            self.code.push(Step::Jump(end));
            self.code.push(Step::Label(second));
            self.in_block(|this| this.statement(otherwise))?;
        }
        self.code.push(Step::Label(end));
        Ok(())
    }

    fn repeat(&mut self, parts: &Loop) -> Result<()> {
        parts.start.iter().try_for_each(|start| self.statement(start))?;
        let [top, next, end] = [(); 3].map(|()| self.code.label());
        let end_unless = |this: &mut Self, condition: &Option<Expr>| {
            condition.iter().try_for_each(|condition| {
                this.condition(condition).map(|holds| this.code.jump_unless(holds, end))
            })
        };
        self.exits = Exits { on_break: Some(end), on_continue: Some(next), ..self.exits };
        self.code.push(Step::Label(top));
        end_unless(self, &parts.entry)?;
        self.count_round(parts.span);
        self.in_block(|this| this.statement(&parts.body))?;
        self.code.push(Step::Label(next));
        parts.step.iter().try_for_each(|step| self.operand(step).map(drop))?;
        end_unless(self, &parts.repeat)?;
        self.code.push(Step::Repeat(top));
        self.code.push(Step::Label(end));
        Ok(())
    }

    fn count_round(&mut self, span: Span) {
        let variable = *self.rounds.get_or_insert_with(|| {
            let variable = self.code.variable(Scalar::Int, 1);
            self.code.zero_at_start(variable);
            variable
        });
        let index = self.code.number(Scalar::Int, 0);
        let before = self.code.define(Scalar::Int, Source::Load(variable, index));
        let value = self.code.with_number(Op::Add, before, 1);
        self.code.push(Step::Store { variable, index, value });
        let is_allowed = self.code.with_number(Op::AtMost, value, MOST_ROUNDS.into());
        let problem = format!(
            "the line's loops pass {MOST_ROUNDS} rounds, which is the limit for a pixel. Check that this one ends"
        );
        self.code.check(is_allowed, Site { span, problem, input: None });
    }

    fn switch(&mut self, value: &Expr, statements: &[Statement]) -> Result<()> {
        let value = self.operand(value)?;
        let register = value.single("the value of a `switch`")?;
        value.check_integer("the value of a `switch`")?;
        let mut cases = Vec::<(Option<u64>, Label)>::new();
        let end = self.code.label();
        for statement in statements {
            let Statement::Case(span, case) = statement else { continue };
            let case = case.as_ref().map(|case| self.constant(case, "a `case`")).transpose()?;
            let label = self.code.label();
            let bits = case.map(|case| value.scalar.encode(case));
            if cases.iter().any(|(earlier, _)| *earlier == bits) {
                return Err(problem!(*span, "this case comes twice. Remove one"));
            }
            cases.push((bits, label));
            if let Some(case) = case {
                let differs = self.code.with_number(Op::Unequal, register, case);
                self.code.jump_unless(differs, label);
            }
        }
        self.code
            .push(Step::Jump(cases.iter().find(|(case, _)| case.is_none()).map_or(end, |(_, label)| *label)));
        self.exits.on_break = Some(end);
        let mut labels = cases.into_iter().map(|(_, label)| Step::Label(label));
        for statement in statements {
            match statement {
                Statement::Case(..) => self.code.steps.extend(labels.next()),
                Statement::Declare(declarations) => {
                    declarations.iter().try_for_each(|one| self.declare(one, true))?
                }
                _ => self.statement(statement)?,
            }
        }
        self.code.push(Step::Label(end));
        Ok(())
    }
}
