//! The tree of records that a deck is.

/// Later versions of PowerPoint keep what they add in tags, which the earlier ones pass over.
const BINARY_TAGS: [u16; 3] = [0x1388, 0x138A, 0x138B];

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u16,
    pub instance: u16,
    pub data: &'a [u8],
}

/// What is left to read of a record.
pub struct Fields<'a>(&'a [u8]);

/// The last may be cut short.
pub fn records(bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let mut rest = Fields(bytes);
    std::iter::from_fn(move || {
        let (head, kind, length) = (rest.word()?, rest.word()?, rest.long()? as usize);
        Some(Record { kind, instance: head >> 4, data: rest.bytes(length.min(rest.0.len()))? })
    })
}

impl<'a> Record<'a> {
    pub fn children(self) -> impl Iterator<Item = Record<'a>> {
        records(self.data)
    }

    pub fn child(self, kind: u16) -> Option<Self> {
        self.children().find(|child| child.kind == kind)
    }

    /// The descendants that are reached through these kinds.
    pub fn all(self, path: &[u16]) -> Vec<Self> {
        path.iter().fold(vec![self], |parents, &kind| {
            parents.into_iter().flat_map(Self::children).filter(|child| child.kind == kind).collect()
        })
    }

    pub fn extensions(self, kind: u16) -> Vec<Self> {
        self.all(&[&BINARY_TAGS[..], &[kind]].concat())
    }

    pub fn fields(self) -> Fields<'a> {
        Fields(self.data)
    }

    pub fn long_at(self, offset: usize) -> Option<u32> {
        Fields(self.data.get(offset..)?).long()
    }

    pub fn words(self) -> Vec<u16> {
        self.data.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair)).collect()
    }
}

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub fn word(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(self.bytes(2)?.try_into().ok()?))
    }

    pub fn long(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.bytes(4)?.try_into().ok()?))
    }

    /// A field that is there only if the `mask` has one of these `bits`, and else counts as 0.
    pub fn optional_word(&mut self, mask: u32, bits: u32) -> Option<u16> {
        if mask & bits == 0 { Some(0) } else { self.word() }
    }

    /// Reads past such fields, given the bits and the size of each.
    pub fn skip_optional(&mut self, mask: u32, fields: &[(u32, usize)]) -> Option<()> {
        self.bytes(fields.iter().filter(|(bits, _)| mask & bits != 0).map(|(_, size)| size).sum()).map(drop)
    }
}
