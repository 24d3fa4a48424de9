//! Values for a template's parameters, or for a Terraform module's variables.

use std::path::{Path, PathBuf};

use anyhow::{bail, ensure};
use autobus_arm::json;
use autobus_arm::template::{Arguments, Parameter};
use autobus_arm::words::did_you_mean;
use autobus_terraform::{Library, Variables};

use super::{Source, read_text};

/// Values for a template's parameters, or for a Terraform module's variables.
#[derive(clap::Args, Clone, Default)]
pub(crate) struct Parameters {
    /// A value for a template's parameter or a Terraform variable; it wins over a file
    #[arg(short = 'p', long = "parameter", value_name = "NAME=VALUE")]
    parameter_values: Vec<String>,

    /// An ARM parameter file, a .bicepparam file or a .tfvars file
    #[arg(long = "parameters", value_name = "FILE")]
    parameter_files: Vec<PathBuf>,
}

impl Parameters {
    /// Those in some files, and no others.
    pub(crate) fn of_files(parameter_files: Vec<PathBuf>) -> Self {
        Self { parameter_values: Vec::new(), parameter_files }
    }

    /// The values for a template: those in the files, in order, and then the single ones.
    pub(crate) fn arguments(&self) -> anyhow::Result<Arguments> {
        let mut arguments = Arguments::default();
        for path in self.files() {
            ensure!(
                !has_extension(path, "tfvars"),
                "{} has values for Terraform, but what is read is not a Terraform module",
                path.display()
            );
            let source = Source::read(path)?;
            let document = json::parse(&source.text)
                .map_err(|error| source.error(error.span, error.problem))?;
            let values = document.to_value();
            ensure!(
                values.is_object(),
                source.error(document.span, "a parameter file holds a JSON object")
            );
            arguments.merge(Arguments::from_json(&values));
        }
        for (name, text) in self.texts()? {
            arguments.set_text(&name, &text);
        }
        Ok(arguments)
    }

    /// The values for a Terraform module. The files go into `library`.
    pub(crate) fn variables(&self, library: &mut Library) -> anyhow::Result<Variables> {
        let add =
            |path: &Path| Ok(library.add_file(path.to_owned(), read_text(path, json::MAX_BYTES)?));
        let files = self.files().map(add).collect::<anyhow::Result<_>>()?;
        Ok(Variables { files, texts: self.texts()? })
    }

    /// The same values, without the files that have this extension.
    pub(crate) fn without(&self, extension: &str) -> Self {
        let mut rest = self.clone();
        rest.parameter_files.retain(|path| !has_extension(path, extension));
        rest
    }

    /// The names that are given with `-p`.
    pub(crate) fn names(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.texts()?.into_iter().map(|(name, _)| name).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parameter_values.is_empty() && self.parameter_files.is_empty()
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        // `az` has people put an @ before the name.
        self.parameter_files.iter().map(|path| {
            path.to_str().and_then(|path| path.strip_prefix('@')).map_or(&**path, Path::new)
        })
    }

    fn texts(&self) -> anyhow::Result<Vec<(String, String)>> {
        let split = |value: &String| {
            // Checked here and not by clap, which would print back what may be a secret.
            let Some((name, text)) = value.split_once('=') else {
                bail!("-p takes NAME=VALUE, and one has no `=`")
            };
            Ok((name.trim().to_owned(), text.to_owned()))
        };
        self.parameter_values.iter().map(split).collect()
    }
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// What takes values by name.
#[derive(Default)]
pub(crate) struct Declared {
    /// The parameters of templates, whose names match in any letter case.
    pub(crate) parameters: Option<Vec<Parameter>>,
    /// The variables of Terraform modules.
    pub(crate) variables: Option<Vec<Parameter>>,
}

impl Declared {
    /// Refuses a value that nothing takes: a slip there would quietly leave the default in force. As
    /// in Terraform, a `.tfvars` file may have values to spare.
    pub(crate) fn check(&self, given: &Parameters, arguments: &Arguments) -> anyhow::Result<()> {
        let [parameters, variables] = [&self.parameters, &self.variables]
            .map(|all| Vec::from_iter(all.iter().flatten().map(|it| it.name.as_str())));
        let (names, lack) = match (&self.parameters, &self.variables) {
            (None, None) => {
                if !given.is_empty() {
                    eprintln!("note: parameters are not used, since no template was read");
                }
                return Ok(());
            }
            (Some(_), None) => (
                arguments.names().map(str::to_owned).collect(),
                "the template has no such parameter",
            ),
            (_, Some(_)) => (given.names()?, "the module has no such variable"),
        };
        let is_taken = |given: &str| {
            variables.contains(&given) || parameters.iter().any(|it| it.eq_ignore_ascii_case(given))
        };
        if let Some(stray) = names.iter().find(|name| !is_taken(name)) {
            let hint = did_you_mean(stray, parameters.iter().chain(&variables).copied());
            bail!("a value is given for `{stray}`, but {lack}{hint}");
        }
        Ok(())
    }
}
