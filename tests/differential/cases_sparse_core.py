"""These ops have up to fifteen inputs and as many attrs, so the cases are made from the OpDefs' names."""

from tests.differential.harness import case, fn
from tfshape.model.opdefs import builtin_op
from tfshape.rules.registry import builtin_rules

TPU = {"kernel": "only a TPU runs it"}
TABLES = "embedding_table tables accumulator momentum momenta velocity linear embedding_table_accumulator"
SHAPES = dict.fromkeys(TABLES.split(), "[v,c]") | {
    "activation_gradients": "[b,c]",
    "gradient": "[n,c]",
    "preserved_vectors": "[b,2,c]",
    "preserved_valencies": "[b]",
    "weights": "[2]",
    "preserved_weights": "[2]",
    "preserved_received_unique_vectors": "[n,c]",
    "offsets": "[]",
    "program_key": "[3]",
}
SCALARS = ("rate", "beta", "epsilon", "strength", "num_", "hyperparameters")
VALUES = {"int": 2, "float": 0.5, "bool": False, "string": "sum", "list(int)": [2], "func": fn("x:float32", "x")}


def generic(op):
    definition = builtin_op(op)
    counts = {arg.number_attr for arg in definition.inputs}
    attrs = {a.name: VALUES[a.kind] for a in definition.attrs if a.default is None and a.kind in VALUES}
    inputs = [
        SHAPES.get(arg.name, "[]" if any(word in arg.name for word in SCALARS) else "[n]") for arg in definition.inputs
    ]
    waive = TPU | (
        {"rank": "its outputs are padded for the hardware"} if op == "SortListOfSparseCoreCooTensors" else {}
    )
    case(op, ";".join(inputs), waive=waive, **{name: value for name, value in attrs.items() if name not in counts})


WRITTEN_OUT = ("XlaSparseActivationsUnstack", "XlaSparseGradientsStack", "ConvertToCooTensor")
for name, function in builtin_rules().items():
    if function.__module__.endswith(".sparse_core") and name not in WRITTEN_OUT:
        generic(name)
generic("StoreMinibatchStatisticsInFdo")

TWO_TABLES = {"num_tables": 2, "interleaved": False, "dtype": "float32", "waive": TPU}
case("XlaSparseActivationsUnstack", "[12,8]", sample_counts=[4, 8], features=[8, 3], **TWO_TABLES)
case(
    "XlaSparseGradientsStack", "[a,8];[b,3]", **TWO_TABLES | {"waive": TPU | {"behind": "it overlooks unknown widths"}}
)
case("ConvertToCooTensor", "[n,2];[n];[n]", sample_count=4, combiner="sum", waive=TPU)
