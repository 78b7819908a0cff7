"""The command line's reference, from its parser."""

import argparse

from ebm_notes.cli import build_parser
from tools.site.markdown import escape

COMMON = ("seed", "device", "json", "debug")


def parsers() -> dict[str, argparse.ArgumentParser]:
    "Each command's parser. argparse has no public way to list them, or their options."
    actions = build_parser()._actions
    return next(a.choices for a in actions if isinstance(a, argparse._SubParsersAction))


def _spelling(action: argparse.Action) -> str:
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    if not action.option_strings:
        return f"`{value}`"
    suffix = "" if action.nargs == 0 else f" {value}"
    return ", ".join(f"`{flag}{suffix}`" for flag in action.option_strings)


def _options(actions: list[argparse.Action]) -> str:
    items = [f"{_spelling(action)}\n:   {escape(action.help or '')}" for action in actions]
    return "\n\n".join(["::: {.options}", *items, ":::"])


def _for_text(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    "The options that say how to read a text file, which are a group of their own."
    return [action for group in parser._action_groups[2:] for action in group._group_actions]


def text_options() -> str:
    "The options that every command which reads rows takes."
    return _options(_for_text(parsers()["fit"]))


def entry(name: str) -> str:
    "The heading, usage and options of the command `name`, its own before the common ones."
    parser = parsers()[name]
    for_text = _for_text(parser)
    actions = [a for a in parser._actions if a.dest != "help" and a not in for_text]
    actions.sort(key=lambda action: (not action.required, action.dest in COMMON))
    needed = [_spelling(action).split("`")[1] for action in actions if action.required]
    more = "It also takes the options for [reading a text file](#reading-a-text-file)."
    return "\n\n".join(
        [
            f"## `{name}` {{#{name} .api}}",
            f"```{{.default .signature}}\n{' '.join([parser.prog, *needed])} [options]\n```",
            escape(parser.description or ""),
            _options(actions),
            more if for_text else "",
        ]
    )


def index() -> str:
    "Each command, with what it does."
    lines = [
        f"| [`{name}`](commands.qmd#{name}) | {escape(parser.description or '').rstrip('.')} |"
        for name, parser in parsers().items()
    ]
    return "\n".join(["| `ebm-notes` | What it does |", "|:--|:--|", *lines])
