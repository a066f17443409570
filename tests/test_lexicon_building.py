"""Generate, then validate: with no language model, a mock endpoint, and a small real model."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from checks import run_command

import synground
from synground.lexicon import language_models, prompts
from synground.lexicon.building import build_lexicon
from synground.lexicon.file import Concept, read_concepts
from synground.lexicon.index import Lexicon
from synground.lexicon.validation import Validator

pytestmark = pytest.mark.usefixtures("model")

NAMES = "sofa\nmouse: a small rodent with a long tail\ncrane (bird)\nrobot vacuum\n"


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.txt").write_text(NAMES, encoding="utf-8")
    return tmp_path / "names.txt"


@pytest.fixture
def endpoint(monkeypatch):
    """A chat API on loopback. `statuses` are answered first, by request number."""
    monkeypatch.setattr(language_models, "RETRY_SECONDS", (0,))

    def answer(prompt):
        if prompt.startswith("Define"):
            return "A round robot that cleans floors."
        if "one word" in prompt:
            return "Narrower." if '"roomba"' in prompt else "<think>broader?</think> Same"
        if "robot vacuum" not in prompt:
            return "furniture, animal"
        if "five short phrases" in prompt:
            return "Here they are:\n1. self-driving floor cleaner\n2. quarterly tax return"
        if "language" in prompt:
            return "robot aspirapolvere"
        return '- "Robovac"\n- Roomba\n- vacuum cleaner\n- couch\n- blue sky thinking'

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            prompt = body["messages"][0]["content"]
            status = server.statuses.get(len(server.requests), 200)
            server.requests.append((self.path, self.headers["Authorization"], prompt, status))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(
                json.dumps({"choices": [{"message": {"content": answer(prompt)}}]}).encode()
            )

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/v1/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "candidate", "objection"),
    [
        ("couch", "sofas", None),
        ("surfboard", "surf-boards", None),
        ("person", "woman", "narrower"),
        ("dog", "animal", "broader"),
        ("computer keyboard", "piano", "different"),
        ("baseball bat", "bat", "ambiguous"),
        ("bicycle", "bicycle mudguard", "different"),
        ("bicycle", "rusty bicycle", "narrower"),
        ("bicycle", "biking", "unverified"),
    ],
)
def test_the_validator(model, name, candidate, objection):
    validator = Validator(lexicon := Lexicon(), model.engine.queries.interpreter.meanings)
    assert validator.objection(lexicon.lookup(name)[0].concept, candidate) == objection


def test_a_candidate_of_two_concepts_goes_to_neither(model):
    concepts = [Concept("left sprocket"), Concept("right sprocket")]
    validator = Validator(Lexicon(), model.engine.queries.interpreter.meanings, lambda _: "same")
    validator.sort((concept, ["toothed sprocket"]) for concept in concepts)
    assert [concept.rejected for concept in concepts] == [{"toothed sprocket": "shared"}] * 2


@pytest.mark.parametrize("answer", ["Not the same.", "same or broader", "", "Yes"])
def test_an_unclear_verdict_is_none(answer):
    assert prompts.judge(lambda _: answer, Concept("cup"), "mug") is None


def test_building_from_wordnet_alone(names, tmp_path):
    result = run_command("lexicon", "build", names, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    sofa, mouse, crane, robot = read_concepts(tmp_path / "names-lexicon.json")
    assert {"couch", "settee"} <= set(sofa.synonyms)
    assert "沙发" in sofa.translations["zh"]
    assert (mouse.id, crane.id, robot.id) == ("mouse.n.01", "crane.n.05", "")
    own = synground.load(device="cpu", lexicon=tmp_path / "names-lexicon.json")
    assert [sense.phrase for sense in own.understand("mouse").senses] == ["mouse animal"]
    assert own.understand("crane (bird)").senses[0].phrase == "crane (wading bird)"


def test_the_other_names_settle_a_sense(tmp_path):
    for topic, sense in [
        ("laptop\nmonitor\nprinter", "mouse.n.04"),
        ("rat\nowl\nfox", "mouse.n.01"),
    ]:
        (tmp_path / "names.txt").write_text(f"mouse\n{topic}")
        assert build_lexicon(tmp_path / "names.txt", tmp_path / "out", force=True)[0].id == sense


def test_names_as_windows_saves_them(names, tmp_path):
    messy = tmp_path / "messy.txt"
    messy.write_text(f"\n# classes\n{NAMES}\n \nsofa \n", encoding="utf-8-sig", newline="\r\n")
    assert build_lexicon(messy, tmp_path / "a") == build_lexicon(names, tmp_path / "b")


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"\n", "0 names"), ("cup".encode("utf-16"), "UTF-8"), (b"cup\n: no name", "line 2")],
)
def test_bad_names_are_refused(tmp_path, content, cause):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises(synground.LexiconError, match=cause):
        build_lexicon(tmp_path / "names.txt", tmp_path / "out.json")


def test_nothing_is_overwritten_unasked(names, tmp_path):
    (tmp_path / "mine.json").write_text("edited")
    with pytest.raises(synground.LexiconError, match="--force"):
        build_lexicon(names, tmp_path / "mine.json")
    with pytest.raises(synground.SyngroundError, match="overwrite the input"):
        build_lexicon(names, names, force=True)
    assert (names.read_text(), (tmp_path / "mine.json").read_text()) == (NAMES, "edited")


def test_building_with_an_endpoint(names, tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("SYNGROUND_API_KEY", "ours")
    endpoint.statuses = {0: 429}
    *others, robot = build_lexicon(
        names, tmp_path / "out.json", llm="chat", endpoint=endpoint.url, languages=["it"]
    )
    assert robot.definition == "a round robot that cleans floors"
    assert robot.synonyms == ["robovac"]
    assert robot.descriptions == ["self-driving floor cleaner"]
    assert robot.translations == {"it": ["robot aspirapolvere"]}
    assert set(robot.rejected) == {"roomba", "vacuum cleaner", "couch", "blue sky thinking"}
    assert others[0].rejected["furniture"] == others[1].rejected["animal"] == "broader"
    assert {request[:2] for request in endpoint.requests} == {
        ("/v1/chat/completions", "Bearer ours")
    }


def test_a_failed_build_resumes(names, tmp_path, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for another service")
    settings = {"llm": "chat", "endpoint": endpoint.url}
    endpoint.statuses = {4: 500, 5: 500}
    with pytest.raises(synground.LexiconError, match="answered 500"):
        build_lexicon(names, tmp_path / "out.json", **settings)
    assert not (tmp_path / "out.json").exists()
    resumed = build_lexicon(names, tmp_path / "out.json", **settings)
    answered = [prompt for _, _, prompt, status in endpoint.requests if status == 200]
    assert len(answered) == len(set(answered)) > 4
    assert resumed == build_lexicon(names, tmp_path / "whole.json", **settings)
    assert {key for _, key, _, _ in endpoint.requests} == {None}
    assert not list(tmp_path.glob("*.answers"))


def test_building_with_a_small_local_model(tmp_path, monkeypatch):
    monkeypatch.setattr(language_models, "MAX_NEW_TOKENS", 24)
    (tmp_path / "names.txt").write_text("robot vacuum")
    llm = "HuggingFaceTB/SmolLM2-135M-Instruct"
    (robot,) = build_lexicon(tmp_path / "names.txt", tmp_path / "out.json", llm=llm)
    assert robot.definition
    assert robot.synonyms or robot.rejected
    assert read_concepts(tmp_path / "out.json") == [robot]
