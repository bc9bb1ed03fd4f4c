//! Do the files disagree on a claim? Read together, they would support it as soon as one of them does.

use super::judge::{LIKELY, SURE_CONTRADICTION, in_the_sources_units};
use super::{CheckedClaim, Checker, Citation, Verdict, citations};
use crate::answer::claims::{Claim, ClaimKind};
use crate::remark::remark;
use crate::search::is_changelog;
use crate::source::stem;

/// A file has a say only if it has this share of the claim's words, so that it speaks of the same thing.
const LEAST_COVERAGE: f32 = 0.7;

impl Checker<'_> {
    /// As [`Self::check`], but a claim that one file bears out and another contradicts cites both, and fails.
    pub fn check_in_each_file(&mut self, claim: &Claim) -> CheckedClaim {
        let checked = self.check(claim);
        let (passages, text) = (self.passages(&claim.markers).unwrap_or_default(), claim.plain_text());
        let mut premises: Vec<_> = passages.iter().flat_map(|passage| &passage.all).collect();
        // A changelog tells what used to be so.
        premises.retain(|premise| {
            !is_changelog(stem(premise.sentence.path)) && !premise.sentence.excerpt.is_open_task()
        });
        premises.sort_by_key(|premise| premise.sentence.path);
        let mut voices = Vec::new();
        for file in premises.chunk_by(|one, next| one.sentence.path == next.sentence.path) {
            let selection = self.by_words(&text, file);
            let cover = selection.cover();
            if selection.coverage(&cover) >= LEAST_COVERAGE {
                voices.push((
                    selection.text(&cover),
                    file[cover[0]].prose.as_str(),
                    in_the_sources_units(&text, file),
                    citations(file, cover),
                ));
            }
        }
        let (mut backing, mut dissent) = (None, None);
        if checked.status == Verdict::Supported {
            let is_cited = |lines: &[Citation]| {
                checked.citations.iter().any(|one| one.location().path == lines[0].location().path)
            };
            voices.retain(|(.., lines)| checked.citations.len() > 1 || !is_cited(lines));
            backing = Some(checked.citations.clone()).filter(|cited| cited.len() == 1);
        }
        if claim.kind == ClaimKind::Code || voices.len() + backing.iter().len() < 2 {
            return checked;
        }
        for (said, nearest, respelled, lines) in voices {
            let Some(reading) = self.infer(&said, &respelled) else { return checked };
            // A true contradiction holds both ways.
            let mut is_mutual = || {
                self.infer(&respelled, nearest).is_some_and(|back| back.contradiction >= SURE_CONTRADICTION)
            };
            if reading.entailment >= LIKELY {
                backing.get_or_insert(lines);
            } else if reading.contradiction >= SURE_CONTRADICTION && is_mutual() {
                dissent.get_or_insert(lines);
            }
        }
        let Some((backing, dissent)) = backing.zip(dissent) else { return checked };
        let [for_it, against] = [&backing, &dissent].map(|lines| lines[0].location().path);
        let reason = remark!(
            "the files disagree: {for_it} bears it out, and {against} says otherwise",
            for_it,
            against
        );
        CheckedClaim {
            status: Verdict::Contradicted,
            reason,
            citations: [backing, dissent].concat(),
            ..checked
        }
    }
}
