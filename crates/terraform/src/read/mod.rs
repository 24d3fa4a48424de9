//! Finds the settings in a root module, and in the local modules that it calls.

mod arguments;

use std::collections::{BTreeSet, HashSet};

use autobus_arm::autoscale::{Found, Remark, Survey};
use autobus_arm::json::{Node, Span};
use autobus_arm::template::{Parameter, ParameterType};

use self::arguments::Arguments;
use crate::evaluate::{Data, Evaluator, Fault, Outcome, Resource, Value};
use crate::library::{is_local, mentions_setting};
use crate::provider;
use crate::syntax::{Block, Written};
use crate::{Error, FileId, Library, ModuleId, Origin, Variables};

/// What a root module holds.
#[derive(Debug, Default)]
pub struct Reading {
    /// Its settings. The `parameters` are its variables, by name only.
    pub survey: Survey,
    /// Where each of the settings came from.
    pub origins: Vec<Origin>,
    /// The modules that were looked at, which need not be read again by themselves.
    pub modules: BTreeSet<ModuleId>,
}

impl Library {
    /// Reads a root module. With a `file`, only what that one declares or calls is looked for, and
    /// the others are there for it to refer to.
    ///
    /// A variable with no value is no error here: what depends on it is a hole in the draft.
    pub fn read(
        &self,
        root: ModuleId,
        file: Option<FileId>,
        variables: &Variables,
    ) -> Result<Reading, Error> {
        if let Some(file) = file.and_then(|file| self.file(file)) {
            file.body().map_err(Error::clone)?;
        }
        let evaluator = Evaluator::new(self, root, file, variables)?;
        let mut search =
            Search { evaluator, reading: Reading::default(), remarked: HashSet::new() };
        let outcome = search.evaluator.check_given(variables).and_then(|()| search.root(file));
        outcome.map_err(|fault| match fault {
            Fault::Wrong { message, span, .. } => Error::at(span, message),
            Fault::Limit(limit, span) => Error::at(span, limit.to_string()),
        })?;
        let parameter = |name| Parameter {
            name,
            kind: ParameterType::Object,
            required: false,
            default: None,
            allowed: Vec::new(),
            description: None,
        };
        let Search { evaluator, mut reading, .. } = search;
        reading.survey.parameters =
            Some(evaluator.variable_names().into_iter().map(parameter).collect());
        Ok(reading)
    }
}

struct Search<'a> {
    evaluator: Evaluator<'a>,
    reading: Reading,
    remarked: HashSet<Span>,
}

impl<'a> Search<'a> {
    fn root(&mut self, only: Option<FileId>) -> Outcome<()> {
        self.module(0, only)?;
        if self.reading.survey.settings.is_empty() { self.lone_namespaces(only) } else { Ok(()) }
    }

    fn module(&mut self, number: usize, only: Option<FileId>) -> Outcome<()> {
        let module = self.evaluator.module(number);
        if self.reading.modules.insert(module.id) {
            self.look_at_files(module.id, only)?;
        }
        self.evaluator.budget.spend(module.declarations.order.len() * size_of::<Value>())?;
        for address in &module.declarations.order {
            let block = &module.declarations.blocks[address];
            let is_wanted = only.is_none_or(|file| block.file().id == file);
            if !is_wanted || !self.may_make_settings(module.id, block) {
                continue;
            }
            if let Some(&span) =
                module.declarations.replaced.get(address).filter(|_| only.is_none())
            {
                let other = block.file().name();
                let message = format!(
                    "{other} declares `{address}` too, which Terraform refuses; only that one was read"
                );
                self.remark(span, &message);
            }
            let at_block = |fault: Fault| fault.or_at(block.span());
            let all = self.evaluator.declared(number, address).map_err(at_block)?;
            if all.is_blank() {
                self.remark_on_no_instances(block);
            }
            for instance in instances(&all) {
                match *instance {
                    Data::Module(called) => self.module(called, None),
                    Data::Resource(resource) => self.resource(&self.evaluator.resource(resource)),
                    _ => Ok(()),
                }
                .map_err(at_block)?;
            }
        }
        Ok(())
    }

    /// A file that cannot be read stops the reading only if a setting may be in it.
    fn look_at_files(&mut self, module: ModuleId, only: Option<FileId>) -> Outcome<()> {
        let library = self.evaluator.library;
        for file in library.code_of(module) {
            let Err(Error { span, message }) = file.body() else { continue };
            if mentions_setting(&file.text) && only.is_none() {
                return Err(Fault::wrong(message, []).or_at(*span));
            }
            self.remark(*span, &format!("{message}; so what this file declares is unknown"));
        }
        for file in library.files_of(module).filter(|file| file.name().ends_with(".tf.json")) {
            let message = "Terraform's JSON syntax is not read, so what this file declares is \
                           unknown; check the output of `terraform show -json` for a plan instead";
            self.remark(file.span(Some(0..0)), message);
        }
        Ok(())
    }

    fn may_make_settings(&mut self, module: ModuleId, block: &Block<'a>) -> bool {
        let library = self.evaluator.library;
        match (block.kind(), block.attribute("source")) {
            ("resource", _) if block.label(0) == provider::AZAPI => {
                let kind = block.attribute("type");
                kind.is_some_and(|kind| kind.expression.as_str().is_none_or(mentions_setting))
            }
            ("resource", _) => provider::setting_dialect(block.label(0), |_| None).is_some(),
            ("module", Some(written)) => {
                let source = written.expression.as_str().unwrap_or_default();
                if let Some(called) = library.module_at(module, source) {
                    return library.may_hold_settings(called);
                }
                if source.to_lowercase().contains("autoscal") {
                    let why = if is_local(source) { "was not found" } else { "is remote" };
                    let message = format!(
                        "this module {why}, so any settings in it were not read; check the output \
                         of `terraform show -json` for a plan instead"
                    );
                    self.remark(written.span(), &message);
                }
                false
            }
            _ => false,
        }
    }

    fn remark_on_no_instances(&mut self, block: &Block<'a>) {
        // An `azapi_resource` with no instances may not have been a setting at all.
        let kind = block.attribute("type").filter(|_| block.label(0) == provider::AZAPI);
        if kind.is_some_and(|kind| kind.expression.as_str().is_none()) {
            return;
        }
        let (written, what) = match block.attribute("count") {
            Some(count) => (Some(count), "`count` is 0"),
            None => (block.attribute("for_each"), "`for_each` is empty"),
        };
        let message = format!(
            "this {what}, so the autoscale setting under it was not read; give -p values or a \
             --parameters file that deploy it"
        );
        self.remark(written.map_or(block.span(), |written| written.span()), &message);
    }

    fn remark(&mut self, span: Span, message: &str) {
        if self.remarked.insert(span) {
            self.reading.survey.remarks.push(Remark { span, message: message.to_owned() });
        }
    }

    fn resource(&mut self, resource: &Resource<'a>) -> Outcome<()> {
        let Some((block, _)) = &resource.declared else { return Ok(()) };
        let kind = self.evaluator.argument(resource, "type")?.map(|kind| kind.to_node());
        let Some(dialect) = provider::setting_dialect(&resource.kind, |_| kind) else {
            return Ok(());
        };
        let Arguments { node, references } = Arguments::of(&self.evaluator, resource, dialect)?;
        let setting = provider::setting(dialect, &node);
        let mut namespace = Ok(None);
        let mut found = Found::beside(&setting, |target| {
            namespace =
                self.evaluator.resource_with_id(target).map_or(Ok(None), |it| self.target(it));
            namespace.clone().ok().flatten()
        });
        namespace?;
        found.dialect = dialect;
        found.address = Some(resource.address.clone());
        found.doubt = resource.doubt.as_ref().map(Value::to_node);
        self.evaluator.budget.spend(block.text().len())?;
        let block = block.text().replace("\r\n", "\n");
        self.reading.origins.push(Origin { block, resource: setting, references });
        self.reading.survey.settings.push(found);
        Ok(())
    }

    /// Notes the root module's namespaces, for which nothing here has a setting.
    fn lone_namespaces(&mut self, only: Option<FileId>) -> Outcome<()> {
        let root = self.evaluator.module(0);
        for address in &root.declarations.order {
            let block = &root.declarations.blocks[address];
            if address.split('.').next() == Some(provider::AZURERM_NAMESPACE)
                && only.is_none_or(|file| block.file().id == file)
                && let [Data::Resource(first), ..] =
                    instances(&self.evaluator.declared(0, address)?)[..]
            {
                self.reading.survey.namespaces.extend(self.target(*first)?);
            }
        }
        Ok(())
    }

    /// The resource with this number as the checks need it, if it can be autoscaled.
    fn target(&self, number: usize) -> Outcome<Option<Node>> {
        let resource = self.evaluator.resource(number);
        let Some((block, _)) = &resource.declared else { return Ok(None) };
        let mut failure = None;
        let argument = |name: &str| match self.evaluator.argument(&resource, name) {
            Ok(value) => value.filter(|value| !value.is_null()).map(|value| value.to_node()),
            Err(fault) => failure.replace(fault).and(None),
        };
        let target = provider::target(&resource.kind, block.span(), argument).map(|target| {
            if ignores_size(block) {
                return provider::without_capacity(&target);
            }
            // It is the argument that must be ignored, wherever its value comes from.
            let size =
                provider::size_argument(&resource.kind).and_then(|name| block.attribute(name));
            provider::with_capacity_at(&target, size.map(Written::span))
        });
        failure.map_or(Ok(target), Err)
    }
}

/// Each instance of a resource or a module.
fn instances(all: &Value) -> Vec<&Data> {
    match &all.data {
        Data::Uncounted(one, _) => vec![&one.data],
        Data::List(_) | Data::Map(_) => all.children().map(|instance| &instance.data).collect(),
        one => vec![one],
    }
}

/// Whether a resource's `ignore_changes` leaves its size alone.
pub(crate) fn ignores_size(block: &Block<'_>) -> bool {
    // Version 1 of the azapi provider has its own argument for this.
    if block.attribute("ignore_body_changes").is_some_and(|it| it.text().contains("\"sku")) {
        return true;
    }
    let lifecycles = block.blocks("lifecycle");
    let Some(ignored) = lifecycles.iter().find_map(|it| it.attribute("ignore_changes")) else {
        return false;
    };
    let Some(paths) = ignored.expression.as_array() else { return ignored.text() == "all" };
    let size = provider::size_argument(block.label(0)).unwrap_or_default();
    paths.iter().any(|path| {
        let steps =
            ignored.part(path).text().split(['.', '[', ']', '"']).filter(|it| !it.is_empty());
        match steps.collect::<Vec<_>>()[..] {
            ["*"] | ["body"] | ["body", "sku"] | ["body", "sku", "capacity"] => true,
            [only] => only == size,
            _ => false,
        }
    })
}
