#!/usr/bin/env python3
"""Fits the weights with which `kb ask` picks its quotes and decides whether it is sure.

    bench/fit.py --kb target/release/kb --off-topic strangers.jsonl \\
        --hard notes notes.jsonl --fit manual manual.jsonl --check wiki wiki.jsonl > judges.json

Each set is an indexed workspace and a file of questions, as `kb eval` reads them: `places` or
`answers` say what is right. The off-topic questions are asked in the workspace of each `--hard` set,
whose questions are in a user's own words. The weights go to standard output, for src/answer/quoted/judges.json, and the
figures of every set to standard error. It needs numpy.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = dict[str, float]
Vector = NDArray[np.float64]

ENGLISH = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
RERANKED = ["passage_logit", "passage_logit_over_0", "logit"]
# Each judge's reranker and the signals that it has from models, the best informed first.
JUDGES: list[tuple[str | None, list[str]]] = [
    (ENGLISH, [*RERANKED, "closeness", "reader"]),
    (ENGLISH, [*RERANKED, "closeness"]),
    (ENGLISH, RERANKED),
    (MULTILINGUAL, [*RERANKED, "closeness"]),
    (MULTILINGUAL, RERANKED),
    (None, ["closeness"]),
    (None, []),
]
SHAPE = ["rank", "length", "is_code", "is_row", "has_digit", "coverage", "literals"]

# kb is sure as often as it can be while this share of its sure answers is right, and this share of the
# unanswerable questions gets none: each in the mean over sets, and the latter also in the worst set.
PRECISION = 0.75
REFUSED = 0.87
LEAST_REFUSED = 0.75
# The bar for denying lies midway between those that deny these shares of the off-topic and the answerable questions.
OFF_TOPIC = 0.95
DENIED = 0.015
# A passage is on the subject if its logit is this far above that of every off-topic question.
LOGIT_MARGIN = 1.0
# The stand-in rival is as strong as the other quotes together are in this quantile of the questions.
RIVAL_QUANTILE = 0.25
# Holds back weights that only a few questions speak for.
RIDGE = 1.0
# As in src/answer/quoted/mod.rs, for a sure answer.
MOST_QUOTES = 3
LEAST_RELATIVE_SHARE = 0.1


@dataclass
class Case:
    """A question, with the quotes that kb weighed for it."""

    source: str
    kind: str  # answerable, unanswerable or off_topic
    reranker: str | None
    quotes: list[Json]
    is_right: list[bool]

    def matrix(self, names: list[str]) -> Vector:
        return np.array([[quote["signals"][name] for name in names] for quote in self.quotes])

    def has(self, reranker: str | None, names: list[str]) -> bool:
        return reranker in (None, self.reranker) and all(name in q["signals"] for q in self.quotes for name in names)

    def odds(self, weights: Weights) -> Vector:
        odds: Vector = np.exp(self.matrix(list(weights)) @ np.array(list(weights.values())))
        return odds

    def best(self, weights: Weights, rival: float) -> Weights:
        """The best quote's signals, and its share."""
        odds = self.odds(weights)
        return {**self.quotes[int(odds.argmax())]["signals"], "share": float(odds.max() / (odds.sum() + np.exp(rival)))}

    def highest(self, names: list[str]) -> Weights:
        return dict(zip(names, self.matrix(names).max(axis=0)))

    def is_answered(self, weights: Weights) -> bool:
        odds = self.odds(weights)
        chosen = np.argsort(-odds)[:MOST_QUOTES]
        return any(self.is_right[at] and odds[at] >= odds.max() * LEAST_RELATIVE_SHARE for at in chosen)


def read_lines(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def is_right(question: Json, quote: Json) -> bool:
    for cited in quote["places"]:
        for place in question.get("places", []):
            first, last = place["lines"]
            # A workspace may hold the labelled files in a folder.
            is_file = f"/{cited['path']}".endswith(f"/{place['path']}")
            if is_file and cited["start_line"] <= last and first <= cited["end_line"]:
                return True
    answers = question.get("answers", []) if question.get("answerable", True) else []
    return any(answer.lower() in quote["text"].lower() for answer in answers)


def ask(options: argparse.Namespace, workspace: str, questions: list[Json], is_off_topic: bool = False) -> list[Case]:
    lines = "".join(json.dumps({"question": q["text"], "history": q.get("history", [])}) + "\n" for q in questions)
    kept = options.keep and options.keep / hashlib.sha256((workspace + lines).encode()).hexdigest()
    if kept and kept.exists():
        output = kept.read_bytes()
    else:
        command = [options.kb, "-C", workspace, "ask", "--batch", "--explain"]
        output = subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
        if kept:
            kept.write_bytes(output)
    cases = []
    for question, line in zip(questions, output.splitlines(), strict=True):
        explained = json.loads(line)["explain"]
        is_answerable = question.get("answerable", True) and bool(question.get("places") or question.get("answers"))
        kind = "off_topic" if is_off_topic else "answerable" if is_answerable else "unanswerable"
        labels = [kind == "answerable" and is_right(question, quote) for quote in explained["quotes"]]
        cases.append(Case(Path(workspace).name, kind, explained["reranker"], explained["quotes"], labels))
    return [case for case in cases if case.quotes]


def fit_choice(choices: list[tuple[Vector, list[bool]]]) -> Vector:
    """The weights under which a softmax over each matrix's rows most likely picks a right one."""
    rows = np.concatenate([matrix - matrix.mean(axis=0) for matrix, _ in choices])
    spread: Vector = rows.std(axis=0) + 1e-6
    rows /= spread
    right = np.concatenate([labels for _, labels in choices])
    choice = np.repeat(np.arange(len(choices)), [len(labels) for _, labels in choices])
    weights = np.zeros(rows.shape[1])
    for _ in range(1000):
        odds = np.exp(rows @ weights)
        surplus = odds / np.bincount(choice, odds)[choice] - odds * right / np.bincount(choice, odds * right)[choice]
        weights -= 0.3 * (rows.T @ surplus + 2 * RIDGE * weights) / len(choices)
    return weights / spread


def fit_logistic(examples: list[tuple[Weights, bool]], names: list[str]) -> Weights:
    """Without the bias, which is set afterwards for the trade-off that is wanted."""
    values = np.array([[signals[name] for name in names] for signals, _ in examples])
    yes = np.column_stack([values - values.mean(axis=0), np.ones(len(values))])
    choices = [(np.array([row, 0 * row]), [holds, not holds]) for row, (_, holds) in zip(yes, examples)]
    return dict(zip(names, fit_choice(choices)))


def total(weights: Weights, signals: Weights) -> float:
    return sum(weight * (1 if name == "bias" else signals[name]) for name, weight in weights.items())


def figures(judge: Json, cases: list[Case]) -> dict[str, Weights]:
    """By set. `first` is the share of the answerable questions whose best quote is right."""
    outcomes: dict[str, dict[str, list[bool]]] = {}
    for case in cases:
        highest = case.highest([name for name in judge["subject"] if name != "bias"])
        is_vouched_for = judge["reranker"] is not None and highest["passage_logit"] >= judge["on_subject_logit"]
        is_denied = total(judge["subject"], highest) < 0 and not is_vouched_for
        is_sure = not is_denied and total(judge["sure"], case.best(judge["quote"], judge["rival"])) >= 0
        is_answered = case.is_answered(judge["quote"])
        counted = {"off_topic": is_denied} if case.kind == "off_topic" else {"refused": not is_sure}
        if case.kind == "answerable":
            is_first = case.is_right[int(case.odds(judge["quote"]).argmax())]
            counted = {"first": is_first, "sure": is_sure and is_answered, "denied": is_denied}
        if is_sure and case.kind != "off_topic":
            counted["precision"] = is_answered
        for name, holds in counted.items():
            outcomes.setdefault(case.source, {}).setdefault(name, []).append(holds)
    return {
        source: {name: round(float(np.mean(all)), 2) for name, all in sorted(by_name.items())}
        for source, by_name in outcomes.items()
    }


def lowest_bar(scored: list[tuple[float, Case, bool]]) -> float:
    """The lowest score from which on kb may be sure. Each case comes with whether its answer is right."""
    scores, rights = np.array([score for score, _, _ in scored]), np.array([right for _, _, right in scored])
    sets = [np.array([case.source == source for _, case, _ in scored]) for source in {c.source for _, c, _ in scored}]
    absent = np.array([case.kind == "unanswerable" for _, case, _ in scored])
    for bar in np.sort(scores):
        sure = scores >= bar
        precision = np.mean([rights[sure & own].mean() for own in sets if (sure & own).any()])
        refused = [1 - sure[own & absent].mean() for own in sets if (own & absent).any()]
        if precision >= PRECISION and np.mean(refused) >= REFUSED and min(refused) >= LEAST_REFUSED:
            return float(bar)
    return float(scores.max()) + 1


def fit_judge(reranker: str | None, from_models: list[str], cases: list[Case]) -> Json:
    on_topic = [case for case in cases if case.kind != "off_topic"]
    names = SHAPE + from_models
    solvable = [(case.matrix(names), case.is_right) for case in cases if any(case.is_right)]
    quote = dict(zip(names, fit_choice(solvable)))

    others = [np.sort(case.odds(quote))[:-1].sum() for case in on_topic if len(case.quotes) > 1]
    rival = float(np.log(np.quantile(others, RIVAL_QUANTILE)))
    examples = [(case.best(quote, rival), case.is_answered(quote)) for case in on_topic]
    sure = fit_logistic(examples, ["share", "passage_coverage", *from_models])
    sure["bias"] = -lowest_bar([(total(sure, best), case, right) for case, (best, right) in zip(on_topic, examples)])

    names = ["passage_coverage", *(name for name in from_models if name in ("passage_logit", "closeness"))]
    subject = fit_logistic([(case.highest(names), case.kind != "off_topic") for case in cases], names)
    asked_elsewhere = {case.source for case in cases if case.kind == "off_topic"}
    answerable = [case for case in cases if case.kind == "answerable" and case.source in asked_elsewhere]
    off_topic = [case for case in cases if case.kind == "off_topic"]
    limits = ((answerable, DENIED), (off_topic, OFF_TOPIC))
    bars = [np.quantile([total(subject, case.highest(names)) for case in own], share) for own, share in limits]
    subject["bias"] = -float(np.mean(bars))

    logits = [case.highest(names)["passage_logit"] for case in off_topic if reranker]
    on_subject_logit = round(float(max(logits)) + LOGIT_MARGIN, 3) if logits else None

    parts = {"quote": quote, "sure": sure, "subject": subject}
    rounded = {part: {name: round(float(w), 3) for name, w in weights.items()} for part, weights in parts.items()}
    return {"reranker": reranker, "rival": round(rival, 3), "on_subject_logit": on_subject_logit, **rounded}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    a_set: Json = {"nargs": 2, "action": "append", "default": [], "metavar": ("WORKSPACE", "QUESTIONS")}
    parser.add_argument("--kb", default="kb")
    parser.add_argument("--hard", **a_set, required=True, help="a set to fit to, which also sets the bar for denying")
    parser.add_argument("--fit", **a_set, help="another set to fit to")
    parser.add_argument("--check", **a_set, help="a set that is only measured")
    parser.add_argument("--off-topic", type=Path, required=True, help="questions on other subjects")
    parser.add_argument("--keep", type=Path, help="a folder that keeps kb's replies, for fitting again")
    options = parser.parse_args()

    fitted: list[Case] = []
    for workspace, file in options.hard + options.fit:
        fitted += ask(options, workspace, read_lines(Path(file)))
    for workspace, _ in options.hard:
        fitted += ask(options, workspace, read_lines(options.off_topic), is_off_topic=True)
    checked = [case for workspace, file in options.check for case in ask(options, workspace, read_lines(Path(file)))]

    judges = []
    for reranker, from_models in JUDGES:
        judge = fit_judge(reranker, from_models, [case for case in fitted if case.has(reranker, from_models)])
        judges.append(judge)
        print(reranker or "no reranker", *from_models, file=sys.stderr)
        for role, cases in (("fitted", fitted), ("checked", checked)):
            for source, measured in figures(judge, [case for case in cases if case.has(reranker, from_models)]).items():
                print(f"  {role:8}{source:16}{measured}", file=sys.stderr)
    print("[\n" + ",\n".join(json.dumps(judge) for judge in judges) + "\n]")


if __name__ == "__main__":
    main()
