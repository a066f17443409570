import json
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import synground
from synground.cli import app
from synground.datasets import Sentence, SentenceSet, Target, read_sentences, write_expressions
from synground.evaluation import evaluate, evaluate_sentences
from synground.evaluation.grounding.synonyms import Synonyms, reword
from synground.evaluation.roles import Roles
from synground.lexicon.index import Lexicon
from synground.provenance import Names, Part, Photos, Provenance
from synground.results.phrases import Phrase

LEXICON = Lexicon()
LEFT, RIGHT, BOTH = (0, 0, 100, 100), (200, 0, 300, 100), (0, 0, 300, 100)
TINY, MIDDLE, NOWHERE = (0, 150, 20, 170), (100, 150, 150, 200), (250, 150, 300, 200)


@dataclass
class Ranking:
    boxes: np.ndarray
    scores: np.ndarray
    ambiguous: bool

    def __len__(self):
        return len(self.scores)


@dataclass
class Scripted:
    """A model that gives each text the boxes in `script`, and others none."""

    script: dict
    scores: dict = field(default_factory=dict)
    own_phrases: tuple = ()
    fails_on: str = ""
    encoded: list = field(default_factory=list, repr=False)
    lexicon, detail, runtime = LEXICON, "scripted", "none"
    provenance = Provenance(
        (Part("head", "One photo.", Photos((1,), complete=True), Names(("dog",), complete=True)),)
    )

    def __repr__(self):
        return "Scripted"

    def encode(self, path):
        if path.name == self.fails_on:
            raise KeyboardInterrupt
        self.encoded.append(path.name)
        return SimpleNamespace(weights="same")

    def ground(self, scene, text, threshold=None):
        if len(text) > 100:
            raise synground.QueryError("too long")
        boxes = np.array(self.script.get(text, []), dtype=float).reshape(-1, 4)
        return Ranking(boxes, np.full(len(boxes), self.scores.get(text, 0.9)), len(boxes) > 1)

    find = ground

    def phrases(self, scene, text, threshold=None, *, spans=None):
        spans = spans or [(text.index(p), text.index(p) + len(p)) for p in self.own_phrases]
        return [Phrase(text[a:b], (a, b), self.ground(scene, text[a:b])) for a, b in spans]


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Makes a set of (photo number, text, box or targets, other fields)."""
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path / "cache"))

    def sentence(number, text, truth, fields=None):
        if not (photo := tmp_path / f"{number:012}.jpg").exists():
            Image.new("RGB", (300, 200)).save(photo)
        if isinstance(truth, dict):
            targets = tuple(
                Target(np.reshape(boxes, (-1, 4)), (at := text.index(words), at + len(words)), kind)
                for words, (kind, boxes) in truth.items()
            )
        else:
            targets = (Target(np.array([truth])),)
        return Sentence(photo, text, targets, **fields or {})

    return lambda *rows: SentenceSet(tmp_path, "JSON", tuple(sentence(*row) for row in rows))


@pytest.fixture
def expressions(make):
    return make(
        (1, "left zebra", LEFT, {"group": "refcoco", "split": "val"}),
        (1, "right zebra", RIGHT, {"group": "refcoco", "split": "testA"}),
        (2, "the doorknob", TINY, {"group": "refcoco+", "split": "val"}),
        (3, "a woman", MIDDLE, {"group": "refcoco+", "split": "val"}),
    )


def truth_of(sentences):
    return {sentence.text: sentence.targets[0].boxes for sentence in sentences}


def values(figures):
    return {name: estimate.value for name, estimate in figures.items()}


def leading(parts):
    return {name: (p.cases, next(iter(p.figures.values())).value) for name, p in parts.items()}


def test_truth_scores_100_and_nothing_0(expressions):
    model = Scripted(truth_of(expressions))
    assert evaluate_sentences(expressions, model).figures == {"Acc50": (100, 100, 100)}
    assert len(model.encoded) == 3
    nothing = evaluate_sentences(expressions, Scripted({}), threshold=0)
    assert nothing.figures == {"Acc50": (0, 0, 0)}
    assert list(values(nothing.at_threshold).values()) == [0, None, None]


def test_expressions_by_hand(expressions):
    script = {
        "left zebra": [(0, 0, 100, 50)],  # an IoU of exactly 0.5
        "right zebra": [LEFT, RIGHT],
        "the doorknob": [TINY],
        "a woman": [MIDDLE],
    }
    result = evaluate_sentences(expressions, Scripted(script, {"a woman": 0.1, "left zebra": 0.2}))
    assert result.figures["Acc50"].value == 75
    assert {name: leading(parts) for name, parts in result.parts.items()} == {
        "group": {"refcoco": (2, 50), "refcoco+": (2, 100)},
        "split": {"refcoco testA": (1, 0), "refcoco val": (1, 100), "refcoco+ val": (2, 100)},
        "size": {"small": (1, 100), "middle": (1, 100), "large": (2, 50)},
        "classes": {"base": (3, pytest.approx(200 / 3)), "novel": (1, 100)},
    }
    assert leading(result.classes) == {"doorknob": (1, 100), "woman": (1, 100), "zebra": (2, 50)}
    assert list(values(result.at_threshold).values()) == [50, 50, 50]
    assert [v.status for v in result.audit.photos.values()] == ["seen", "unseen", "unseen"]
    assert (result.audit.novel, result.audit.regime) == (("doorknob",), "leakage")
    assert (
        evaluate_sentences(expressions.select(skip=[1]), Scripted({})).audit.regime == "leak-free"
    )


def test_intervals_resample_photos_not_sentences(make):
    rows = [(n, ("left", "right")[n % 2], LEFT) for n in range(16)]

    def interval(copies):
        result = evaluate_sentences(make(*rows * copies), Scripted({"left": [LEFT]}))
        return result.figures["Acc50"]

    assert interval(1) == interval(5) == (50, 25, 75)  # the binomial's, for 16 draws


def test_captions_by_hand(make):
    text = "Two men with a hat near a dog in the park"
    truth = {
        "Two men": ("people", [LEFT, RIGHT]),
        "a hat": ("clothing/other", [TINY]),
        "a dog": ("animals", [MIDDLE]),
        "the park": ("scene", []),
    }
    plain = (2, text, {"a dog": truth["a dog"]})
    script = {
        "Two men": [RIGHT, *[NOWHERE] * 4, BOTH],
        "a hat": [*[NOWHERE] * 4, TINY],
        "a dog": [*[NOWHERE] * 10, MIDDLE],
        "hat": [TINY],
    }
    model = Scripted(script, own_phrases=("Two men with", "hat", "g"))
    result = evaluate_sentences(make((1, text, truth), plain, (3, "Night", {})), model)
    assert list(values(result.figures).values()) == [25, 50, 50, 0, 25, 50]
    assert leading(result.parts["caption"]) == {"base": (1, 0), "base+novel": (3, 100 / 3)}
    types = {"animals": (2, 0), "clothing": (1, 0), "other": (1, 0), "people": (1, 100)}
    assert leading(result.parts["type"]) == types
    assert values(result.end_to_end) == {"phrases found": 50, "R@1 any": 25}
    assert "4 phrases with boxes in 3 captions" in result.describe()


def test_the_synonym_test_is_paired(make):
    texts = ("left donut", "two pizzas", "the zebra", "a bat")
    sentences = make(*((n, text, LEFT) for n, text in enumerate(texts)))
    model = Scripted(truth_of(sentences) | {"left doughnut": [RIGHT]})
    result = evaluate_sentences(sentences, model).synonyms
    assert result.cases == 1
    assert values(result.figures) == {"as written": 100, "with synonyms": 0, "cost": 100}
    model.script |= {"left doughnut": [LEFT], "left donut": [RIGHT]}
    assert evaluate_sentences(sentences, model).synonyms.figures["cost"].value == -100
    assert evaluate_sentences(sentences, model, synonyms=False).synonyms is None


def test_synonyms_keep_the_grammar_and_the_spans(make):
    assert Synonyms(LEXICON, 0).pick("Donuts", "") == "doughnuts"
    swaps = {(2, 5): "automobile", (12, 17): "pome"}
    text, spans = reword("A car by an apple pie .", swaps, [(0, 5), (9, 21)])
    assert [text[a:b] for a, b in spans] == ["An automobile", "a pome pie"]
    truth = {"A donut": ("other", [LEFT]), "two donuts": ("other", [RIGHT])}
    model = Scripted({"A doughnut": [LEFT], "two doughnuts": [RIGHT]})
    result = evaluate_sentences(make((1, "A donut and two donuts", truth)), model)
    assert (result.synonyms.cases, result.synonyms.figures["cost"].value) == (2, -100)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("sofa", "base"),
        ("car_(automobile)", "base"),
        ("Women", "base"),
        ("pot", "novel"),
        ("xylotron", "novel"),
    ],
)
def test_base_classes_are_cocos_in_any_wording(name, role):
    assert Roles(LEXICON).of(name) == role


@pytest.mark.parametrize(
    ("text", "truth", "script", "kind"),
    [
        ("left cup", LEFT, {"left cup": [RIGHT], "cup": [RIGHT, LEFT]}, "look-alike"),
        ("left cup", LEFT, {"left cup": [RIGHT], "cup": [RIGHT]}, "other"),
        ("left dog", LEFT, {"left dog": [MIDDLE]}, "look-alike"),
        ("left cup", LEFT, {"left cup": [BOTH], "cup": [BOTH]}, "loose box"),
        ("left cup", TINY, {"left cup": [RIGHT]}, "tiny target"),
        ("the xylotron", LEFT, {}, "unknown word"),
    ],
)
def test_failure_kinds(make, text, truth, script, kind):
    sentences = make((1, text, truth), (1, "a dog", MIDDLE))
    result = evaluate_sentences(sentences, Scripted(script | {"a dog": [MIDDLE]}))
    assert [(k, miss.text) for k, own in result.failures.items() for miss in own] == [(kind, text)]


def test_a_refused_sentence_is_a_miss_with_a_note(make):
    result = evaluate_sentences(make((1, "very " * 30 + "big dog", LEFT)), Scripted({}))
    assert result.figures["Acc50"].value == 0
    assert "counted as missed: 1 (too long)" in result.notes[-1]


@pytest.mark.parametrize(
    ("change", "again"), [("nothing", [1, 3]), ("model", [1, 2, 3]), ("sentence", [1, 2, 3])]
)
def test_a_stopped_run_resumes(expressions, tmp_path, change, again):
    script = truth_of(expressions)
    with pytest.raises(KeyboardInterrupt):
        evaluate_sentences(expressions, Scripted(script, fails_on=f"{3:012}.jpg"))
    model = Scripted(script, {"left zebra": 0.5} if change == "model" else {})
    if change == "sentence":
        edited = [replace(s, text=s.text.replace("the ", "a ")) for s in expressions]
        expressions = replace(expressions, sentences=tuple(edited))
    result = evaluate_sentences(expressions, model)
    assert [int(name[:-4]) for name in model.encoded] == again
    assert result.figures["Acc50"].value == (75 if change == "sentence" else 100)
    assert not list((tmp_path / "cache").glob("evaluations/*.sqlite"))


@pytest.fixture
def command(make, tmp_path, monkeypatch):
    sentences = make((1, "<b>dog</b>", LEFT, {"generated": True}), (2, "a cat", LEFT))
    named = replace(sentences[0], targets=(Target(np.array([LEFT]), category="=<i>dog"),))
    write_expressions([named, sentences[1]], tmp_path / "set.jsonl")
    monkeypatch.setattr(synground, "load", lambda *_, **__: Scripted({"a cat": [LEFT]}))
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, ["eval", *words], catch_exceptions=False).stdout


def test_the_command_marks_generated_sentences_and_keeps_text_as_text(command, tmp_path):
    printed = command("set.jsonl", "--out", "report")
    page, record, classes = (
        (tmp_path / "report" / name).read_text(encoding="utf-8")
        for name in ("report.html", "results.json", "classes.csv")
    )
    assert "Acc50  50.0" in printed
    assert all("generated" in text for text in (printed, page, classes))
    assert "&lt;b&gt;dog" in page
    assert "<b>" not in page
    assert "<i>" not in page
    assert page.count("data:image/jpeg") == 1
    assert "'=<i>dog" in classes
    assert json.loads(record) == json.loads(command(".", "--json")) | {
        "data": {
            "source": "set.jsonl",
            "format": "JSON lines",
            "split": None,
            "photos": 2,
            "sentences": 2,
            "generated": 1,
        }
    }
    assert json.loads(record)["version"] == 1
    assert json.loads(command("set.jsonl", "--json", "--limit", "1"))["cases"] == 1


@pytest.mark.parametrize(
    "words",
    [
        ["set.jsonl", "--masks"],
        ["set.jsonl", "--protocol", "coco"],
        ["set.jsonl", "--predictions", "x.json"],
        ["set.jsonl", "--max-boxes", "3"],
        ["boxes.json", "--no-synonyms"],
        ["boxes.json", "--boxes", "xywh"],
    ],
)
def test_options_of_the_other_kind_of_set_are_refused(command, tmp_path, words):
    (tmp_path / "boxes.json").write_text("{}")
    with pytest.raises(synground.SyngroundError, match=f"{words[1]} does not go with"):
        command(*words)


def test_wrong_calls_are_refused(command, make, tmp_path):
    with pytest.raises(synground.DataError, match="evaluate_sentences"):
        evaluate(tmp_path / "set.jsonl")
    with pytest.raises(synground.DataError, match="no box to find"):
        evaluate_sentences(make((1, "Night", {})), Scripted({}))
    sentences = replace(read_sentences("set.jsonl"), label_files=(tmp_path / "results.json",))
    (tmp_path / "results.json").touch()
    with pytest.raises(synground.SyngroundError, match="overwrite"):
        evaluate_sentences(sentences, Scripted({})).save(tmp_path)
