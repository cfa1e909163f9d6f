"""Seeded fuzzing of the readers, with protobuf's own parsers as the reference."""

import gzip
import io
import random
from contextlib import suppress

import pytest
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from tests.files.samples import TEXT, saved_model, tarred, tarred_gz, zipped
from tfshape.files import content, skim
from tfshape.files.reader import parse_model
from tfshape.files.text import TextEncoder
from tfshape.model.limits import Damaged
from tfshape.model.schema import full
from tfshape.types.findings import TfshapeError

ROUNDS = pytest.mark.parametrize("rounds", [300, pytest.param(5000, marks=pytest.mark.slow)])
SPLINTERS = [*(bytes([c]) for c in b"{}<>[]:;,#\"'\\\n -.0179xfe"), b"\\x", b"\\u00e9", b'""', b"inf", b"true"]


def random_value(field, rng):
    if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
        text = "".join(rng.choices("ab\\\"'#}\n\0é7😀", k=rng.randrange(6)))
        return text if field.type == field.TYPE_STRING else rng.choice([text.encode(), rng.randbytes(4)])
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return rng.choice([0.0, -1.5, 1e-40, 3e38, float("inf"), float("-inf"), rng.random()])
    if field.enum_type:
        return rng.choice(field.enum_type.values).number
    if field.type == field.TYPE_BOOL:
        return rng.random() < 0.5
    signed = field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_INT64)
    bits = 31 if field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_UINT32) else 63
    return rng.choice([0, 1, 200, 2**bits - 1, *([-1, -(2**bits)] if signed else [])])


def fill(message, rng, depth):
    fields = [f for f in message.DESCRIPTOR.fields if not (f.message_type and f.message_type.name == "Any")]
    for field in rng.sample(fields, min(len(fields), 3 if depth else 0)):
        slot = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key_field, value_field = field.message_type.fields
            key = random_value(key_field, rng)
            if value_field.message_type:
                fill(slot[key], rng, depth - 1)
            else:
                slot[key] = random_value(value_field, rng)
        elif field.message_type:
            for inner in [slot.add(), slot.add()] if hasattr(slot, "add") else [slot]:
                fill(inner, rng, depth - 1)
        elif hasattr(slot, "extend"):
            slot.extend(random_value(field, rng) for _ in range(rng.randrange(3)))
        else:
            setattr(message, field.name, random_value(field, rng))
    return message


def mutated(data, rng, pieces=()):
    data = bytearray(data)
    for _ in range(rng.randint(1, 2)):
        start = rng.randrange(len(data))
        piece = rng.choice(pieces) if pieces else rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
        data[start : start + rng.choice([0, 1, len(piece)])] = piece
    return bytes(data)


def from_text(text, kind):
    return full(kind).FromString(TextEncoder(text, keep_weights=True).encode(kind))


@ROUNDS
def test_text_reads_back_whatever_protobuf_prints(rounds):
    rng = random.Random(1)
    options = ("as_utf8", "as_one_line", "pointy_brackets", "use_short_repeated_primitives", "force_colon")
    for _ in range(rounds):
        kind = rng.choice(["MetaGraphDef", "GraphDef", "NodeDef", "TensorProto", "SavedObjectGraph"])
        message = fill(full(kind)(), rng, 4)
        text = text_format.MessageToString(message, **{option: rng.random() < 0.3 for option in options})
        assert from_text(text.encode(), kind) == message, text


@ROUNDS
@pytest.mark.filterwarnings("ignore:invalid .*escape")
def test_edited_text_means_what_it_means_to_protobuf(rounds):
    rng, compared = random.Random(2), 0
    tail = 'node { input: ["a", \'b\' "c\\101"] attr { key: "v" value { list { i: [0x1f, -017] f: 1e3f b: t } } } }'
    for _ in range(rounds):
        text = mutated((TEXT * 2 + tail if rng.random() < 0.5 else tail).encode(), rng, SPLINTERS)
        try:
            ours = from_text(text, "GraphDef")
        except (Damaged, DecodeError):
            ours = None
        try:
            theirs = text_format.Parse(text.decode(), full("GraphDef")())
        except (text_format.ParseError, ValueError):
            continue
        compared += 1
        assert ours == theirs, text
    assert compared > rounds / 30


@ROUNDS
def test_skimming_agrees_with_protobuf_on_damaged_bytes(rounds, monkeypatch):
    monkeypatch.setattr(skim, "SMALL", 8)
    monkeypatch.setattr(skim, "is_large", lambda shape: False)
    rng, compared = random.Random(3), 0
    for _ in range(rounds):
        model = saved_model()
        fill(model.meta_graphs[0].graph_def.node[0].attr["value"].tensor, rng, 3)
        data = mutated(model.SerializeToString(deterministic=True), rng)
        theirs = ours = None
        with suppress(DecodeError):
            theirs = full("SavedModel").FromString(data)
        with suppress(Damaged, DecodeError):
            ours = full("SavedModel").FromString(skim.without_weights(io.BytesIO(data), "SavedModel"))
        compared += theirs is not None
        assert (ours is None) == (theirs is None), data
        assert ours is None or str(ours) == str(theirs), data
    assert compared > rounds / 30


@ROUNDS
@pytest.mark.parametrize("skim_above", [60, content.SKIM_ABOVE])
def test_any_damage_gives_a_model_or_one_line(rounds, skim_above, monkeypatch):
    monkeypatch.setattr(content, "SKIM_ABOVE", skim_above)
    rng, data = random.Random(4), saved_model().SerializeToString(deterministic=True)
    files = {"m/saved_model.pb": data}
    samples = [data, TEXT.encode(), TEXT.encode("utf-16"), gzip.compress(data, mtime=0), zipped(files)]
    samples += [tarred(files)[:1536], tarred_gz(files)]
    for sample in samples * (rounds // 3):
        try:
            assert parse_model(mutated(sample, rng), "m").meta_graphs
        except TfshapeError as error:
            assert str(error).startswith("m: ") and "\n" not in str(error)
