//! XML as a tree. It is read by local names, because each SDK picks prefixes of its own.

use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, BytesText, Event};
use quick_xml::{Reader, Writer, XmlVersion};

/// A value in the filter of a subscription's first rule is 8 deep.
const MAX_DEPTH: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Element {
    pub(super) name: String,
    attributes: Vec<(String, String)>,
    pub(super) text: String,
    pub(super) children: Vec<Element>,
}

impl Element {
    pub(super) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// An element that holds only text.
    pub(super) fn leaf(name: impl Into<String>, text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::new(name) }
    }

    pub(super) fn attribute(mut self, name: &str, value: impl Into<String>) -> Self {
        self.attributes.push((name.to_owned(), value.into()));
        self
    }

    pub(super) fn with(mut self, children: impl IntoIterator<Item = Self>) -> Self {
        self.children.extend(children);
        self
    }

    /// The first child of this name, unless it is marked as nil.
    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        let child = self.children.iter().find(|child| child.name == name)?;
        (child.attribute_value("nil") != Some("true")).then_some(child)
    }

    /// The text of a child, unless there is none.
    pub(super) fn text_of(&self, name: &str) -> Option<&str> {
        self.child(name).map(|child| child.text.as_str()).filter(|text| !text.is_empty())
    }

    /// Its XML Schema type, without a prefix.
    pub(super) fn schema_type(&self) -> Option<&str> {
        self.attribute_value("type")?.rsplit(':').next()
    }

    fn attribute_value(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Reads a document. The error ends a sentence about it.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let mut reader = Reader::from_str(text);
        reader.config_mut().expand_empty_elements = true;
        let (mut current, mut around) = (Self::default(), Vec::new());
        loop {
            match reader.read_event().map_err(|error| error.to_string())? {
                Event::Start(_) if around.len() == MAX_DEPTH => {
                    return Err(format!(
                        "it is nested more than {MAX_DEPTH} deep, which is the limit"
                    ));
                }
                Event::Start(start) => {
                    let opened = Self::opened_by(&start).map_err(|error| error.to_string())?;
                    around.push(std::mem::replace(&mut current, opened));
                }
                Event::End(_) => {
                    let parent = around.pop().ok_or("an element is closed and was never opened")?;
                    let closed = std::mem::replace(&mut current, parent);
                    if around.is_empty() {
                        return Ok(closed);
                    }
                    current.children.push(closed);
                }
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => {
                    let name = reference.xml10_content();
                    match (reference.resolve_char_ref(), resolve_xml_entity(&name)) {
                        (Ok(Some(character)), _) => current.text.push(character),
                        (_, Some(text)) => current.text.push_str(text),
                        _ => return Err(format!("`&{name};` is not one of XML's own entities")),
                    }
                }
                Event::Eof => return Err("it ends too soon".to_owned()),
                _ => {}
            }
        }
    }

    fn opened_by(start: &BytesStart) -> quick_xml::Result<Self> {
        let mut element = Self::new(start.local_name().into_inner());
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            element = element.attribute(attribute.key.local_name().into_inner(), value);
        }
        Ok(element)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new());
        self.write(&mut writer).expect("writing to memory does not fail");
        writer.into_inner()
    }

    fn write(&self, writer: &mut Writer<Vec<u8>>) -> std::io::Result<()> {
        let attributes = self.attributes.iter().map(|(name, value)| (&**name, &**value));
        let start = BytesStart::new(&self.name).with_attributes(attributes);
        writer.write_event(Event::Start(start.borrow()))?;
        // JSON can hold what XML cannot, and one such character must not spoil a whole list.
        let is_forbidden = |c| matches!(c, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
        writer.write_event(Event::Text(BytesText::new(
            &self.text.replace(is_forbidden, "\u{fffd}"),
        )))?;
        self.children.iter().try_for_each(|child| child.write(writer))?;
        writer.write_event(Event::End(start.to_end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_do_not_matter_and_text_comes_through_whole() {
        let text = r#"<?xml version="1.0"?><a:r xmlns:a="x"><a:v p4:type="l28:int"> 1 &lt; &#50;<![CDATA[&]]></a:v><n i:nil="true"/></a:r>"#;
        let root = Element::parse(text).unwrap();
        assert_eq!(root.text_of("v"), Some(" 1 < 2&"));
        assert_eq!(root.child("v").unwrap().schema_type(), Some("int"));
        assert!(root.child("n").is_none());
    }

    #[test]
    fn what_is_written_stays_text() {
        let written = Element::leaf("a", "</a>&\u{1}").attribute("b", "\"<").to_bytes();
        let read = Element::parse(std::str::from_utf8(&written).unwrap()).unwrap();
        assert_eq!((read.text.as_str(), read.attribute_value("b")), ("</a>&\u{fffd}", Some("\"<")));
    }

    #[test]
    fn broken_deep_and_self_defined_documents_are_refused() {
        let own_entity = r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#;
        let deep = "<a>".repeat(100) + &"</a>".repeat(100);
        for text in ["", "{}", "<a>", "</a>", "<a></b>", "<a b></a>", own_entity, &deep] {
            assert!(Element::parse(text).is_err(), "{text}");
        }
    }
}
