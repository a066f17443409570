"""`evaluate_sentences`: from a set of sentences and a model to a `Grounding`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from synground.datasets import Dataset, SentenceSet, read_sentences
from synground.datasets.layouts import PathLike
from synground.errors import DataError
from synground.evaluation.audit import Photo, audit_items
from synground.evaluation.bootstrap import draw_weights
from synground.evaluation.grounding.answers import answering
from synground.evaluation.grounding.failures import KINDS, Miss, failure_kind
from synground.evaluation.grounding.questions import Case, Examiner
from synground.evaluation.grounding.result import Grounding
from synground.evaluation.grounding.scores import ACCURACY, CLASS, DIVISIONS, RECALLS, Scores
from synground.evaluation.roles import NOVEL
from synground.evaluation.run import RESAMPLES, check_settings, model_subject
from synground.model import Model, load
from synground.progress import progress
from synground.scoring import check_threshold


def evaluate_sentences(
    data: SentenceSet | PathLike,
    model: Model | None = None,
    *,
    synonyms: bool = True,
    threshold: float | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Grounding:
    """Score `Model.ground` on referring expressions, or `Model.phrases` on captions.

    Args:
        data: A `SentenceSet`, or a path for `read_sentences`.
        model: By default the default one.
        synonyms: Also ask with a synonym from the lexicon in place of each head noun.
        threshold: For the share that is answered; the benchmarks' figures do not depend on it.
        resamples: Of the photos, for intervals; 0 for none.
        seed: Of the resamples and of the choice of synonyms.
    """
    check_settings(model, resamples, seed)
    if isinstance(data, Dataset):
        raise DataError("this set holds no sentences: evaluate scores it")
    cut = check_threshold(threshold)
    sentences = data if isinstance(data, SentenceSet) else read_sentences(data)
    if not any(len(target.boxes) for sentence in sentences for target in sentence.targets):
        raise DataError(f"{sentences.source}: these sentences have no box to find")
    model = model or load()
    examiner = Examiner(model.lexicon, seed if synonyms else None)
    questions = {
        photo: asked
        for photo, own in progress(sentences.photos.items(), "Finding head nouns")
        if (asked := examiner.questions(own))
    }
    metrics = RECALLS if sentences.has_captions else ACCURACY
    scores = Scores(metrics, cut, draw_weights(len(questions), resamples, seed))
    failures: dict[str, list[Miss]] = {kind: [] for kind in KINDS}
    cases: list[Case] = []
    refusals = []
    with answering(model, questions) as answers:
        for photo, (asked, given) in enumerate(zip(questions.values(), answers, strict=True)):
            pairs = [(question, case) for question in asked for case in question.cases]
            cases += (own_cases := [case for _, case in pairs])
            refusals += [answer.refused for answer in given if answer.refused]
            for (question, case), answer in zip(pairs, given, strict=True):
                if not scores.add(photo, question, case, answer):
                    kind = failure_kind(case, answer, own_cases, model.lexicon)
                    failures[kind].append(Miss.of(question.sentence, case, answer))
        tally, roles = scores.tally(), {case.name: case.role for case in cases if case.name}
        stems = Counter(path.stem for path in questions)
        photos = [Photo(p.stem if stems[p.stem] == 1 else str(p), p.name, p) for p in questions]
        novel = [name for name, role in roles.items() if role == NOVEL]
        return Grounding(
            subject=model_subject(model),
            sentences=sentences,
            cases=len(cases),
            figures=tally.figures().figures,
            parts={name: parts for name in DIVISIONS if (parts := tally.divided(name))},
            classes=tally.divided(CLASS),
            roles=roles,
            threshold=cut,
            at_threshold=tally.at_threshold(),
            end_to_end=tally.end_to_end() if sentences.has_captions else {},
            synonyms=tally.synonyms() if synonyms else None,
            failures={kind: sorted(own, key=lambda m: -m.score) for kind, own in failures.items()},
            audit=audit_items(model.provenance, photos, list(roles), novel, (), model),
            resamples=resamples,
            seed=seed,
            notes=(*sentences.notes, *_notes(sentences, cases, refusals)),
        )


def _notes(sentences: SentenceSet, cases: Sequence[Case], refusals: list[str]) -> Iterator[str]:
    """What could make a figure mislead."""
    if any(sentence.generated for sentence in sentences):
        yield "Figures on generated sentences are not comparable with those on people's sentences."
    if sentences.has_captions or not all(s.targets[0].category for s in sentences):
        yield "Where the set states no class, the head noun is taken for it."
    if nameless := sum(not case.name for case in cases):
        yield f"Without a class or head noun, and so in no class's figures: {nameless}."
    if any(case.synonym for case in cases):
        yield "The synonyms are the lexicon's own, so they test no wording that the model lacks."
    if refusals:
        yield f"Refused by the model, and counted as missed: {len(refusals)} ({refusals[0]})."
