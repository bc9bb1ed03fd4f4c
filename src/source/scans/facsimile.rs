//! Showing a scan beside the text that was recognised on it.

use image::codecs::jpeg::JpegEncoder;

use super::{Fingerprint, RecognisedPage, draw_page, recognition};
use crate::picture::Frame;
use crate::remark::remark;
use crate::source::{Reason, Skip};
use crate::workspace::Workspace;

const FACSIMILE_QUALITY: u8 = 75;

/// A recognised page as a JPEG, turned upright. A plain picture is page 1.
pub fn facsimile(workspace: &Workspace, path: &str, page: usize) -> Result<Vec<u8>, Skip> {
    let absent = || Reason::Empty.because(remark!("has no scanned page {page}", page));
    let angle = recognised_page(workspace, path, page).ok_or_else(absent)?.angle;
    let picture = draw_page(workspace, path, page)?.ok_or_else(absent)?.picture;
    let mut jpeg = Vec::new();
    let upright = Frame::around(&picture, angle).cut_at(&picture, 1.0);
    let encoded = JpegEncoder::new_with_quality(&mut jpeg, FACSIMILE_QUALITY).encode_image(&upright);
    encoded.map(|()| jpeg).map_err(|error| {
        Reason::TooLarge.because(remark!("cannot be shown: {error}", error = error.to_string()))
    })
}

/// Where some of a page's text stands on its [`facsimile`]: the left, top, right and bottom of each of its lines, as
/// shares of the width and the height.
pub fn regions_of(workspace: &Workspace, path: &str, page: usize, quote: &str) -> Vec<[f32; 4]> {
    recognised_page(workspace, path, page).map(|page| page.regions_of(quote)).unwrap_or_default()
}

fn recognised_page(workspace: &Workspace, path: &str, page: usize) -> Option<RecognisedPage> {
    let contents = Fingerprint::at(workspace, path).ok()?;
    recognition(workspace, &contents).pages.remove(&page)?.ok().filter(RecognisedPage::has_text)
}

impl RecognisedPage {
    /// The layout changes spaces and punctuation, so only letters and digits are compared.
    fn regions_of(&self, quote: &str) -> Vec<[f32; 4]> {
        /// A line that has this many letters in common with an end of the quote holds that end.
        const TELLING: usize = 12;
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        let quote = letters(quote);
        let overlaps = |earlier: &str, later: &str| {
            earlier
                .char_indices()
                .rev()
                .skip(TELLING - 1)
                .any(|(start, _)| later.starts_with(&earlier[start..]))
        };
        let spans: Vec<_> = self.scan.spans.iter().map(|span| (span, letters(&span.text))).collect();
        let is_quoted = |text: &str| {
            !text.is_empty()
                && !quote.is_empty()
                && (quote.contains(text)
                    || text.contains(&quote)
                    || overlaps(text, &quote)
                    || overlaps(&quote, text))
        };
        let quoted: Vec<_> = spans.iter().filter(|(_, text)| is_quoted(text)).collect();
        // A short cell or word may stand in several places. It counts beside the text that stands in only one.
        let is_unique = |text: &String| spans.iter().filter(|(_, other)| other.contains(text)).count() == 1;
        let anchors =
            quoted.iter().filter(|(_, text)| is_unique(text)).map(|(span, _)| (span.top, span.bottom));
        let (top, bottom) = anchors.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0.0, f32::MAX));
        let (width, height) = self.size;
        let near = quoted.iter().filter(|(span, _)| span.bottom > top && span.top < bottom.min(height));
        near.map(|(span, _)| [span.left / width, span.top / height, span.right / width, span.bottom / height])
            .map(|edges| edges.map(|share| share.clamp(0.0, 1.0)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::{ScannedPage, Span};

    #[test]
    fn a_quote_is_marked_on_its_own_lines_and_not_where_a_cell_repeats() {
        let spans = [
            ("The lease ends in May. Notice must be", 0.0, 0.0),
            ("given in writing. Pets are welcome.", 0.0, 10.0),
            ("Boiler", 0.0, 30.0),
            ("40", 50.0, 30.0),
            ("Roof", 0.0, 40.0),
            ("40", 50.0, 40.0),
        ];
        let span = |(text, left, top): (&str, f32, f32)| Span {
            text: text.to_owned(),
            left,
            top,
            right: left + 40.0,
            bottom: top + 8.0,
        };
        let scan = ScannedPage { spans: spans.map(span).into(), rules: Vec::new() };
        let page = RecognisedPage { scan, size: (100.0, 100.0), ..Default::default() };
        let corners = |quote| Vec::from_iter(page.regions_of(quote).iter().map(|edges| (edges[0], edges[1])));

        assert_eq!(corners("Notice must be given in writing."), [(0.0, 0.0), (0.0, 0.1)]);
        assert_eq!(corners("| Roof | 40 |"), [(0.0, 0.4), (0.5, 0.4)]);
        assert_eq!(corners("| --- |"), []);
    }
}
