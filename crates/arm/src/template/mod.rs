//! ARM templates: from text, parameter values and a scope to the resources that they describe.
//!
//! An expression that cannot be worked out does not stop the rest. It becomes an
//! [unknown](crate::json::Unknown), and so does only what depends on it. That is how a template
//! can be checked with none of its parameters, and deployed without the resources that we do not host.

mod budget;
mod evaluate;
mod expand;
mod expression;
mod functions;
mod parameters;
mod resources;
mod secrets;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

pub use self::budget::Limit;
use self::expand::Expansion;
pub(crate) use self::expand::{Expanded, Omission};
pub use self::parameters::{Arguments, Parameter, ParameterType};
pub use self::secrets::Secrets;
use crate::ResourceId;
use crate::json::{self, Data, Gap, Lookup, Node, Span};

/// A deployment template.
///
/// ```
/// # use autobus_arm::template::{Arguments, Scope, Template};
/// let template = Template::parse(r#"{
///     "parameters": { "name": { "type": "string" } },
///     "resources": [{ "type": "Microsoft.ServiceBus/namespaces", "name": "[toLower(parameters('name'))]" }]
/// }"#)?;
/// let mut arguments = Arguments::default();
/// arguments.set_text("name", "Orders");
/// let scope = Scope { subscription: "mine".into(), group: "shop".into(), ..Scope::default() };
/// let resources = template.expand(&arguments, &scope)?;
/// assert_eq!(resources[0].id.name(), "orders");
/// # Ok::<(), autobus_arm::template::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Template {
    root: Node,
}

/// Where and when a template is deployed. What is left empty is unknown to its expressions.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The subscription's id.
    pub subscription: String,
    /// The tenant's id.
    pub tenant: String,
    /// The resource group's name.
    pub group: String,
    /// The resource group's location.
    pub location: String,
    /// The deployment's name.
    pub deployment: String,
    /// When the deployment started, for `utcNow()` and `newGuid()`.
    pub now: Option<Timestamp>,
}

/// What an output asks about a deployed resource.
#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    /// `reference()`: the whole resource, as a GET returns it.
    Resource(&'a ResourceId),
    /// A `list*()` function, such as `listKeys`: what a POST to that action returns.
    Action(&'a ResourceId, &'a str),
}

/// Something wrong with a template or with the values given to it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {}, column {}: {message}", span.line, span.column)]
pub struct Error {
    /// Where in the template's text.
    pub span: Span,
    /// What sort of thing is wrong.
    pub kind: ErrorKind,
    /// The cause. It never quotes a secure value.
    pub message: String,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not JSON.
    Syntax,
    /// The template is wrong.
    Template,
    /// A parameter lacks a value, or was given one that it does not take.
    Argument,
    /// Evaluation passed one of its limits.
    Limit(Limit),
}

impl Error {
    fn at(span: Span, message: impl Into<String>) -> Self {
        Self { span, kind: ErrorKind::Template, message: message.into() }
    }

    /// The error that an unknown is where a value is needed, pointing at its cause.
    fn unknown_in(node: &Node) -> Option<Self> {
        let error = match node.unknown().map(|unknown| &unknown.gap) {
            None => node.children().find_map(Self::unknown_in)?,
            Some(Gap::Failed { span, message }) => Self::at(*span, &**message),
            Some(gap @ (Gap::Runtime(_) | Gap::Outside(_))) => Self::at(node.span, gap.to_string()),
            Some(gap @ (Gap::Parameter(_) | Gap::Variable(_))) => {
                Self { kind: ErrorKind::Argument, ..Self::at(node.span, gap.to_string()) }
            }
        };
        Some(Self { span: error.span.or(node.span), ..error })
    }
}

impl From<json::Error> for Error {
    fn from(error: json::Error) -> Self {
        Self { span: error.span, kind: ErrorKind::Syntax, message: error.problem.to_string() }
    }
}

/// One resource to deploy, after loops, conditions and nesting are undone.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its id, which gives its whole type and its name.
    pub id: ResourceId,
    body: Node,
}

impl Resource {
    /// What a PUT of this resource would carry, with `type`, `name` and `apiVersion` beside it.
    ///
    /// A wrong expression inside is reported here, so that it matters only if the resource does.
    pub fn body(&self) -> Result<Value, Error> {
        Error::unknown_in(&self.body).map_or_else(|| Ok(self.body.to_value()), Err)
    }

    /// An error that points at the value at `path` in the body, such as `sku.capacity`, or at the
    /// nearest thing to it that the template's text has.
    pub fn error(&self, path: &str, message: impl Into<String>) -> Error {
        Error::at(self.body.locate(path), message)
    }
}

impl Template {
    /// Reads a template's text.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::from_node(json::parse(text)?)
    }

    /// Takes a parsed document as a template.
    pub fn from_node(root: Node) -> Result<Self, Error> {
        match root.member("resources").map(|resources| &resources.data) {
            Some(Data::Array(_) | Data::Object(_)) => Ok(Self { root }),
            _ => Err(Error::at(root.locate("resources"), "a template needs a list of `resources`")),
        }
    }

    /// The parameters that it declares, in order.
    pub fn parameters(&self) -> Vec<Parameter> {
        parameters::declared(&self.root).collect()
    }

    /// The resources to deploy, each after those that it depends on. Inline nested deployments are
    /// replaced by their resources; a linked one stays a `Microsoft.Resources/deployments`.
    pub fn expand(&self, arguments: &Arguments, scope: &Scope) -> Result<Vec<Resource>, Error> {
        let expansion = self.evaluate(arguments, scope, &|_| None)?;
        let resource = |Expanded { id, body, doubt, .. }| {
            if let Some(error) =
                doubt.as_ref().and_then(Error::unknown_in).or(Error::unknown_in(&id))
            {
                return Err(error);
            }
            let id = id.as_str().unwrap_or_default().parse::<ResourceId>();
            Ok(Resource {
                id: id.map_err(|error| Error::at(body.locate("name"), error.to_string()))?,
                body,
            })
        };
        expansion.resources.into_iter().map(resource).collect()
    }

    /// The outputs, as ARM returns them: `{"name": {"type": "String", "value": ...}}`. Call it once the
    /// resources exist, with the same arguments and scope; `runtime` answers for them.
    ///
    /// An output that is secure, or that holds a secure parameter's value, has no `value`.
    pub fn outputs(
        &self,
        arguments: &Arguments,
        scope: &Scope,
        runtime: &dyn Fn(Request<'_>) -> Option<Value>,
    ) -> Result<Map<String, Value>, Error> {
        let Expansion { outputs, secrets, .. } = self.evaluate(arguments, scope, runtime)?;
        let output = |(name, output): &(std::sync::Arc<str>, Node)| {
            let kind = output.member("type").and_then(Node::as_str).unwrap_or_default();
            let value = output.member("value").cloned().unwrap_or_default();
            let reply = match Error::unknown_in(&value) {
                Some(error) => return Err(error),
                None if kind.starts_with("Secure") || secrets.occur_in(&value) => {
                    json!({"type": kind})
                }
                None => json!({"type": kind, "value": value.to_value()}),
            };
            Ok((name.to_string(), reply))
        };
        outputs.members().iter().map(output).collect()
    }

    /// What a caller must keep out of its own messages.
    pub fn secrets(&self, arguments: &Arguments, scope: &Scope) -> Secrets {
        let expansion = expand::run(&self.root, arguments, scope, &|_| None);
        expansion.map(|expansion| expansion.secrets).unwrap_or_default()
    }

    /// Evaluates as much as can be, and leaves it to the caller to judge what could not.
    pub(crate) fn survey(&self, arguments: &Arguments) -> Result<Expansion, Error> {
        expand::run(&self.root, arguments, &Scope::default(), &|_| None)
    }

    fn evaluate(
        &self,
        arguments: &Arguments,
        scope: &Scope,
        runtime: &dyn Fn(Request<'_>) -> Option<Value>,
    ) -> Result<Expansion, Error> {
        arguments.check_names(&self.root)?;
        let expansion = expand::run(&self.root, arguments, scope, runtime)?;
        expansion.problems.first().cloned().map_or(Ok(expansion), Err)
    }
}
