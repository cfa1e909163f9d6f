"""The commands, the API and `infer_op` give one answer."""

import pytest

import tfshape
from tests.cli.commands import LIST_FAULTS, TAGGER, document, make, placeholder, run, scratch  # noqa: F401
from tfshape.engine.analysis import analyse
from tfshape.files.reader import parse_model
from tfshape.query.interface import entries_of


def meta_graph(tag, *inputs):
    keys = "".join(f'inputs {{ key: "{name}" value {{ name: "{name}:0" }} }} ' for name in inputs)
    signature = f'signature_def {{ key: "run" value {{ {keys} outputs {{ key: "y" value {{ name: "x:0" }} }} }} }}'
    nodes = "".join(placeholder(name, -1, 3) for name in inputs)
    return f'meta_graphs {{ meta_info_def {{ tags: "{tag}" }} graph_def {{ {nodes} }} {signature} }}\n'


@pytest.mark.parametrize("model", [TAGGER, LIST_FAULTS])
def test_the_command_and_the_api_report_the_same(model):
    report, result = document("infer", model, status=int(model == LIST_FAULTS)), tfshape.infer(model)
    for key, signature in result.signatures.items():
        shapes = {name: tuple(tensor["shape"]) for name, tensor in report["signatures"][key]["outputs"].items()}
        assert shapes == {name: tensor.shape for name, tensor in signature.outputs.items()} != {}
        assert report["signatures"][key]["requires"] == list(signature.requires)
    messages = [finding["message"] for finding in report["findings"]]
    assert messages == [f.message for f in result.findings] == [f.message for f in tfshape.check(model).findings]


def test_infer_op_proves_what_check_does():
    (proved,) = tfshape.check(LIST_FAULTS, {"rows": [100, 16]}, signature="prefix_sums").findings
    (function,) = {
        n.function for n in tfshape.infer(LIST_FAULTS).nodes if "_inference_prefix_sums" in (n.function or "")
    }
    with pytest.raises(tfshape.ShapeError) as caught:
        tfshape.infer_op(function, [tfshape.Tensor("float32", [100, 16])], library=LIST_FAULTS)
    assert (caught.value.finding.code, caught.value.finding.message) == ("index-out-of-range", proved.message)


def test_every_entry_point_takes_an_input_of_another_meta_graph():
    make({"m/saved_model.pbtxt": meta_graph("serve", "x") + meta_graph("train", "x", "labels")})
    for command in ("infer m", "check m", "why m y", "annotate m -o copy", "diff m m"):
        run(*command.split(), "--input", "labels=2,3")
        run(*command.split(), "--input", "lables=2,3", status=2)
    assert tfshape.check("m", {"labels": [2, 3]}).ok
    assert tfshape.infer("m", {"labels": [2, 3], "x": [5, 3]})["x"].shape == (5, 3)


def test_the_policies_for_a_graph_without_signatures():
    name = 'node { name: "file" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }'
    restore = 'node { name: "load" op: "Restore" input: ["file", "file"] attr { key: "dt" value { type: DT_FLOAT } } }'
    analysis = analyse(parse_model((placeholder("x", 3) + name + restore).encode(), "g").select())
    inputs = {policy: list(entries_of(analysis, policy)[0].inputs) for policy in ("loose_ends", "served", "traced")}
    assert inputs == {"loose_ends": ["x", "file"], "served": ["x"], "traced": ["file", "x"]}
