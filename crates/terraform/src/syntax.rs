//! Blocks and attributes, each with the file that it stands in.

use std::collections::HashMap;

use autobus_arm::json::Span;
use hcl_edit::Span as _;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{self, Structure};

use crate::File;

/// An expression and its file.
#[derive(Clone, Copy)]
pub(crate) struct Written<'a> {
    pub(crate) file: &'a File,
    pub(crate) expression: &'a Expression,
}

impl<'a> Written<'a> {
    pub(crate) fn span(self) -> Span {
        self.file.span(self.expression.span())
    }

    pub(crate) fn text(self) -> &'a str {
        self.file.text.get(self.span().range()).unwrap_or_default()
    }

    /// A part of this expression.
    pub(crate) fn part(self, expression: &'a Expression) -> Self {
        Self { expression, ..self }
    }
}

/// A block, under whatever override files lay over it.
#[derive(Clone)]
pub(crate) struct Block<'a> {
    /// The block itself, and then each override. Never empty.
    layers: Vec<(&'a File, &'a structure::Block)>,
}

impl<'a> Block<'a> {
    pub(crate) fn new(file: &'a File, block: &'a structure::Block) -> Self {
        Self { layers: vec![(file, block)] }
    }

    pub(crate) fn file(&self) -> &'a File {
        self.layers[0].0
    }

    /// Where its first word stands.
    pub(crate) fn span(&self) -> Span {
        self.file().span(self.layers[0].1.ident.span())
    }

    /// The whole block as written, without overrides.
    pub(crate) fn text(&self) -> &'a str {
        self.layers[0].1.span().and_then(|range| self.file().text.get(range)).unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> &'a str {
        self.layers[0].1.ident.as_str()
    }

    pub(crate) fn label(&self, index: usize) -> &'a str {
        self.layers[0].1.labels.get(index).map_or("", |label| label.as_str())
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<Written<'a>> {
        self.layers.iter().rev().find_map(|&(file, block)| {
            Some(Written { file, expression: &block.body.get_attribute(name)?.value })
        })
    }

    /// The blocks inside that make a `kind`, `dynamic` ones included.
    pub(crate) fn blocks(&self, kind: &str) -> Vec<Self> {
        let of_layer = |&(file, block): &(&'a File, &'a structure::Block)| {
            let inner = block.body.blocks().filter(|inner| made_by(inner) == kind);
            inner.map(|inner| Self::new(file, inner)).collect::<Vec<_>>()
        };
        self.layers.iter().rev().map(of_layer).find(|blocks| !blocks.is_empty()).unwrap_or_default()
    }
}

/// The kind of block that one is or, if it is `dynamic`, that it makes.
pub(crate) fn made_by(block: &structure::Block) -> &str {
    match (block.ident.as_str(), block.labels.first()) {
        ("dynamic", Some(label)) => label.as_str(),
        (kind, _) => kind,
    }
}

/// What the files of one module declare, by address: `var.name`, `data.TYPE.name`, `output.name`.
#[derive(Default)]
pub(crate) struct Declarations<'a> {
    pub(crate) blocks: HashMap<String, Block<'a>>,
    pub(crate) locals: HashMap<&'a str, Written<'a>>,
    /// The addresses of `blocks`, in the order written.
    pub(crate) order: Vec<String>,
    /// Where an address that is declared twice was declared first.
    pub(crate) replaced: HashMap<String, Span>,
}

impl<'a> Declarations<'a> {
    /// Takes in a file, if it is HCL. Of two declarations the later holds, unless it is an override.
    pub(crate) fn add(&mut self, file: &'a File) {
        let is_override = file.name() == "override.tf" || file.name().ends_with("_override.tf");
        let structures = file.body().into_iter().flat_map(|body| body.iter());
        for written in structures.filter_map(Structure::as_block) {
            let block = Block::new(file, written);
            let address = match block.kind() {
                "variable" => format!("var.{}", block.label(0)),
                kind @ ("module" | "output") => format!("{kind}.{}", block.label(0)),
                "resource" => format!("{}.{}", block.label(0), block.label(1)),
                "data" => format!("data.{}.{}", block.label(0), block.label(1)),
                "locals" => {
                    for local in written.body.attributes() {
                        self.locals.insert(&local.key, Written { file, expression: &local.value });
                    }
                    continue;
                }
                _ => continue,
            };
            match self.blocks.get_mut(&address) {
                Some(earlier) if is_override => earlier.layers.push((file, written)),
                Some(earlier) => {
                    self.replaced.insert(address, earlier.span());
                    *earlier = block;
                }
                None => {
                    self.order.push(address.clone());
                    self.blocks.insert(address, block);
                }
            }
        }
    }
}
