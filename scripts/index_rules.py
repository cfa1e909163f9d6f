"""Rewrites the index that says which module holds each op's rule. Run it after adding or moving a rule."""

import os

from tfshape.rules.registry import INDEX_FILE, builtin_rules


def index_text() -> str:
    rules = sorted(builtin_rules().items())
    return "".join(f"{op}\t{function.__module__.removeprefix('tfshape.rules.')}\n" for op, function in rules)


if __name__ == "__main__":
    text, draft = index_text(), f"{INDEX_FILE}.{os.getpid()}"
    with open(draft, "w", encoding="utf-8", newline="\n") as file:
        file.write(text)
    os.replace(draft, INDEX_FILE)
