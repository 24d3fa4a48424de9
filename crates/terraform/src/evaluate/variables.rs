//! Input variables: what is given for them, and what they come to.

use std::collections::HashMap;

use autobus_arm::json::{self, Gap, Node, Span};
use hcl_edit::expr::Expression;

use super::{Evaluator, Fault, ModuleInstance, Outcome, Scope, Value, outside, unset};
use crate::syntax::{Block, Written};
use crate::{Error, File, FileId, Library, ModuleId};

/// Values for a root module's variables. They win over its `terraform.tfvars` and `*.auto.tfvars`.
#[derive(Clone, Default)]
pub struct Variables {
    /// Files in HCL or, if their names end in `.json`, in JSON. Of two values the later holds.
    pub files: Vec<FileId>,
    /// Names and values as `-var` takes them. They win over the files.
    pub texts: Vec<(String, String)>,
}

/// One value for a variable.
pub(super) enum Given<'a> {
    Hcl(Written<'a>),
    Json(FileId, Node),
    Text(&'a str),
}

impl Variables {
    pub(super) fn by_name<'a>(
        &'a self,
        library: &'a Library,
        root: ModuleId,
    ) -> Result<HashMap<String, Given<'a>>, Error> {
        let named = self.files.iter().filter_map(|&id| library.file(id));
        let mut given = HashMap::new();
        for file in library.automatic_values(root).into_iter().chain(named) {
            if file.name().ends_with(".json") {
                let document = json::parse(&file.text).map_err(|error| {
                    Error::at(in_file(file.id, error.span), error.problem.to_string())
                })?;
                for (name, value) in document.members() {
                    given.insert(name.to_string(), Given::Json(file.id, value.clone()));
                }
                continue;
            }
            for attribute in file.body().map_err(Error::clone)?.attributes() {
                let written = Written { file, expression: &attribute.value };
                given.insert(attribute.key.to_string(), Given::Hcl(written));
            }
        }
        given.extend(self.texts.iter().map(|(name, text)| (name.clone(), Given::Text(text))));
        Ok(given)
    }
}

fn in_file(file: FileId, mut span: Span) -> Span {
    span.file = file;
    span
}

impl<'a> Evaluator<'a> {
    /// The value of a module's variable, which has a `block` if it is declared.
    pub(super) fn variable(
        &self,
        module: &ModuleInstance<'a>,
        name: &str,
        block: Option<&Block<'a>>,
    ) -> Outcome {
        let attribute = |name| block.and_then(|block| block.attribute(name));
        let constraint = attribute("type");
        let given = match &module.call {
            Some((call, scope)) => call.attribute(name).map(|it| self.evaluate(it, scope)),
            None => self.given.get(name).map(|given| self.given_value(given, constraint)),
        };
        if block.is_none() && module.call.is_none() {
            self.undeclared.borrow_mut().insert(name.to_owned());
        }
        let is_nullable =
            attribute("nullable").and_then(|it| it.expression.as_bool()) != Some(false);
        let given = given.transpose()?.filter(|value| is_nullable || !value.is_null());
        let value = match (given, attribute("default")) {
            (Some(given), _) => given,
            (None, Some(default)) => {
                let value = self.evaluate(default, &Scope::default())?;
                if value.is_blank() && module.call.is_none() {
                    self.blank_defaults.borrow_mut().insert(value.span, name.to_owned());
                }
                value
            }
            (None, None) if module.call.is_none() => return Ok(unset(name).into()),
            (None, None) => {
                return Ok(outside(&format!("{}var.{name}", module.prefix), "is given no value"));
            }
        };
        match (constraint, block) {
            (Some(constraint), Some(block)) => {
                self.convert(&value, constraint, name, value.span.or(block.span()))
            }
            _ => Ok(value),
        }
    }

    fn given_value(&self, given: &Given<'_>, constraint: Option<Written<'_>>) -> Outcome {
        let text = match given {
            Given::Hcl(written) => return self.evaluate(*written, &Scope::default()),
            Given::Json(file, node) => return Ok(Value::from_node(node, &|it| in_file(*file, it))),
            Given::Text(text) => *text,
        };
        // As for `-var`, it is HCL only where a string cannot be meant. With no type to go by,
        // a bracket or `true` tells.
        let is_hcl = match constraint.map(|constraint| constraint.expression) {
            Some(Expression::FuncCall(_)) => true,
            Some(Expression::Variable(name)) if name.as_str() != "any" => false,
            _ => text.starts_with(['[', '{']) || ["true", "false"].contains(&text),
        };
        match hcl_edit::parser::parse_expr(text.trim()) {
            Ok(expression) if is_hcl => {
                let file = File::new(0, Default::default(), text.trim().to_owned());
                let written = Written { file: &file, expression: &expression };
                match self.evaluate(written, &Scope::default()) {
                    // Its places are in no file.
                    Ok(value) => Ok(Value::from_node(&value.to_node(), &|_| Span::default())),
                    Err(Fault::Limit(limit, _)) => Err(limit.into()),
                    Err(Fault::Wrong { .. }) => Ok(text.into()),
                }
            }
            _ => Ok(text.into()),
        }
    }

    /// Refuses a value that was given by name and that its variable does not take.
    pub(crate) fn check_given(&self, variables: &Variables) -> Outcome<()> {
        let root = self.module(0);
        for (name, _) in &variables.texts {
            let address = format!("var.{name}");
            if root.declarations.blocks.contains_key(&address)
                && let Some(Gap::Failed { span, message }) = self.declared(0, &address)?.deep_gap()
            {
                return Err(Fault::wrong(&*message, []).or_at(span));
            }
        }
        Ok(())
    }

    /// The names under which the root module takes values.
    pub(crate) fn variable_names(&self) -> Vec<String> {
        let root = self.module(0);
        let declared = root.declarations.order.iter().filter_map(|it| it.strip_prefix("var."));
        declared.map(str::to_owned).chain(self.undeclared.borrow().iter().cloned()).collect()
    }
}
