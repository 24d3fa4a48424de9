//! Evaluates the block of a setting, `dynamic` blocks included, to what a plan would show of it.

use std::sync::Arc;

use autobus_arm::autoscale::Dialect;
use autobus_arm::json::{Gap, Hole, Node, Span, Unknown};
use hcl_edit::expr::{Expression, ObjectKey};

use crate::evaluate::{Evaluator, Outcome, Resource, Scope, Value};
use crate::origin::Reference;
use crate::provider::{Field, Need, PROPERTIES, Shape};
use crate::syntax::{Block, Written};

/// The arguments of a resource. A kind of block is a list of objects.
pub(super) struct Arguments {
    pub(super) node: Node,
    pub(super) references: Vec<Reference>,
}

impl Arguments {
    pub(super) fn of(
        evaluator: &Evaluator<'_>,
        resource: &Resource<'_>,
        dialect: Dialect,
    ) -> Outcome<Self> {
        let mut reader = Reader { evaluator, references: Vec::new(), iterators: Vec::new() };
        let mut node = Node::default();
        if let Some((block, scope)) = &resource.declared {
            let fields = if dialect == Dialect::Azurerm { PROPERTIES } else { &[] };
            node = reader.block(block, fields, scope)?;
            if let Some(body) = block.attribute("body") {
                reader.note_references_in("body", body, scope)?;
            }
        }
        for name in ["name", "location", "tags", "body"] {
            if let Some(value) = evaluator.argument(resource, name)? {
                node = node.with(name, Some(reader.node(&value)?));
            }
        }
        Ok(Self { node, references: reader.references })
    }
}

struct Reader<'a, 'b> {
    evaluator: &'a Evaluator<'b>,
    references: Vec<Reference>,
    /// The names of the `dynamic` blocks around what is being read.
    iterators: Vec<String>,
}

impl Reader<'_, '_> {
    fn block(&mut self, block: &Block<'_>, fields: &[Field], scope: &Scope) -> Outcome<Node> {
        self.evaluator.budget.spend(block.text().len() + size_of::<Node>() * fields.len())?;
        let mut members = Vec::<(Arc<str>, Node)>::new();
        for field in fields {
            let value = match (&field.shape, block.attribute(field.own_name())) {
                (_, Some(written)) => Some(self.argument(field, written, scope)?),
                (Shape::Argument, None) => None,
                (Shape::Block(inner) | Shape::Blocks(inner), None) => {
                    self.blocks(block, field, inner, scope)?
                }
            };
            members.extend(value.map(|value| (field.own_name().into(), value)));
        }
        Ok(Node { span: block.span(), ..members.into_iter().collect() })
    }

    fn argument(&mut self, field: &Field, written: Written<'_>, scope: &Scope) -> Outcome<Node> {
        let mut value = self.evaluator.settled(written, scope)?;
        if field.need == Need::Required
            && value.is_blank()
            && let Some(unknown) = self.evaluator.left_blank(value.span)
        {
            value = Value::from(unknown).or_at(written.span());
        }
        let node = self.node(&value)?;
        self.note_reference(field.name, written, &node);
        Ok(node)
    }

    fn node(&self, value: &Value) -> Outcome<Node> {
        self.evaluator.budget.spend(value.weight())?;
        Ok(value.to_node())
    }

    /// The blocks of one kind, if any is written.
    fn blocks(
        &mut self,
        holder: &Block<'_>,
        field: &Field,
        inner: &[Field],
        scope: &Scope,
    ) -> Outcome<Option<Node>> {
        let written = holder.blocks(field.own_name());
        let Some(span) = written.first().map(Block::span) else { return Ok(None) };
        let mut blocks = Vec::new();
        for block in &written {
            if block.kind() == "dynamic" {
                blocks.extend(self.dynamic(block, inner, scope)?);
            } else {
                blocks.push(self.block(block, inner, scope)?);
            }
        }
        if blocks.is_empty() && field.need == Need::Required {
            // As a module for others to call has it, until they give it their own.
            let message =
                format!("with these values `dynamic \"{}\"` makes no block", field.own_name());
            let over = written[0].attribute("for_each").map(|it| self.evaluator.settled(it, scope));
            let blank = over.transpose()?.and_then(|over| self.evaluator.left_blank(over.span));
            let gap = blank.map_or(Gap::Outside(message.into()), |unknown| unknown.gap);
            blocks.push(unknown_block(gap, span));
        }
        Ok(Some(Node { span, ..blocks.into_iter().collect() }))
    }

    fn dynamic(
        &mut self,
        block: &Block<'_>,
        fields: &[Field],
        scope: &Scope,
    ) -> Outcome<Vec<Node>> {
        let contents = block.blocks("content");
        let (Some(for_each), Some(content)) = (block.attribute("for_each"), contents.first())
        else {
            let message = "a `dynamic` block needs a `for_each` and a `content`".into();
            return Ok(vec![unknown_block(
                Gap::Failed { span: block.span(), message },
                block.span(),
            )]);
        };
        let over = self.evaluator.settled(for_each, scope)?;
        let Some(entries) = over.entries() else {
            let span = for_each.span();
            let message = format!("`for_each` needs a collection, not {}", over.kind()).into();
            let blank = self.evaluator.left_blank(over.span).map(|unknown| unknown.gap);
            let gap = over.gap().or(blank).unwrap_or(Gap::Failed { span, message });
            return Ok(vec![unknown_block(gap, span)]);
        };
        let iterator =
            block.attribute("iterator").map_or(block.label(0), |it| it.text().trim_matches('"'));
        self.iterators.push(iterator.to_owned());
        let turn =
            |(key, value)| self.block(content, fields, &scope.with_entry(iterator, key, value));
        let blocks = entries.into_iter().map(turn).collect();
        self.iterators.pop();
        blocks
    }

    /// Notes the references among the members of an object that is written out, as azapi's `body` is.
    fn note_references_in(
        &mut self,
        name: &str,
        written: Written<'_>,
        scope: &Scope,
    ) -> Outcome<()> {
        match written.expression {
            Expression::Object(members) => members.iter().try_for_each(|(key, value)| {
                let name = match key {
                    ObjectKey::Ident(name) => name.as_str(),
                    ObjectKey::Expression(name) => name.as_str().unwrap_or_default(),
                };
                self.note_references_in(name, written.part(value.expr()), scope)
            }),
            Expression::Array(elements) => elements
                .iter()
                .try_for_each(|it| self.note_references_in(name, written.part(it), scope)),
            Expression::FuncCall(call) if name == "body" => call
                .args
                .iter()
                .try_for_each(|it| self.note_references_in(name, written.part(it), scope)),
            _ => {
                let value = self.node(&self.evaluator.settled(written, scope)?)?;
                self.note_reference(name, written, &value);
                Ok(())
            }
        }
    }

    fn note_reference(&mut self, name: &str, written: Written<'_>, value: &Node) {
        let text = written.text();
        let mut words =
            text.split(|letter: char| !letter.is_alphanumeric() && !"_-.".contains(letter));
        let uses_iterator =
            words.any(|word| self.iterators.iter().any(|it| word.split('.').next() == Some(it)));
        if is_literal(written.expression) || uses_iterator {
            return;
        }
        let start = written.span().range().start;
        let line = written.file.text[..start].rsplit('\n').next().filter(|_| text.contains('\n'));
        let indent = line.map_or("", |line| &line[..line.len() - line.trim_start().len()]);
        let text = text.replace('\r', "").replace(&format!("\n{indent}"), "\n");
        self.references.push(Reference { name: name.to_owned(), value: value.clone(), text });
    }
}

/// What stands for however many blocks there are.
fn unknown_block(gap: Gap, span: Span) -> Node {
    Node { span, ..Unknown::new(Hole::computed(span), gap).into() }
}

fn is_literal(expression: &Expression) -> bool {
    match expression {
        Expression::Array(elements) => elements.iter().all(is_literal),
        Expression::Null(_)
        | Expression::Bool(_)
        | Expression::Number(_)
        | Expression::String(_) => true,
        // It cannot be moved to another line without care.
        Expression::HeredocTemplate(_) => true,
        _ => false,
    }
}
