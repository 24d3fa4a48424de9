//! What a unit costs for an hour in each namespace.

use std::str::FromStr;

use anyhow::{Context, ensure};
use autobus_advisor::backtest::Conditions;
use autobus_advisor::import::Invoice;
use autobus_arm::ResourceId;

const DOLLARS: &str = "$";

/// One `--price`.
#[derive(Clone)]
pub(super) struct Price {
    /// As [`region_key`] writes it. `None` is every other region.
    region: Option<String>,
    amount: f64,
}

impl FromStr for Price {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (region, amount) =
            text.split_once('=').map_or((None, text), |(region, it)| (Some(region), it));
        let amount = amount.trim().parse().ok().filter(|amount| *amount > 0.0 && *amount <= 1e9);
        let amount = amount.context("write a number above 0, such as 0.85 or westeurope=0.85")?;
        Ok(Self { region: region.map(region_key), amount })
    }
}

pub(super) struct Prices {
    given: Vec<Price>,
    pub(super) invoice: Option<Invoice>,
    pub(super) currency: String,
}

impl Prices {
    pub(super) fn new(
        given: Vec<Price>,
        currency: Option<String>,
        invoice: Option<Invoice>,
    ) -> anyhow::Result<Self> {
        let sign = |code: &str| {
            if code.eq_ignore_ascii_case("USD") { DOLLARS.to_owned() } else { code.to_uppercase() }
        };
        let billed_in = invoice.as_ref().and_then(|it| it.currency.as_deref()).map(sign);
        let currency = currency.as_deref().map(sign);
        if let (Some(given), Some(billed_in)) = (&currency, &billed_in) {
            // A sign such as € may well stand for the invoice's code.
            let is_code = given.chars().all(|c| c.is_ascii_alphabetic());
            ensure!(
                !is_code || given == billed_in,
                "the invoice is in {billed_in}, and not in {given}"
            );
        }
        let currency = currency.or(billed_in).unwrap_or_else(|| DOLLARS.to_owned());
        ensure!(
            currency == DOLLARS || invoice.is_some() || !given.is_empty(),
            "the list price is in dollars; give --price in {currency} too"
        );
        Ok(Self { given, invoice, currency })
    }

    /// What was given for its region, or for all; else what it was billed, or the others were; else
    /// the list price.
    pub(super) fn of(&self, id: &ResourceId, region: &str) -> Result<f64, String> {
        let given = |region: Option<String>| {
            self.given.iter().rfind(|it| it.region == region).map(|it| it.amount)
        };
        let key = region_key(region);
        let billed = || {
            let invoice = self.invoice.as_ref()?;
            invoice.price(|other| other == id).or_else(|| invoice.price(|_| true))
        };
        let listed = (self.currency == DOLLARS).then_some(Conditions::LIST_PRICE);
        let price = given(Some(key.clone())).or_else(|| given(None)).or_else(billed).or(listed);
        price.ok_or_else(|| {
            format!("its region has no price in {}; give --price {key}=X", self.currency)
        })
    }

    /// The regions that have a price and none of the namespaces, which is likely a slip.
    pub(super) fn unused(&self, regions: &[&str]) -> Vec<&str> {
        let given = self.given.iter().filter_map(|price| price.region.as_deref());
        given.filter(|&given| regions.iter().all(|region| region_key(region) != given)).collect()
    }
}

/// Azure writes `West Europe` in one place and `westeurope` in another.
fn region_key(region: &str) -> String {
    region.to_lowercase().replace(' ', "")
}
