//! Does a sentence follow from its premises? An entailment model decides. Rules see to what it does badly: they
//! look for each figure and identifier, and spell figures as the source does.

use std::sync::LazyLock;

use regex::Regex;

use super::premise::{Premise, terms};
use super::selection::Selection;
use super::wording::changed_word;
use super::{Checker, Quantity, Verdict};
use crate::chunk::BlockKind;
use crate::models::{Inference, ModelName};
use crate::remark::{Remark, remark};
use crate::text::{Script, is_unspaced, normalize};

/// Each word of a claim is another chance for the model to doubt it, so the least entailment is this for each:
/// .33 for a claim of eight telling words, and .14 for one of fourteen.
const ENTAILMENT_PER_WORD: f32 = 0.87;
/// The bar for the shortest claims, and for a model that the user names: more likely than not.
pub const LIKELY: f32 = 0.5;
/// Below this, the model has only doubted the claim.
const CONTRADICTION: f32 = 0.8;
/// With only a sentence or two to read, it sees contradictions more readily.
pub const SURE_CONTRADICTION: f32 = 0.9;
/// With less than this share of a claim, sentences are about something else, or say it in other words. The
/// model takes "B costs $5" to contradict "A costs $4".
const SAME_SUBJECT: f32 = 0.4;
/// The language of fewer words than this is anybody's guess.
const FEWEST_WORDS_TO_TELL: usize = 8;

/// A verdict, its reason, and the positions of the premises that decide it.
pub struct Finding(pub Verdict, pub Remark, pub Vec<usize>);

impl Checker<'_> {
    /// `missing` is a literal of the claim that the cited text lacks.
    pub(super) fn judge(&mut self, claim: &str, premises: &[&Premise], missing: Option<Remark>) -> Finding {
        let respelled = in_the_sources_units(claim, premises);
        let mut selection = Selection::new(terms(&respelled, &mut self.analyzer), premises);
        let lexical_cover = selection.cover();
        let is_on_subject = selection.coverage(&lexical_cover) >= SAME_SUBJECT;
        let nearest = |cover: Vec<usize>| if is_on_subject { cover } else { Vec::new() };
        let supported = |cover| Finding(Verdict::Supported, remark!("the cited text bears it out"), cover);
        let quoted = premises.iter().position(|premise| is_same_text(&premise.prose, claim));
        // An item may stand under "Do not:".
        if let Some(at) = quoted.filter(|&at| premises[at].kind() != BlockKind::Item) {
            return supported(vec![at]);
        }
        if let Some(finding) = self.other_figure(claim, premises, missing.is_some()) {
            return finding;
        }
        if let Some(what) = missing {
            return Finding(
                Verdict::Unsupported,
                remark!("{what} is not in the cited text", what),
                nearest(lexical_cover),
            );
        }

        if let Some((verdict, reason)) = changed_word(claim, &selection.text(&lexical_cover)) {
            return Finding(verdict, reason, lexical_cover);
        }
        if let Some(finding) = self
            .other_row(&respelled, &selection, &lexical_cover)
            .or_else(|| self.other_cell(claim, premises))
        {
            return finding;
        }

        let is_english = is_english(claim) && is_in_english(premises, &selection.filled(&lexical_cover));
        if !is_on_subject && premises.len() > 1 {
            let name = if is_english { ModelName::english() } else { ModelName::multilingual() };
            // Without an embedder, the words must do.
            let _ = self
                .corpus
                .models
                .embedder(&name)
                .and_then(|embedder| selection.add_meaning(&embedder, claim));
        }
        let cover = selection.cover();
        let filled = selection.filled(&cover);
        let Some((reading, bar)) = self.read(&selection.text(&filled), &respelled, is_english) else {
            let unchecked =
                || Finding(Verdict::Unchecked, remark!("no model could check it"), nearest(cover));
            return quoted.map_or_else(unchecked, |at| supported(vec![at]));
        };
        if reading.contradiction >= CONTRADICTION && is_on_subject {
            return Finding(Verdict::Contradicted, remark!("the cited text says otherwise"), cover);
        }
        // Sentences from all over a long text can put the model off, so it then reads the nearest alone.
        let may_retry =
            filled.len() < premises.len() && filled.len() > cover.len() && reading.contradiction < LIKELY;
        let passes = |reading: Inference| reading.entailment >= bar && reading.contradiction < CONTRADICTION;
        let mut retry = || self.read(&selection.text(&cover), &respelled, is_english);
        match passes(reading) || (may_retry && retry().is_some_and(|(reading, _)| passes(reading))) {
            true => supported(selection.without_strays(cover)),
            false => Finding(
                Verdict::Unsupported,
                remark!("it does not follow from the cited text"),
                nearest(cover),
            ),
        }
    }

    /// The model is content to find a claim's figure anywhere. So if the sentences that have the claim's
    /// words give another figure, it reads those alone.
    fn other_figure(&mut self, claim: &str, premises: &[&Premise], has_failed: bool) -> Option<Finding> {
        let figures = Quantity::all_in(claim);
        let selection = self.by_words(claim, premises);
        let cover = Some(selection.cover())
            .filter(|cover| has_failed || selection.coverage(cover) >= SAME_SUBJECT)?;
        let text = selection.text(&cover);
        let given = Quantity::possible_in(&text);
        let lacking = figures
            .iter()
            .filter(|own| !own.is_small_count() && !given.iter().any(|one| own.is_borne_by(one)));
        let rivals =
            given.iter().filter(|one| one.is_certain && !figures.iter().any(|own| own.is_equal(one)));
        let mut pairs = lacking.flat_map(|own| rivals.clone().map(move |rival| (own, rival)));
        let (own, rival) = pairs.find(|(own, rival)| own.is_same_kind(rival))?;
        let is_english = is_english(claim) && is_in_english(premises, &cover);
        // Of a claim that fails anyway, it is only asked whether the other figure would mend it.
        let is_contradicted = match has_failed {
            true => {
                self.read(&text, &normalize(claim).replacen(&own.written, &rival.written, 1), is_english)?
                    .0
                    .entailment
                    >= LIKELY
            }
            false => self.read(&text, claim, is_english)?.0.contradiction >= SURE_CONTRADICTION,
        };
        let reason = remark!(
            "the cited text says {source}, not {claimed}",
            source = rival.written,
            claimed = own.written
        );
        is_contradicted.then_some(Finding(Verdict::Contradicted, reason, cover))
    }

    /// Likewise, if a claim names a row and gives another row's cell in place of its own, the model reads that row alone.
    fn other_row(&mut self, claim: &str, selection: &Selection, cover: &[usize]) -> Option<Finding> {
        let said = terms(claim, &mut self.analyzer);
        let mut is_said = |(_, cell): (String, String)| {
            Some(terms(&cell, &mut self.analyzer))
                .is_some_and(|cell| !cell.is_empty() && cell.is_subset(&said))
        };
        let rows = cover.iter().filter(|&&at| selection.premises[at].kind() == BlockKind::Row);
        let cells = |at: usize| selection.premises[at].sentence.excerpt.cells().into_iter();
        let rows = rows.map(|&at| (at, cells(at).map(&mut is_said).collect::<Vec<_>>()));
        let (named, others): (Vec<_>, Vec<_>) = rows.partition(|(_, said)| said.first() == Some(&true));
        let [(at, own)] = &named[..] else { return None };
        others.iter().find(|(_, other)| other.iter().zip(own).any(|(other, own)| *other && !own))?;
        let reason = remark!("the table says that of another row");
        let reading = self.infer(&selection.text(&[*at]), claim)?;
        (reading.entailment < LIKELY).then(|| Finding(Verdict::Contradicted, reason, cover.to_vec()))
    }

    /// A selection that the claim's figures have no say in.
    pub(super) fn by_words<'p>(&mut self, claim: &str, premises: &'p [&'p Premise<'p>]) -> Selection<'p> {
        let mut words = normalize(claim).into_owned();
        Quantity::all_in(claim).into_iter().rev().for_each(|figure| words.replace_range(figure.span, " "));
        Selection::new(terms(&words, &mut self.analyzer), premises)
    }

    /// What the model makes of any two texts, if there is a model.
    pub fn infer(&mut self, premise: &str, claim: &str) -> Option<Inference> {
        Some(self.read(premise, claim, is_english(premise) && is_english(claim))?.0)
    }

    /// With the least entailment at which the claim passes.
    fn read(&mut self, premise: &str, claim: &str, is_english: bool) -> Option<(Inference, f32)> {
        let model = self.corpus.models.entailment(is_english);
        let read = model.and_then(|model| Ok((model.infer(premise, claim)?, model.is_default())));
        let (reading, is_default) = read
            .inspect_err(|error| {
                self.add_caveat(remark!("claims that are no exact quotes stay unchecked: {error}", error))
            })
            .ok()?;
        // Pairs of characters overlap, so each is half a word.
        let length = |term: &String| if term.starts_with(is_unspaced) { 0.5 } else { 1.0 };
        let words: f32 = self.analyzer.telling_words(claim).iter().map(length).sum();
        Some((reading, if is_default { ENTAILMENT_PER_WORD.powf(words).min(LIKELY) } else { LIKELY }))
    }
}

/// Whether a claim says that something has been done. The model overlooks that a task's box is empty.
pub fn reports_a_deed(claim: &str) -> bool {
    static TENSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let past = r"(?i)\b(?:was|were|has|have|had|did|done|complete|sent|paid|made|built|written|\w{3,}ed)\b|[已了]|完成";
        let pending = r"(?i)\b(?:not|yet|still|will|must|should|needs?|plan\w*|to be|ha\w+ to|open|pending|task|due|assigned)\b|n't|[未没待要需将]|计划";
        [past, pending].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    TENSES[0].is_match(claim) && !TENSES[1].is_match(claim)
}

/// The claim with each figure as its source writes it. The model cannot see that 72 months is 6 years.
pub fn in_the_sources_units(claim: &str, premises: &[&Premise]) -> String {
    let mut respelled = normalize(claim).into_owned();
    for own in Quantity::all_in(claim).into_iter().rev() {
        let equal =
            premises.iter().flat_map(|premise| &premise.figures).filter(|source| own.is_borne_by(source));
        // A bare number in the source would only take the claim's unit away.
        let best = equal.min_by_key(|source| {
            (source.written != own.written, source.unit != own.unit, source.unit.is_none())
        });
        if let Some(source) = best.filter(|source| source.unit == own.unit || source.value != own.value) {
            respelled.replace_range(own.span, &source.written);
        }
    }
    respelled
}

fn is_same_text(one: &str, other: &str) -> bool {
    let bare = |text: &str| normalize(text).trim_end_matches(['.', '。']).replace('’', "'").to_lowercase();
    one.len().abs_diff(other.len()) <= other.len()
        && bare(one) == bare(other)
        && Quantity::all_in(one) == Quantity::all_in(other)
}

fn is_in_english(premises: &[&Premise], chosen: &[usize]) -> bool {
    let prose = chosen.iter().map(|&at| premises[at]).filter(|premise| premise.kind() != BlockKind::Code);
    is_english(&prose.flat_map(|premise| [&premise.prose, " "]).collect::<String>())
}

fn is_english(text: &str) -> bool {
    let words = || text.split(' ').filter(|word| word.chars().all(char::is_lowercase));
    // The detector takes much jargon for French.
    let has_english_word = words().any(|word| matches!(word, "the" | "and" | "to" | "with" | "for"));
    Script::of(text) == Script::Latin
        && (has_english_word
            || words().count() < FEWEST_WORDS_TO_TELL
            || whichlang::detect_language(text) == whichlang::Lang::Eng)
}
