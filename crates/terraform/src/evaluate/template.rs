//! Strings with `${...}` and `%{...}` in them.

use autobus_arm::json::{Gap, Sketch, Unknown};
use hcl_edit::template::{Directive, Element, Strip, Template};

use super::budget::fits;
use super::expression::{blocked, flag, mismatch};
use super::value::cause;
use super::{Evaluator, Outcome, Scope, Value};
use crate::syntax::Written;

/// The text so far.
#[derive(Default)]
struct Output {
    parts: Vec<Sketch>,
    gaps: Vec<Gap>,
    weight: usize,
}

/// Whether a `~` takes the white space off the start, and off the end, of some text.
#[derive(Clone, Copy, Default)]
struct Trim {
    start: bool,
    end: bool,
}

impl Trim {
    fn between(before: Strip, after: Strip) -> Self {
        Self { start: before.strip_end(), end: after.strip_start() }
    }
}

impl Evaluator<'_> {
    pub(super) fn template(
        &self,
        written: Written<'_>,
        template: &Template,
        scope: &Scope,
    ) -> Outcome {
        // `"${value}"` is the value, whatever its type.
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return self.evaluate(written.part(&only.expr), scope);
        }
        let mut output = Output::default();
        self.render(written, template, Trim::default(), scope, &mut output)?;
        let sketch: Sketch = output.parts.into_iter().collect();
        Ok(match cause(output.gaps) {
            Some(gap) => Unknown { sketch, gap }.into(),
            None => sketch.known().unwrap_or_default().into(),
        })
    }

    fn render(
        &self,
        written: Written<'_>,
        template: &Template,
        outer: Trim,
        scope: &Scope,
        output: &mut Output,
    ) -> Outcome<()> {
        let _level = self.budget.descend()?;
        for (index, element) in template.iter().enumerate() {
            match element {
                Element::Literal(text) => {
                    let before = index.checked_sub(1).and_then(|index| template.get(index));
                    let mut text = text.as_str();
                    if before.map_or(outer.start, |it| outer_strips(it).1.strip_end()) {
                        text = text.trim_start();
                    }
                    if template
                        .get(index + 1)
                        .map_or(outer.end, |it| outer_strips(it).0.strip_start())
                    {
                        text = text.trim_end();
                    }
                    self.append(&text.into(), output)?;
                }
                Element::Interpolation(inner) => {
                    self.append(&self.evaluate(written.part(&inner.expr), scope)?, output)?;
                }
                Element::Directive(directive) => self.direct(written, directive, scope, output)?,
            }
        }
        Ok(())
    }

    fn direct(
        &self,
        written: Written<'_>,
        directive: &Directive,
        scope: &Scope,
        output: &mut Output,
    ) -> Outcome<()> {
        let subject = match directive {
            Directive::If(choice) => &choice.if_expr.cond_expr,
            Directive::For(loop_) => &loop_.for_expr.collection_expr,
        };
        let subject = self.evaluate(written.part(subject), scope)?;
        if let Some(unknown) = subject.unknown() {
            return self.append(&blocked(written, &subject, unknown), output);
        }
        match directive {
            Directive::If(choice) => {
                let (first, end) = (&choice.if_expr, choice.endif_expr.strip);
                let (template, trim) = match (flag(&subject)?, &choice.else_expr) {
                    (true, None) => (&first.template, Trim::between(first.strip, end)),
                    (true, Some(other)) => {
                        (&first.template, Trim::between(first.strip, other.strip))
                    }
                    (false, Some(other)) => (&other.template, Trim::between(other.strip, end)),
                    (false, None) => return Ok(()),
                };
                self.render(written, template, trim, scope, output)
            }
            Directive::For(loop_) => {
                let head = &loop_.for_expr;
                let trim = Trim::between(head.strip, loop_.endfor_expr.strip);
                let key_name = head.key_var.as_ref().map(|name| name.as_str());
                self.turns(&subject, key_name, &head.value_var, scope)?
                    .iter()
                    .try_for_each(|scope| self.render(written, &head.template, trim, scope, output))
            }
        }
    }

    fn append(&self, value: &Value, output: &mut Output) -> Outcome<()> {
        output.weight += value.weight();
        fits(output.weight)?;
        self.budget.spend(value.weight())?;
        output.parts.push(value.sketch().ok_or_else(|| mismatch("a string", value))?);
        output.gaps.extend(value.gap());
        Ok(())
    }
}

/// The markers of an element's first tag, and of its last.
fn outer_strips(element: &Element) -> (Strip, Strip) {
    match element {
        Element::Literal(_) => (Strip::None, Strip::None),
        Element::Interpolation(inner) => (inner.strip, inner.strip),
        Element::Directive(directive) => match &**directive {
            Directive::If(choice) => (choice.if_expr.strip, choice.endif_expr.strip),
            Directive::For(loop_) => (loop_.for_expr.strip, loop_.endfor_expr.strip),
        },
    }
}
