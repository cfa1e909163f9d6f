from tests.cli.commands import HAZARDOUS, TF1_LOOP, document, make, node, placeholder, refusal, run, scratch  # noqa: F401
from tfshape.checks.catalogue import codes


def test_rule_lists_every_code():
    shown = run("rule").stdout
    assert all(f"\n  {name} " in shown for name in codes())
    rules = document("rule")["rules"]
    assert [rule["code"] for rule in rules] == list(codes())
    assert [rule["code"] for rule in rules if not rule["default"]] == ["empty-input"]


def test_rule_explains_one_code():
    shown = run("rule", "write-dropped").stdout
    assert shown.startswith("warning[write-dropped]: a write's result is dropped")
    assert "\n        rows.write(0, x)\n" in shown and "array = array.write(...)" in shown


def test_rule_takes_a_glob_and_corrects_a_typo():
    assert [rule["code"] for rule in document("rule", "array-*")["rules"]] == ["array-rewritten", "array-reread"]
    assert refusal("rule", "list-emtpy") == "there is no code list-emtpy; did you mean list-empty?"


def test_ops_of_tensorflow():
    report = document("ops")
    covered = {op["op"]: op["covered"] for op in report["ops"]}
    assert 1100 <= report["covered"] == sum(covered.values()) < report["total"] == len(covered)
    assert covered["MatMul"] and covered["While"] and "NoOp" not in covered and "_Arg" not in covered
    assert f"Rules cover {report['covered']:,} of the {report['total']:,} public ops" in run("ops").stdout
    assert "\n MatMul " in run("ops", "--all").stdout


def test_tensorflow_stands_in_for_a_missing_rule():
    make({"g.pbtxt": placeholder("x", 3) + node("y", "RiscAbs", "x")})
    assert document("ops", "g.pbtxt")["covered"] == 1
    assert document("ops", "g.pbtxt", "--tensorflow")["ops"][1]["family"] == "TensorFlow"
    assert document("infer", "g.pbtxt", "--tensorflow")["ends"]["outputs"]["y"]["shape"] == [3]
    run("check", "g.pbtxt", "--strict", "--tensorflow")


def test_ops_of_a_model():
    make({"g.pbtxt": HAZARDOUS})
    assert run("ops", "g.pbtxt").stdout.splitlines() == [
        " Op           Nodes  Rule",
        " MyOp             1  none",
        " Placeholder      1  sources",
        "",
        "No rule: MyOp",
        "Rules cover 1 of the 2 ops in g.pbtxt.",
    ]
    assert {"op": "Merge", "covered": True, "family": "control flow", "nodes": 3} in document("ops", TF1_LOOP)["ops"]
    assert "concern a model" in refusal("ops", "--tags", "serve")
