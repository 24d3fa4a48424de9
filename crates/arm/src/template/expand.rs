//! Evaluates a whole template, nested deployments included.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::budget::{Budget, DEPLOYMENT_LEVELS};
use super::evaluate::{Binding, BindingKind, Frame, Outcome, Session};
use super::functions::{Destination, object};
use super::parameters::{self, ParameterType};
use super::resources::{self, Instance, Presence};
use super::{Arguments, Error, ErrorKind, Request, Scope, Secrets};
use crate::SETTING_TYPE;
use crate::json::{Data, Gap, Lookup, Node, Span};
use crate::words::list;

const DEPLOYMENT: &str = "Microsoft.Resources/deployments";

/// Members of a declaration that steer the deployment and are no part of the resource.
const DIRECTIVES: [&str; 9] = [
    "condition",
    "copy",
    "dependsOn",
    "resources",
    "comments",
    "metadata",
    "existing",
    "scope",
    "type",
];

/// All that a template comes to.
#[derive(Default)]
pub(crate) struct Expansion {
    pub(crate) resources: Vec<Expanded>,
    pub(crate) omissions: Vec<Omission>,
    /// What would make ARM refuse the deployment, apart from wrong expressions inside resources.
    pub(super) problems: Vec<Error>,
    /// Those of the problems that are values given from outside which their parameters do not take.
    pub(crate) refused_arguments: Vec<Error>,
    /// `{name: {type, value}}`.
    pub(super) outputs: Node,
    pub(super) secrets: Secrets,
}

/// A resource, any part of which may be unknown.
pub(crate) struct Expanded {
    pub(crate) id: Node,
    pub(crate) body: Node,
    /// The unknown condition or count on which it hangs whether the resource is deployed.
    pub(crate) doubt: Option<Node>,
}

/// A part of the template that yields no resources.
pub(crate) enum Omission {
    /// This condition is false, so an autoscale setting is not deployed.
    Skipped(Span),
    /// A nested deployment's template is somewhere else, or is unknown.
    Linked(Span),
}

pub(super) fn run(
    template: &Node,
    arguments: &Arguments,
    scope: &Scope,
    runtime: &dyn Fn(Request<'_>) -> Option<Value>,
) -> Result<Expansion, Error> {
    let session = Session {
        budget: Budget::default(),
        runtime,
        guid_count: Cell::new(0),
        secrets: RefCell::default(),
    };
    let arguments = parameters::unwrap_arguments(&Node::from(&arguments.to_json()));
    let frame = Frame::new(&session, template.clone(), &arguments, Destination::of(scope));
    let mut expansion = Expansion::default();
    expansion.outputs =
        expansion.template(&frame, None).map_err(|fault| fault.into_error(template.span))?;
    let given = arguments.members().iter().filter_map(|(name, _)| frame.parameter(name).ok());
    expansion.refused_arguments = given
        .filter_map(|value| mistake(&value))
        .map(|error| Error { kind: ErrorKind::Argument, ..error })
        .collect();
    expansion.secrets = session.secrets.take();
    for problem in &mut expansion.problems {
        problem.message = expansion.secrets.hidden(&problem.message);
    }
    Ok(expansion)
}

impl Expansion {
    /// Expands the template of a frame, and returns its outputs.
    fn template(&mut self, frame: &Frame<'_>, doubt: Option<&Node>) -> Outcome {
        self.check_parameters(frame)?;
        self.resources(frame, &frame.template, &frame.destination, &[], doubt)
    }

    fn check_parameters(&mut self, frame: &Frame<'_>) -> Outcome<()> {
        let mut missing = Vec::new();
        for parameter in parameters::declared(&frame.template) {
            let value = frame.parameter(&parameter.name)?;
            match value.unknown().map(|unknown| &unknown.gap) {
                Some(Gap::Parameter(name)) if parameter.required && *name == parameter.name => {
                    missing.push(parameter.name)
                }
                Some(Gap::Failed { span, message }) => {
                    self.problems.push(Error {
                        span: *span,
                        kind: ErrorKind::Argument,
                        message: message.to_string(),
                    });
                }
                _ => {}
            }
        }
        if let Some(first) = missing.first() {
            let span = frame.template.locate(&format!("parameters.{first}"));
            let names: Vec<_> = missing.iter().map(|name| format!("`{name}`")).collect();
            let noun = if names.len() == 1 { "parameter" } else { "parameters" };
            let message = format!("no value is given for the {noun} {}", list(&names, "and"));
            self.problems.push(Error { span, kind: ErrorKind::Argument, message });
        }
        Ok(())
    }

    /// Expands the resources of `template` with the names of `frame`, and returns its outputs.
    fn resources(
        &mut self,
        frame: &Frame<'_>,
        template: &Node,
        destination: &Destination,
        bindings: &[Binding],
        doubt: Option<&Node>,
    ) -> Outcome {
        let mut instances = Vec::new();
        resources::declare(frame, template, None, destination, bindings, &mut instances)?;
        let first = frame.resource_index.borrow_mut().enter(&instances);
        let (mut ids, mut skipped) = (HashSet::new(), HashSet::new());
        for index in resources::order(frame, &instances, first, &mut self.problems)? {
            let instance = &instances[index];
            let doubt = match &instance.presence {
                Presence::Deployed => doubt,
                Presence::Conditional(own) => Some(own),
                Presence::Existing => continue,
                Presence::Skipped => {
                    let span = instance.declaration.locate("condition");
                    // Each turn of a loop has the same declaration, and one look at it is enough.
                    if skipped.insert(span)
                        && (instance.is_type(SETTING_TYPE)
                            || instance.is_type(DEPLOYMENT) && holds_setting(&instance.declaration))
                    {
                        self.omissions.push(Omission::Skipped(span));
                    }
                    continue;
                }
            };
            if let Some(id) = instance.id.as_str().filter(|id| !ids.insert(id.to_lowercase())) {
                let message = format!("the template defines {id} more than once");
                self.problems.push(Error::at(instance.declaration.locate("name"), message));
            }
            let body = match self.nested(frame, instance, doubt)? {
                Some(outputs) => object([("properties", object([("outputs", outputs)]))]),
                None => {
                    let body = body(frame, instance)?;
                    self.resources.push(Expanded {
                        id: instance.id.clone(),
                        body: body.clone(),
                        doubt: doubt.cloned(),
                    });
                    body
                }
            };
            frame.resource_index.borrow_mut().record(first + index, body);
        }
        self.outputs(frame, template, bindings)
    }

    /// If the instance is a deployment with its template inline, expands that and returns its outputs.
    fn nested(
        &mut self,
        frame: &Frame<'_>,
        instance: &Instance,
        doubt: Option<&Node>,
    ) -> Outcome<Option<Node>> {
        if !instance.is_type(DEPLOYMENT) {
            return Ok(None);
        }
        let _levels: Vec<_> = (0..DEPLOYMENT_LEVELS)
            .map(|_| frame.budget().enter_level())
            .collect::<Result<_, _>>()?;
        let Instance { declaration, bindings, .. } = instance;
        let properties = declaration.member("properties").cloned().unwrap_or_default();
        let template = match properties.member("template") {
            Some(expression) if expression.as_str().is_some() => {
                frame.value(expression, bindings)?
            }
            template => template.cloned().unwrap_or_default(),
        };
        if !matches!(template.data, Data::Object(_)) {
            self.omissions
                .push(Omission::Linked(properties.locate("templateLink").or(declaration.span)));
            return Ok(None);
        }
        frame.budget().charge_for_making(template.clone())?;
        let mode = frame.member(&properties, "mode", bindings)?.unwrap_or_default();
        if mode.as_str().is_some_and(|mode| mode.eq_ignore_ascii_case("Complete")) {
            let message = "a nested deployment cannot be in Complete mode; use Incremental";
            self.problems.push(Error::at(properties.locate("mode"), message));
        }
        let options = frame.member(&properties, "expressionEvaluationOptions", bindings)?;
        let is_inner = match options.as_ref().and_then(|options| options.member("scope")?.as_str())
        {
            Some(scope) => scope.eq_ignore_ascii_case("inner"),
            None => frame.template.member("languageVersion").is_some(),
        };
        let outputs = if is_inner {
            let arguments = frame.member(&properties, "parameters", bindings)?.unwrap_or_default();
            let destination = instance.destination.for_deployment(instance.name.clone());
            self.template(
                &Frame::new(
                    frame.session,
                    template,
                    &parameters::unwrap_arguments(&arguments),
                    destination,
                ),
                doubt,
            )
        } else {
            self.resources(frame, &template, &instance.destination, bindings, doubt)
        };
        outputs.map(Some)
    }

    fn outputs(&mut self, frame: &Frame<'_>, template: &Node, bindings: &[Binding]) -> Outcome {
        let mut outputs = Vec::new();
        for (name, output) in template.member("outputs").map_or(&[][..], Node::members) {
            if frame
                .member(output, "condition", bindings)?
                .and_then(|condition| condition.as_flag())
                == Some(false)
            {
                continue;
            }
            let value = match output.member("copy") {
                Some(copy) => frame.loop_values(copy, BindingKind::MainLoop, bindings)?,
                None => frame.member(output, "value", bindings)?.unwrap_or_default(),
            };
            // What waits for the deployment is no mistake, but a wrong expression is one already.
            self.problems.extend(mistake(&value));
            let kind = ParameterType::of(output, template).unwrap_or(ParameterType::Object);
            outputs.push((
                name.clone(),
                object([("type", kind.to_string().into()), ("value", value)]),
            ));
        }
        Ok(outputs.into_iter().collect())
    }
}

fn body(frame: &Frame<'_>, instance: &Instance) -> Outcome {
    let Instance { declaration, bindings, kind, .. } = instance;
    let mut members = vec![(Arc::from("type"), kind.clone())];
    for (key, value) in declaration.members() {
        if !DIRECTIVES.iter().any(|directive| directive.eq_ignore_ascii_case(key)) {
            members.push((key.clone(), frame.value(value, bindings)?));
        }
    }
    Ok(Node { span: declaration.span, ..members.into_iter().collect() })
}

/// The error in a value whose first unknown is one because of a wrong expression.
fn mistake(value: &Node) -> Option<Error> {
    let is_wrong = matches!(value.first_unknown()?.unknown()?.gap, Gap::Failed { .. });
    if is_wrong { Error::unknown_in(value) } else { None }
}

/// Whether a declaration is of an autoscale setting, or has one written anywhere inside it.
fn holds_setting(declaration: &Node) -> bool {
    declaration
        .member("type")
        .and_then(Node::as_str)
        .is_some_and(|kind| kind.eq_ignore_ascii_case(SETTING_TYPE))
        || declaration.children().any(holds_setting)
}
