//! Workbooks, made here part by part.

use std::io::{Cursor, Write};

use autobus_advisor::History;
use autobus_advisor::import::{self, Error};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::{expected, for_orders};

const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
/// Style 1 is a date, and style 2 a time of day.
const STYLES: &str = r#"<xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="20"/>"#;
/// 13 January 2030.
const DATE: &str = r#"<c s="1"><v>47496</v></c>"#;
const NINE_O_CLOCK: &str = r#"<c s="2"><v>0.375</v></c>"#;

fn read(styles: &str, sheets: &[&[String]]) -> Result<History, Error> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let link = |id: usize, kind: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"/>"#)
    };
    let (mut names, mut links) = (String::new(), String::new());
    for (id, rows) in sheets.iter().enumerate() {
        let rows: String = rows.iter().map(|cells| format!("<row>{cells}</row>")).collect();
        let path = format!("worksheets/sheet{id}.xml");
        add(&format!("xl/{path}"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        names += &format!(r#"<sheet name="Sheet{id}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &link(id, "worksheet", &path);
    }
    let root = link(0, "officeDocument", "xl/workbook.xml");
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    add("xl/workbook.xml", format!("<workbook><sheets>{names}</sheets></workbook>"));
    add("xl/styles.xml", format!("<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>"));
    let bytes = archive.finish().unwrap().into_inner();
    import::read(&bytes, &for_orders()).map(|imported| imported.history)
}

fn text(cells: &[&str]) -> String {
    cells.iter().map(|text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)).collect()
}

fn number(value: f64) -> String {
    format!("<c><v>{value}</v></c>")
}

#[test]
fn typed_cells_are_taken_as_they_are() {
    let rows = [
        text(&["Date", "Time", "CPU", "Messages"]),
        [DATE, NINE_O_CLOCK, &number(50.0), &number(1.234), &text(&["a remark"])].concat(),
    ];
    let history = read(STYLES, &[&rows]).unwrap();
    assert_eq!((history.start, history.demand), (expected().start, vec![Some(1.0)]));
    assert_eq!(history.series[0].values, [Some(1.234)]);
}

#[test]
fn a_sheet_about_something_else_is_passed_over() {
    let cover = [text(&["Date", "Invoice"]), [DATE, &number(9.0)].concat()];
    let metrics = [text(&["Date", "CPU"]), [DATE, &number(50.0)].concat()];
    assert_eq!(read(STYLES, &[&cover, &metrics]).unwrap().demand, [Some(1.0)]);
    assert_eq!(read(STYLES, &[&cover]), Err(Error::UnknownNames("`Invoice`".to_owned())));
}

#[test]
fn a_bad_cell_is_named_by_its_row() {
    let rows = [String::new(), text(&["Date", "CPU"]), [DATE, &text(&["high"])].concat()];
    let error = read(STYLES, &[&rows]).unwrap_err().to_string();
    assert_eq!(error, "line 3: `high` in the column `CPU` is not a number");
}

#[test]
fn a_small_workbook_that_unpacks_to_a_large_one_is_refused() {
    let error = read(&"<xf/>".repeat(1 << 20), &[&[]]).unwrap_err().to_string();
    assert_eq!(error, "the workbook's styles.xml unpacks to more than 4 MiB, which is the limit");
}
