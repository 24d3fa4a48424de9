//! The choice among options, and what an invoice can tell. All loads are synthetic.

use autobus_advisor::advice::{
    Assessment, BilledBy, BillingEvidence, Estate, Kind, Row, Subject, page,
};
use autobus_advisor::backtest::{Backtest, Conditions};
use autobus_advisor::import::{Charges, Invoice};
use autobus_advisor::{History, Series};
use autobus_engine::{Billing, MEMORY, Setting, Units};
use jiff::Timestamp;

const DAY: usize = 1_440;
/// Monday 2 November 2026, in days since the Unix epoch.
const FIRST_DAY: i64 = 20_759;
const ID: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.ServiceBus/namespaces/orders";

fn history(days: usize, units: impl Fn(usize) -> u32, demand: impl Fn(usize) -> f64) -> History {
    let start = Timestamp::from_second(FIRST_DAY * 86_400).unwrap();
    let mut history =
        History::of_demand(start, (0..days * DAY).map(|it| Some(demand(it))).collect());
    history.units = (0..days * DAY).map(|minute| Some(Units(units(minute)))).collect();
    history
}

fn assess(units: u32, demand: impl Fn(usize) -> f64) -> Assessment {
    assess_history(&history(14, |_| units, demand), None, &Conditions::default())
}

fn assess_history(
    history: &History,
    setting: Option<&Setting>,
    conditions: &Conditions,
) -> Assessment {
    let units = history.units.last().unwrap().unwrap();
    Assessment::of(Subject { history, units, setting, conditions, regions: 1 }).unwrap()
}

fn hill(minute: usize) -> f64 {
    (std::f64::consts::PI * (minute % DAY) as f64 / DAY as f64).sin().powi(4)
}

#[test]
fn a_size_that_would_be_saturated_or_short_of_memory_is_not_advised() {
    assert_eq!(assess(8, |_| 1.88).options.unwrap().fixed_units, Units(2));
    assert_eq!(assess(8, |_| 1.96).options.unwrap().fixed_units, Units(4));

    for (memory, kind) in [(85.0, Kind::Fixed), (92.0, Kind::Keep)] {
        let mut history = history(7, |_| 8, |_| 0.6);
        let (name, values) = (MEMORY.to_owned(), vec![Some(memory); 7 * DAY]);
        history.series.push(Series { name, dimensions: Vec::new(), values });
        let assessment = assess_history(&history, None, &Conditions::default());
        assert_eq!(assessment.kind, kind);
        assert_eq!(assessment.flags.iter().any(|it| it.kind == "memory"), kind == Kind::Keep);
    }
}

#[test]
fn a_saving_that_has_been_made_is_not_advised_again() {
    let conditions = Conditions::default();
    let resized = history(14, |minute| if minute < 11 * DAY { 8 } else { 2 }, |_| 1.3);
    let assessment = assess_history(&resized, None, &conditions);
    assert_eq!((assessment.kind, &*assessment.flags[0].kind), (Kind::Keep, "resized"));

    let swinging = history(14, |_| 16, |minute| 0.3 + 11.0 * hill(minute));
    let tuned = assess_history(&swinging, None, &conditions).tuned;
    assert_ne!(assess_history(&swinging, Some(&tuned), &conditions).kind, Kind::Azure);
}

#[test]
fn rules_for_azure_keep_to_the_quota_that_their_figures_assume() {
    let conditions = Conditions { floor: Some(Units(4)), ..Conditions::default() };
    let swinging = history(7, |_| 16, |minute| 0.3 + 11.0 * hill(minute));
    for setting in [assess_history(&swinging, None, &conditions).tuned, conditions.starter(None)] {
        let least = setting.profiles.iter().map(|it| it.capacity.minimum).min();
        assert_eq!(least, Some(Units(4)));
    }
}

#[test]
fn a_months_saving_does_not_grow_with_the_gaps_in_a_history() {
    let conditions = Conditions::default();
    let (setting, mut history) = (conditions.starter(None), history(3, |_| 8, |_| 0.4));
    for minute in (1..3 * DAY).step_by(3) {
        (history.demand[minute], history.units[minute]) = (None, None);
    }
    let verdict = Backtest::run(&setting, &history, &conditions, &[]).unwrap().verdict();
    assert!(verdict.contains("88% less ($4,742 a month)"), "{verdict}");
}

#[test]
fn a_fixed_size_may_add_half_an_hour_of_overload_a_month_and_no_more() {
    let with_peak_of = |minutes| {
        assess(8, |minute| if (5 * DAY..5 * DAY + minutes).contains(&minute) { 5.0 } else { 2.5 })
    };
    let brief = with_peak_of(13);
    assert_eq!((brief.kind, brief.outlook().overload_minutes), (Kind::Fixed, 13));
    assert_eq!(with_peak_of(14).options.unwrap().fixed_units, Units(8));
}

#[test]
fn a_load_that_swings_is_not_given_a_fixed_size_or_more_overload() {
    let swinging = assess(16, |minute| 0.3 + 11.0 * hill(minute));
    assert!(swinging.kind >= Kind::Azure, "{swinging:?}");
    assert!(swinging.outlook().overload_minutes <= 13);
    assert!(swinging.outlook().monthly_cost < 0.7 * swinging.today.monthly_cost);
    assert_eq!(assess(4, |_| 2.5).kind, Kind::Keep);
}

#[test]
fn an_invoice_tells_the_ways_of_billing_apart_or_says_that_it_cannot() {
    // Eight units for 15 minutes of each of six hours a day, and otherwise two.
    let spiky = history(3, |minute| if minute % 240 < 15 { 8 } else { 2 }, |_| 1.0);
    let billed_by = |history: &History, unit_hours: [f64; 3]| {
        let charges = Charges { cost: 1.0, unit_hours: (FIRST_DAY..).zip(unit_hours).collect() };
        BillingEvidence::of(history, &charges, 1).finding(Billing::HourlyPeak).billed_by
    };
    assert_eq!(billed_by(&spiky, [84.0, 86.0, 30.0]), Some(BilledBy::HourlyPeak));
    assert_eq!(billed_by(&spiky, [57.0, 57.5, 57.0]), Some(BilledBy::Prorated));
    assert_eq!(billed_by(&spiky, [192.0; 3]), Some(BilledBy::DailyPeak));
    assert_eq!(billed_by(&spiky, [70.0; 3]), None);
    assert_eq!(billed_by(&spiky, [57.0, 84.0, 192.0]), None);
    let mut with_gaps = spiky.clone();
    with_gaps.units.iter_mut().step_by(500).for_each(|units| *units = None);
    assert_eq!(billed_by(&with_gaps, [84.0; 3]), Some(BilledBy::HourlyPeak));
    let on_the_hour = history(3, |minute| if minute % 120 < 60 { 4 } else { 2 }, |_| 1.0);
    assert_eq!(billed_by(&on_the_hour, [72.0; 3]), None);
}

#[test]
fn every_kind_of_export_gives_the_same_charges() {
    let classic = format!(
        "\u{feff}date,meterName,quantity,unitOfMeasure,costInBillingCurrency,billingCurrency,ResourceId,chargeType,tags\n\
         11/02/2026,Premium Messaging Unit,96,1/Hour,72.125,EUR,{ID},Usage,\"\"\"a\"\": \"\"b,c\"\"\"\n\
         11/02/2026,Geo Replication Zone 1 Data Transfer,5,1 GB,1,EUR,{ID},Usage,\n\
         11/02/2026,D2 v3,24,1 Hour,9,EUR,/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/v,Usage,\n\
         11/03/2026,Premium Messaging Unit,48,1/Hour,35.875,EUR,{ID},Usage,\n"
    );
    let focus = format!(
        "BilledCost,BillingCurrency,ChargeCategory,ChargePeriodStart,ConsumedQuantity,ConsumedUnit,ResourceId,x_SkuMeterName\n\
         70,EUR,Usage,2026-11-02T00:00Z,90,Hours,{lower},Premium Messaging Unit\n\
         2.125,EUR,Usage,2026-11-02T23:00Z,6,Hours,{lower},Premium Messaging Unit\n\
         -9,EUR,Credit,2026-11-02T00:00Z,,,{lower},\n\
         35.875,EUR,Usage,2026-11-03T00:00Z,48,Units/Hour,{lower},Premium Messaging Unit\n",
        lower = ID.to_lowercase()
    );
    let resaved = format!(
        "Costs\r\n\r\nDate;Instance Id;Consumed Quantity;Unit Of Measure;Cost;Currency\r\n\
         02/11/2026;{ID};96;10 Hours;72,125;EUR\r\n;;;;;\r\n03/11/2026;{ID};2;1/Day;35,875;EUR\r\n"
    );
    let in_blocks =
        resaved.replace("Consumed Quantity", "PricingQuantity").replace(";96;", ";9,6;");
    let charges =
        Charges { cost: 108.0, unit_hours: [(FIRST_DAY, 96.0), (FIRST_DAY + 1, 48.0)].into() };
    let expected = Invoice {
        currency: Some("EUR".to_owned()),
        charges: [(ID.parse().unwrap(), charges)].into(),
    };
    for export in [&classic, &focus, &resaved, &in_blocks] {
        assert_eq!(Invoice::read(export.as_bytes()).unwrap(), expected, "{export}");
    }
    assert_eq!(expected.price(|_| true), Some(0.75));

    let error = |export: String| Invoice::read(export.as_bytes()).unwrap_err().to_string();
    assert!(error(classic.replace(",48,", ",many,")).contains("line 5: `many` is not a quantity"));
    assert!(error(classic.replace("35.875,EUR", "35.875,USD")).contains("one currency"));
    assert!(
        error(classic.replace("Premium Messaging Unit", "Standard Base Unit"))
            .contains("no charge")
    );
    assert!(error("timestamp,demand\n".to_owned()).contains("found no header"));
}

#[test]
fn what_azure_says_stays_text_in_the_page_and_the_spreadsheet() {
    let row =
        Row { name: "=<b>".to_owned(), problem: Some("@<script>".to_owned()), ..Row::default() };
    let estate = Estate::new(vec![row], 28, Conditions::default(), None);
    let page = page(&estate, Timestamp::UNIX_EPOCH);
    assert!(page.contains("=&lt;b&gt;") && !page.contains("<script"));
    let mut csv = Vec::new();
    estate.write_csv(&mut csv).unwrap();
    let csv = String::from_utf8(csv).unwrap();
    assert!(csv.contains("\n'=<b>,") && csv.contains(",'@<script>,"), "{csv}");
}
