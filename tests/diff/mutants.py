"""Seeded versions of the random programs that differ in one place. No mutation can keep a loop from ending."""

import random
from unittest import mock

import tensorflow as tf

from tests.engine import programs
from tests.engine.programs import Writer, random_program

MAX_NODES = 150  # deeper and longer programs cost seconds each
OTHER_OP = {
    **{"Less": "LessEqual", "LessEqual": "Less", "Greater": "GreaterEqual", "GreaterEqual": "Greater"},
    **{"Minimum": "Maximum", "Equal": "NotEqual", "NotEqual": "Equal", "FloorDiv": "FloorMod"},
    **{"Tanh": "Relu", "Sin": "Cos", "Sum": "Max", "Mul": "AddV2"},
}


def written(seed, altered=None):
    """The program and the draws behind its choices. At the draw `altered`, the writer takes the next option."""
    draws = []

    def pick(writer, options):
        draws.append(draw := writer.random.random())
        return options[(int(draw * len(options)) + (draw == altered)) % len(options)]

    with mock.patch.object(Writer, "pick", pick), mock.patch.object(programs, "MAX_DEPTH", 2):
        return random_program(seed), draws


def versions(seed, count):
    """A program, then up to `count` mutants: one that is written otherwise, and others with one node edited."""
    original, draws = written(seed)
    if original is None or len(original.node) + sum(len(f.node_def) for f in original.library.function) > MAX_NODES:
        return
    chance = random.Random(seed)
    yield original
    if rewritten := written(seed, chance.choice(draws))[0]:
        yield rewritten
    for _ in range(count - 1):
        mutant = tf.compat.v1.GraphDef.FromString(original.SerializeToString())
        # The library's own order varies with the counters in the functions' names.
        functions = sorted(mutant.library.function, key=lambda each: int(each.signature.name.rpartition("_")[2]))
        graphs = [mutant.node, *(function.node_def for function in functions)]
        places = [(node, nodes) for nodes in graphs for node in nodes]
        chance.shuffle(places)
        edits = chance.sample([integer, integer, scale, operator, operand, control], 6)
        if any(edit(node, nodes, chance) for edit in edits for node, nodes in places):
            yield mutant


def constant(node, dtype):
    is_one = node.op == "Const" and node.attr["dtype"].type == dtype.as_datatype_enum
    return tf.make_ndarray(node.attr["value"].tensor) if is_one else None


def integer(node, nodes, chance):
    value = constant(node, tf.int32)
    if value is None or not value.size:
        return False
    is_step = any(n.op in ("AddV2", "Sub") and node.name in [i.split(":")[0] for i in n.input] for n in nodes)
    value.flat[chance.randrange(value.size)] += 1 if is_step else chance.choice([1, -1])
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    return True


def scale(node, nodes, chance):
    value = constant(node, tf.float32)
    if value is None or value.ndim:
        return False
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(float(value) + chance.choice([0.5, -1.0])))
    return True


def operator(node, nodes, chance):
    if node.op not in OTHER_OP:
        return False
    node.op = OTHER_OP[node.op]
    return True


def operand(node, nodes, chance):
    if node.op not in ("AddV2", "ConcatV2", "MatMul") or node.attr["T"].type != tf.float32.as_datatype_enum:
        return False
    first, second = node.input[:2]
    node.input[:2] = chance.choice([(second, first), (first, first), (second, second)])
    return first != second


def control(node, nodes, chance):
    """An assertion that nothing waits for any more."""
    waited = [name for name in node.input if name.startswith("^") and "assert" in name.lower()]
    if node.op != "Identity" or not waited:
        return False
    node.input.remove(waited[0])
    return True
