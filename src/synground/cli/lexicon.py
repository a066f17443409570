"""`synground lexicon build`, `show` and `check`."""

from pathlib import Path
from typing import Annotated

import typer

import synground
from synground.cli import options
from synground.cli.output import EXIT_SKIPPED, printable, report, table
from synground.lexicon.conflicts import find_conflicts
from synground.lexicon.file import BUILT_IN_FILE, Concept, read_concepts
from synground.lexicon.index import Lexicon, term_key

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Make, inspect and check lexicons."
)


@app.command()
def build(
    names: Annotated[
        Path, typer.Argument(help="A name on each line, optionally with ': definition'.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: NAMES-lexicon.json here.")
    ] = None,
    llm: Annotated[
        str | None,
        typer.Option(help="A chat model that proposes terms: folder, hub id or endpoint's model."),
    ] = None,
    judge: Annotated[
        str | None, typer.Option(help="A chat model that validates them. Default: --llm.")
    ] = None,
    endpoint: Annotated[
        str | None,
        typer.Option(help="Base URL of an OpenAI-compatible API. Its key: SYNGROUND_API_KEY."),
    ] = None,
    language: Annotated[
        list[str] | None, typer.Option(help="Ask --llm for this language too. Repeatable.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing --out.")] = False,
) -> None:
    """Make a lexicon for your names. A stopped run resumes when it is repeated.

    \b
    Examples:
      synground lexicon build names.txt
      synground lexicon build names.txt --llm Qwen/Qwen2.5-7B-Instruct --language it
      synground lexicon build names.txt --llm llama3 --endpoint http://localhost:11434/v1
    """
    from synground.lexicon.building import build_lexicon

    out = out or Path(f"{names.stem}-lexicon.json")
    concepts = build_lexicon(
        names, out, llm=llm, judge=judge, endpoint=endpoint, languages=language or (), force=force
    )
    rows = [
        [c.name, c.id or "(new)", _clip(c.definition), str(len(c.synonyms)), str(len(c.rejected))]
        for c in concepts
    ]
    print(table(["name", "sense", "definition", "synonyms", "rejected"], rows, text_columns=3))
    report(f"Lexicon: {out}. Use it with --lexicon {out}")


@app.command()
def show(
    word: Annotated[str, typer.Argument(help="A word or phrase.")],
    lexicon: options.LexiconOption = None,
) -> None:
    """Say how a word is understood, with its concepts' terms.

    \b
    Examples:
      synground lexicon show sofa
      synground lexicon show "striped horse"
    """
    model = synground.load(device="cpu", lexicon=lexicon)
    terms, key = model.lexicon, term_key(word)
    lines = [f"{word}: {model.understand(word)}"]
    own = [match.concept for index in terms.own for match in index.matches(key)]
    shared = [match.concept for match in terms.lookup(word) if match.concept not in own]
    for concept in (*own, *shared):
        lines += ["", *_describe(concept, terms)]
    for index in (*terms.own, terms.built_in):
        for concept_key, reason in index.rejections(key):
            if rejecting := index.concept(concept_key):
                lines.append(f"Rejected as a synonym of {rejecting.name} ({reason})")
    print("\n".join(map(printable, lines)))


@app.command()
def check(
    file: Annotated[
        Path | None, typer.Argument(help="A lexicon. Default: the built-in one.")
    ] = None,
) -> None:
    """List a lexicon's conflicts. The exit code is 1 if any is a fault.

    \b
    Examples:
      synground lexicon check names-lexicon.json
    """
    concepts = read_concepts(file or BUILT_IN_FILE)
    conflicts = [c for c in find_conflicts(concepts, Lexicon()) if file or c.is_fault]
    for term, problem, is_fault in conflicts:
        print(printable(f"{'fault' if is_fault else 'note'}: {term!r} {problem}"))
    faults = sum(conflict.is_fault for conflict in conflicts)
    print(f"{len(concepts)} concepts, {faults} faults, {len(conflicts) - faults} notes")
    if faults:
        raise typer.Exit(EXIT_SKIPPED)


def _describe(concept: Concept, lexicon: Lexicon) -> list[str]:
    parents = filter(None, map(lexicon.concept, concept.parents))
    fields = {
        "synonyms": concept.synonyms,
        "plurals": concept.plurals,
        "also meant by": concept.homonyms,
        **concept.translations,
        "a kind of": [parent.name for parent in parents],
        "includes": [narrower.name for narrower in lexicon.included([concept])],
        "not": concept.opposites,
        "rejected": [f"{term} ({reason})" for term, reason in concept.rejected.items()],
    }
    title = f"{concept.name} [{concept.key}]: {concept.definition}".rstrip(": ")
    return [title, *(f"  {name}: {', '.join(items)}" for name, items in fields.items() if items)]


def _clip(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
