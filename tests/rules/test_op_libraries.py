"""TensorFlow Text and Decision Forests. tests/op_libraries runs the real ones."""

import pytest

import tfshape
from tests.rules.table import check
from tfshape.model.opdefs import builtin_op, library_op
from tfshape.model.schema import full
from tfshape.rules.registry import builtin_rules, is_library_op

NO_SETS = "int32[0];int64[1];int64[1]"


def test_each_has_a_definition_and_is_no_op_of_tensorflow():
    for op in builtin_rules():
        assert is_library_op(op) == (library_op(op) is not None), op
        assert not (is_library_op(op) and builtin_op(op)), op


def test_tokenizers_keep_the_number_of_rows():
    check("RegexSplitWithOffsets", "[b];[];[] -> [t];[t];[t];[b+1]")
    check("FastWordpieceTokenizeWithOffsets", "[b];[m] -> [t];[t];[b+1];[t];[t]")
    check("WhitespaceTokenizeWithOffsets", "[n];[b+1] -> [c];[t+1];[t];[t];[b+1]")
    check("TFText>FastWordpieceDetokenize", "[n];[b+1];[m] -> [b]")
    inputs = "SentencepieceOp();[b];[];[];[];[];[]"
    check("SentencepieceTokenizeOp", f"{inputs} -> [t];[b+1]")
    check("SentencepieceTokenizeOp", f"{inputs} -> [t];[r+1]", return_nbest=True)


@pytest.mark.parametrize(("partition", "size"), [("row_lengths", "b"), ("row_splits", "b+1")])
def test_wordpiece_gives_either_partition(partition, size):
    attrs = {"suffix_indicator": "##", "max_bytes_per_word": 9, "use_unknown_token": True, "unknown_token": "?"}
    case = f"[b];HashTableV2(key_dtype=string;value_dtype=int64) -> [t];[{size}];[t];[t]"
    check("WordpieceTokenizeWithOffsets", case, output_row_partition_type=partition, **attrs)


def test_trimmers_keep_each_segment_s_rows():
    check("TFText>RoundRobinTrim", "[];{int32[m];int32[n]};{int64[b+1];int64[b+1]} -> [j];[k];[b+1];[b+1]")


def test_a_forest_takes_its_batch_from_the_kinds_of_features_that_it_uses():
    attrs = {"model_identifier": "m", "dense_output_dim": 3}
    check("SimpleMLInferenceOp", f"[b,4];[0,0];[0,0];{NO_SETS} -> [b,3];[3]", constraints="", **attrs)
    check("SimpleMLInferenceOp", "[0,0];[0,0];[0,0];[v];[s];[b+1] -> [b,3];[3]", **attrs)
    check("SimpleMLInferenceOp", f"[2,4];[0,0];[5,1];{NO_SETS} -> !shape-mismatch 2 against 5", **attrs)


def test_a_function_finds_outputs_by_name_without_the_file_s_definitions():
    string, int64 = 7, 9
    graph = full("GraphDef")()
    signature = {
        "name": "split",
        "input_arg": [{"name": name, "type": string} for name in ("text", "pattern")],
        "output_arg": [{"name": "splits", "type": int64}],
    }
    node = {"name": "regex", "op": "RegexSplitWithOffsets", "input": ["text", "pattern", "pattern"]}
    graph.library.function.add(signature=signature, node_def=[node], ret={"splits": "regex:row_splits:0"})
    for name, dims in (("x", [{"size": -1}]), ("p", [])):
        attrs = {"dtype": {"type": string}, "shape": {"shape": {"dim": dims}}}
        graph.node.add(name=name, op="Placeholder", attr=attrs)
    graph.node.add(name="y", op="split", input=["x", "p"])
    result = tfshape.infer(graph)
    assert (result["y"].dtype, result["y"].shape, list(result.findings)) == ("int64", ("x_0 + 1",), [])
