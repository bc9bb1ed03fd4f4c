//! An attachment is read as the same file would be on the disk, and an archive as the files in it.

use std::io::Read;
use std::path::Path;

use super::{DEEPEST_NESTING, MessageWriter, mbox, too_deep};
use crate::remark::remark;
use crate::source::file_type::extension;
use crate::source::formats::{broken, package, parse_enclosed};
use crate::source::{FileType, Label, Reason, Skip, is_secret};

/// What may still be taken out of the archives of one message.
#[derive(Clone, Copy)]
pub struct Allowance {
    files: usize,
    bytes: u64,
}

impl Allowance {
    pub const FULL: Self = Self { files: 1000, bytes: 256 << 20 };

    fn spend(&mut self, bytes: u64) -> Result<(), Skip> {
        let left = self.files.checked_sub(1).zip(self.bytes.checked_sub(bytes));
        (self.files, self.bytes) = left.ok_or_else(|| {
            let Self { files, bytes } = Self::FULL;
            Reason::TooLarge.because(remark!(
                "unpacks to over the limit of {files} files or {limit} MB",
                files,
                limit = bytes >> 20
            ))
        })?;
        Ok(())
    }
}

impl MessageWriter {
    pub(super) fn add_file(&mut self, name: &str, bytes: &[u8], depth: usize) {
        if let Err(skip) = self.read_file(name, bytes, depth) {
            self.lose(name, &skip);
        }
    }

    fn read_file(&mut self, name: &str, bytes: &[u8], depth: usize) -> Result<(), Skip> {
        match FileType::of_content(name, bytes) {
            _ if !self.reads_attachments => {
                Err(Reason::Broken.because("is in a message on which a parser crashed or ran out of time"))
            }
            _ if is_secret(Path::new(name)) => Err(Reason::Secret.because("is named as a secret")),
            _ if depth > DEEPEST_NESTING => Err(too_deep()),
            _ if extension(name) == "zip" => self.read_archive(name, bytes, depth),
            FileType::Mailbox => (mbox::messages(bytes).into_iter())
                .try_for_each(|message| self.add_bytes(&mbox::unescaped(message), depth)),
            file_type if file_type.is_mail() => self.add_bytes(bytes, depth),
            file_type => {
                let mut file = parse_enclosed(file_type, name, bytes)?;
                file.losses.iter_mut().for_each(|loss| {
                    *loss = remark!("{loss}, in {name}", loss = *loss, name = format!("{name:?}"))
                });
                self.extraction.parts.push(Some(format!("Attachment: {name}")));
                self.extraction.enclose(Label::Attachment(name.to_owned()), file_type, file);
                Ok(())
            }
        }
    }

    fn read_archive(&mut self, name: &str, bytes: &[u8], depth: usize) -> Result<(), Skip> {
        let mut archive = package::open("ZIP", bytes)?;
        for index in 0..archive.len() {
            let inner = archive.name_for_index(index).and_then(Result::ok).unwrap_or_default().into_owned();
            if inner.ends_with('/') || inner.starts_with("__MACOSX/") || inner.ends_with(".DS_Store") {
                continue;
            }
            let size = archive.by_index_data(index).map_err(|error| broken("ZIP", error))?.size();
            self.allowance.spend(size)?;
            let (inner, mut bytes) = (format!("{name}/{}", crate::text::single_spaced(&inner)), Vec::new());
            let file = archive.by_index(index).map_err(std::io::Error::from);
            match file.and_then(|file| file.take(size).read_to_end(&mut bytes)) {
                Ok(_) => self.add_file(&inner, &bytes, depth + 1),
                Err(error) => self.lose(&inner, &broken("ZIP", error)),
            }
        }
        Ok(())
    }
}
