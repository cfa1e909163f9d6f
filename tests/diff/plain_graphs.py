"""Graphs built without TensorFlow, and the command that reads them."""

import itertools
import json

from click.testing import CliRunner

from tfshape.cli.main import main
from tfshape.files.text import TextEncoder

FLOAT = 'attr { key: "%s" value { type: DT_FLOAT } }'


def shape(dims):
    return " ".join(f"dim {{ size: {-1 if size is None else size} }}" for size in dims)


def node(name, op, *inputs, attrs=FLOAT % "T"):
    wires = " ".join(f"input: {json.dumps(each)}" for each in inputs)
    return f'node {{ name: {json.dumps(name, ensure_ascii=False)} op: "{op}" {wires} {attrs} }}\n'.replace(
        "\\u001b", "\\033"
    )


def declared(name, op, dims):
    return node(name, op, attrs=FLOAT % "dtype" + f' attr {{ key: "shape" value {{ shape {{ {shape(dims)} }} }} }}')


def network(*widths, output="y", batch=None, activations=()):
    """The text of a GraphDef with a layer for each width after the first."""
    text, previous = declared("x", "Placeholder", [batch, widths[0]]), "x"
    for number, dims in enumerate(itertools.pairwise(widths)):
        scope = f"dense_{number}"
        text += declared(f"{scope}/kernel", "VariableV2", dims)
        text += node(f"{scope}/MatMul", "MatMul", previous, f"{scope}/kernel")
        previous = f"{scope}/activation"
        text += node(previous, dict(activations).get(number, "Relu"), f"{scope}/MatMul")
    return text + node(output, "Identity", previous)


def binary(text):
    return TextEncoder(text.encode()).encode("GraphDef")


def run(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
