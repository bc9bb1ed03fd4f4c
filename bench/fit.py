#!/usr/bin/env python3
"""Fits the weights with which `kb ask` picks its quotes and decides whether it is sure.

    bench/fit.py --kb target/release/kb --off-topic strangers.jsonl \\
        --hard notes notes.jsonl --fit manual manual.jsonl --check wiki wiki.jsonl > judges.json

Each set is an indexed workspace and a file of questions, as `kb eval` reads them: `places` or
`answers` say what is right. A question that takes several passages has `needs` instead: a list of
facts, each a list of the places that state it. It has the `kind` "half" if the files tell only a part. The off-topic questions are asked in the workspace of each `--hard` set,
whose questions are in a user's own words. The weights go to standard output, for src/answer/quoted/judges.json, and the
figures of every set to standard error. It needs numpy.

What a further quote adds is measured against the quote that kb put first, so fit again once kb has the new weights.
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
SHAPE = ["rank", "length", "is_example", "is_source", "is_row", "has_digit", "coverage", "literals"]
# How a quote stands to the best one, as src/answer/quoted/hop.rs measures it.
RELATION = ["is_hop", "place", "passage_gain", "is_beside", "is_next", "is_named", "is_asked_for", "is_nearest_source"]
RELATION += ["shared", "shared_title", "best_coverage", "best_share"]
FURTHER = [*SHAPE, *RELATION, "log_share", "score", "title", "passage_coverage"]
SURE = ["share", "passage_coverage"]
SEVERAL = ["share", "passage_coverage", "further", "question_length", "lacking", "bridge"]

# kb is sure as often as it can be within these bounds. The first is the share of its sure answers that is right, in
# the mean over the hard sets. The next are the shares of unanswerable questions that get none, in the mean and in
# the worst set.
PRECISION = 0.86
REFUSED = 0.87
LEAST_REFUSED = 0.8
# A bar that just holds on the questions that it was fitted to is too low for others.
SURE_MARGIN = 0.2
# This share of the questions that one sure quote answers is taken for those that need several.
TAKEN_FOR_SEVERAL = 0.1
# The bar for denying lies midway between those that deny these shares of the off-topic and the answerable questions.
OFF_TOPIC = 0.95
DENIED = 0.015
# A passage is on the subject if its logit is this far above that of every off-topic question.
LOGIT_MARGIN = 1.0
# The stand-in rival is as strong as the other quotes together are in this quantile of the questions.
RIVAL_QUANTILE = 0.3
# Holds back weights that only a few questions speak for.
RIDGE = 1.0
# As in src/answer/quoted, for a sure answer.
ROOM = 590
LEAST_CHANCE = 0.02
LEAST_SHARE = 0.001


@dataclass
class Case:
    """A question of one part, with the quotes that kb weighed for it. Each quote has the `facts` that it states."""

    source: str
    kind: str  # answerable, several, unanswerable or off_topic
    is_hard: bool
    reranker: str | None
    quotes: list[Json]
    facts: int

    @property
    def firsts(self) -> list[Json]:
        """Those of the first search, of which one becomes the best."""
        return [quote for quote in self.quotes if "is_hop" not in quote["signals"]]

    def has(self, reranker: str | None, names: list[str]) -> bool:
        return reranker in (None, self.reranker) and all(name in q["signals"] for q in self.firsts for name in names)

    def odds(self, weights: Weights) -> Vector:
        return np.exp([total(weights, quote["signals"]) for quote in self.firsts])

    def ranked(self, judge: Json) -> list[Json]:
        """The quotes with their shares by this judge, the best first."""
        odds = self.odds(judge["quote"])
        shares = odds / (odds.sum() + np.exp(judge["rival"]))
        firsts = [
            {**quote, "signals": {**quote["signals"], "share": share, "log_share": np.log1p(share / LEAST_SHARE)}}
            for quote, share in zip(self.firsts, shares)
        ]
        firsts.sort(key=lambda quote: -quote["signals"]["share"])
        return firsts + [quote for quote in self.quotes if "is_hop" in quote["signals"]]

    def answer(self, judge: Json) -> tuple[Weights, bool]:
        """The best quote's signals, and whether a sure answer would have every fact."""
        best, *others = self.ranked(judge)
        chances = [1 / (1 + np.exp(-total(judge["further"], quote["signals"]))) for quote in others]
        chances = [max(chance, quote["signals"].get("share", 0)) for chance, quote in zip(chances, others)]
        facts, room = set(best["facts"]), ROOM - len(best["text"])
        for chance, quote in sorted(zip(chances, others), key=lambda pair: -pair[0]):
            if chance >= LEAST_CHANCE and len(quote["text"]) <= room:
                facts, room = facts | quote["facts"], room - len(quote["text"])
        return {
            **self.quotes[0]["signals"],
            **best["signals"],
            "further": max(chances, default=0),
        }, 0 < self.facts == len(facts)

    def highest(self, names: list[str]) -> Weights:
        return {name: max(quote["signals"][name] for quote in self.firsts) for name in names}


def read_lines(file: Path) -> list[Json]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def touches(quote: Json, places: list[Json]) -> bool:
    # A workspace may hold the labelled files in a folder.
    return any(
        f"/{cited['path']}".endswith(f"/{place['path']}")
        and cited["start_line"] <= place["lines"][1]
        and place["lines"][0] <= cited["end_line"]
        for cited in quote["places"]
        for place in places
    )


def cases_of(source: str, role: str, questions: list[Json], replies: list[Json]) -> list[Case]:
    cases = []
    for question, reply in zip(questions, replies, strict=True):
        parts = reply.get("explain", {}).get("parts", [])
        if len(parts) != 1 or not parts[0]["quotes"]:
            continue
        is_told = question.get("answerable", True) and role != "off_topic"
        answers = question.get("answers", []) if is_told else []
        needs = question.get("needs") or [question.get("places", [])] if is_told else []
        for quote in parts[0]["quotes"]:
            is_said = any(answer.lower() in quote["text"].lower() for answer in answers)
            quote["facts"] = {at for at, places in enumerate(needs) if is_said or touches(quote, places)}
        facts = len(needs) + (question.get("kind") == "half") if answers or any(needs) else 0
        kind = "off_topic" if role == "off_topic" else "several" if "needs" in question else "answerable"
        kind = "unanswerable" if kind == "answerable" and not facts else kind
        cases.append(Case(source, kind, role != "fit", parts[0]["reranker"], parts[0]["quotes"], facts))
    return cases


def ask(options: argparse.Namespace, workspace: str, file: Path, role: str) -> list[Case]:
    questions = read_lines(file)
    lines = "".join(json.dumps({"question": q["text"], "history": q.get("history", [])}) + "\n" for q in questions)
    kept = options.keep and options.keep / hashlib.sha256((workspace + lines).encode()).hexdigest()
    if kept and kept.exists():
        output = kept.read_bytes()
    else:
        command = [options.kb, "-C", workspace, "ask", "--batch", "--explain"]
        output = subprocess.run(command, input=lines.encode(), stdout=subprocess.PIPE, check=True).stdout
        if kept:
            kept.write_bytes(output)
    replies = [json.loads(line) for line in output.splitlines()]
    return cases_of(f"{Path(workspace).name} {file.stem}", role, questions, replies)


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
    """By Newton's method."""
    values, holds = matrix([signals for signals, _ in examples], names), np.array([holds for _, holds in examples])
    mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    rows = np.column_stack([(values - mean) / spread, np.ones(len(values))])
    weights, penalty = np.zeros(len(names) + 1), np.diag([3 * RIDGE] * len(names) + [1e-6])
    for _ in range(15):
        chances = 1 / (1 + np.exp(-rows @ weights))
        curvature = (rows.T * (chances * (1 - chances))) @ rows + penalty
        weights -= np.linalg.solve(curvature, rows.T @ (chances - holds) + penalty @ weights)
    return {**dict(zip(names, weights[:-1] / spread)), "bias": weights[-1] - weights[:-1] @ (mean / spread)}


def matrix(rows: list[Weights], names: list[str]) -> Vector:
    return np.array([[signals.get(name, 0) for name in names] for signals in rows])


def total(weights: Weights, signals: Weights) -> float:
    return sum(weight * (1 if name == "bias" else signals.get(name, 0)) for name, weight in weights.items())


def outcomes(judge: Json, cases: list[Case]) -> list[tuple[Case, float, bool]]:
    """Each case, with how sure the judge is and whether its answer is whole."""
    answers = [(case, *case.answer(judge)) for case in cases if case.kind != "off_topic"]
    return [
        (case, total(judge["sure"], best) if total(judge["several"], best) < 0 else -np.inf, is_whole)
        for case, best, is_whole in answers
    ]


def figures(judged: list[tuple[Case, float, bool]], bar: float = 0) -> dict[str, Weights]:
    """By set, where kb is sure from a score of `bar` on."""
    counted: dict[str, dict[str, list[bool]]] = {}
    for case, score, is_whole in judged:
        is_sure = bool(score >= bar)
        own = {
            "answerable": {"sure": is_sure and is_whole},
            "unanswerable": {"refused": not is_sure},
            "several": {"sure_but_part": is_sure and not is_whole},
        }[case.kind]
        if is_sure and case.kind != "several":
            own["precision"] = is_whole
        for name, holds in own.items():
            counted.setdefault(case.source, {}).setdefault(name, []).append(holds)
    return {
        source: {name: round(sum(all) / len(all), 3) for name, all in sorted(by_name.items())}
        for source, by_name in counted.items()
    }


def lowest_bar(judged: list[tuple[Case, float, bool]]) -> float:
    """The lowest score from which on kb may be sure."""
    hard, scores = {case.source for case, _, _ in judged if case.is_hard}, sorted(score for _, score, _ in judged)
    for bar in scores:
        by_set = figures(judged, bar)
        precision = np.mean([by_set[source]["precision"] for source in hard if "precision" in by_set[source]] or [1])
        refused = [own["refused"] for own in by_set.values() if "refused" in own]
        if precision >= PRECISION and np.mean(refused) >= REFUSED and min(refused) >= LEAST_REFUSED:
            return bar
    return scores[-1] + 1


def fit_subject(reranker: str | None, from_models: list[str], cases: list[Case]) -> Json:
    names = ["passage_coverage", *(name for name in from_models if name in ("passage_logit", "closeness"))]
    subject = fit_logistic([(case.highest(names), case.kind != "off_topic") for case in cases], names) | {"bias": 0}
    answerable = [case for case in cases if case.kind == "answerable" and case.is_hard]
    off_topic = [case for case in cases if case.kind == "off_topic"]
    limits = ((answerable, DENIED), (off_topic, OFF_TOPIC))
    bars = [np.quantile([total(subject, case.highest(names)) for case in own], share) for own, share in limits]
    subject["bias"] = -float(np.mean(bars))
    logits = [case.highest(names)["passage_logit"] for case in off_topic if reranker]
    return {"subject": subject, "on_subject_logit": max(logits) + LOGIT_MARGIN if logits else None}


def fit_quotes(from_models: list[str], cases: list[Case]) -> Json:
    on_topic = [case for case in cases if case.kind != "off_topic"]
    names = SHAPE + from_models
    choices = [(case.firsts, [bool(quote["facts"]) for quote in case.firsts]) for case in on_topic]
    solvable = [(matrix([quote["signals"] for quote in own], names), right) for own, right in choices if any(right)]
    judge: Json = {"quote": dict(zip(names, fit_choice(solvable)))}
    others = [np.sort(case.odds(judge["quote"]))[:-1].sum() for case in on_topic if len(case.firsts) > 1]
    judge["rival"] = float(np.log(np.quantile(others, RIVAL_QUANTILE)))

    additions = [
        (quote["signals"], bool(quote["facts"] - case.quotes[0]["facts"]))
        for case in on_topic
        for quote in case.ranked(judge)
        if case.facts and "best_share" in quote["signals"]
    ]
    judge["further"] = fit_logistic(
        additions, FURTHER + [name for name in from_models if name in ("logit", "closeness")]
    )
    answers = [(case.kind == "several", *case.answer(judge)) for case in on_topic]
    simple = [(best, is_whole) for is_several, best, is_whole in answers if not is_several]
    judge["sure"] = fit_logistic(simple, SURE + from_models)
    judge["several"] = fit_logistic([(best, is_several) for is_several, best, _ in answers], SEVERAL)
    scores = [total(judge["several"], best) for best, is_whole in simple if is_whole]
    judge["several"]["bias"] -= np.quantile(scores, 1 - TAKEN_FOR_SEVERAL)
    judge["sure"]["bias"] -= lowest_bar(outcomes(judge, on_topic)) + SURE_MARGIN
    return judge


def rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: rounded(inner) for name, inner in value.items()}
    return round(float(value), 3) if isinstance(value, float) else value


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
        fitted += ask(options, workspace, Path(file), "hard" if [workspace, file] in options.hard else "fit")
    for workspace in dict(options.hard):
        fitted += ask(options, workspace, options.off_topic, "off_topic")
    checked = [case for workspace, file in options.check for case in ask(options, workspace, Path(file), "fit")]

    judges = []
    for reranker, from_models in JUDGES:
        able = [case for case in fitted if case.has(reranker, from_models)]
        judge = {"reranker": reranker, **fit_quotes(from_models, able), **fit_subject(reranker, from_models, able)}
        judges.append(rounded(judge))
        print(reranker or "no reranker", *from_models, file=sys.stderr)
        for role, cases in (("fitted", fitted), ("checked", checked)):
            able = [case for case in cases if case.has(reranker, from_models)]
            for source, measured in figures(outcomes(judge, able)).items():
                print(f"  {role:8}{source:28}{measured}", file=sys.stderr)
    print("[\n" + ",\n".join(json.dumps(judge) for judge in judges) + "\n]")


if __name__ == "__main__":
    main()
