//! A part of an Office file as a tree. Names are without their prefixes.

use anyhow::{Result, ensure};
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// The tree is walked by recursion. A table in a table takes three levels.
const DEEPEST_NESTING: usize = 256;

#[derive(Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
    /// Where it stands within its parent's text.
    pub position: usize,
}

impl Element {
    /// The root of the part.
    pub fn parse(xml: &str) -> Result<Self> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut ancestors, mut open) = (Vec::new(), Self::default());
        loop {
            match reader.read_event()? {
                Event::Start(tag) => {
                    ensure!(
                        ancestors.len() < DEEPEST_NESTING,
                        "it nests elements deeper than {DEEPEST_NESTING}"
                    );
                    let child = Self { position: open.text.len(), ..Self::opened_by(&tag)? };
                    ancestors.push(std::mem::replace(&mut open, child));
                }
                Event::End(_) => {
                    open.children.shrink_to_fit();
                    let closed = std::mem::replace(&mut open, ancestors.pop().unwrap_or_default());
                    open.children.push(closed);
                }
                Event::Text(text) => open.text += &text,
                Event::CData(text) => open.text += &text,
                Event::GeneralRef(entity) => match entity.resolve_char_ref()? {
                    Some(character) => open.text.push(character),
                    None => open.text += resolve_predefined_entity(&entity).unwrap_or_default(),
                },
                Event::Eof => {
                    ensure!(ancestors.is_empty(), "its XML is cut short");
                    return Ok(open.children.pop().unwrap_or_default());
                }
                _ => {}
            }
        }
    }

    pub fn opened_by(tag: &BytesStart) -> Result<Self> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned();
            attributes.push((attribute.key.local_name().as_ref().to_owned(), value));
        }
        attributes.shrink_to_fit();
        Ok(Self { name: tag.local_name().as_ref().to_owned(), attributes, ..Self::default() })
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Several may have one name, under different prefixes.
    pub fn attributes<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.attributes.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The outermost ones with this name.
    pub fn descendants(&self, name: &str) -> Vec<&Self> {
        self.children
            .iter()
            .flat_map(|child| if child.name == name { vec![child] } else { child.descendants(name) })
            .collect()
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// Word writes a property as a child with a `val`.
    pub fn value(&self, name: &str) -> Option<&str> {
        self.child(name)?.attribute("val")
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.value(name)?.parse().ok()
    }

    /// A property that is on by being there, unless it says otherwise.
    pub fn toggle(&self, name: &str) -> Option<bool> {
        Some(!matches!(self.child(name)?.attribute("val"), Some("0" | "false" | "off")))
    }
}

/// The XML with each outermost element of this name replaced, if it has any.
pub fn replace_all(
    xml: &str,
    name: &str,
    replacement: impl Fn(&Element) -> String,
) -> Result<Option<String>> {
    if !xml.contains(name) {
        return Ok(None);
    }
    let (mut reader, mut result, mut copied) = (Reader::from_str(xml), String::new(), 0);
    loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event()? {
            Event::Start(tag) if tag.local_name().as_ref() == name => {
                reader.read_to_end(tag.name())?;
                result += &xml[copied..start];
                copied = reader.buffer_position() as usize;
                result += &replacement(&Element::parse(&xml[start..copied])?);
            }
            Event::Eof => return Ok((copied > 0).then(|| result + &xml[copied..])),
            _ => {}
        }
    }
}
