from tests.rules.table import check, fn, run

PAIR = {"output_types": "float32 int64"}
ROWS = "TensorSliceDataset([n,c];int64[n])"
NUMBERS = "RangeDataset(=0;=n;=1;output_types=[int64])"


def described(op, inputs, **attrs):
    handle = run(op, inputs, **attrs)[0].handle
    return f"{handle.length} of {list(handle.elements)}"


def iterating(kind, dataset):
    return f"it = {kind} | MakeIterator({dataset};it) | it"


ANONYMOUS = "AnonymousIteratorV3(output_types=[float32,int64])"


def test_slices_and_batches_are_known_in_symbols():
    assert described("TensorSliceDataset", "[n,c];int64[n]") == "n of [float32[c], int64[]]"
    assert described("BatchDatasetV2", f"{ROWS};=4;=True", **PAIR) == "n//4 of [float32[4, c], int64[4]]"
    assert described("BatchDatasetV2", f"{ROWS};=4;=False", **PAIR) == "(n + 3)//4 of [float32[?, c], int64[?]]"


def test_slices_must_be_equally_many():
    check("TensorSliceDataset", "[n,c];[n+1] -> !component-mismatch")


def test_the_components_of_a_batch_share_its_size():
    batches = f"BatchDataset({ROWS};=4;output_types=[float32,int64])"
    check("IteratorGetNext", f"{iterating(ANONYMOUS, batches)} -> [b,c];[b]")


def test_an_iterator_that_outlives_the_run_forgets_its_input_sizes():
    shared = 'IteratorV2(output_types=[float32,int64];shared_name="it";container="")'
    features, _ = run("IteratorGetNext", iterating(shared, ROWS))
    assert [symbol.kind for symbol in features.shape[0].symbols] == ["data"]


def test_a_fetch_must_fit_the_dataset():
    started = iterating(ANONYMOUS, "TensorSliceDataset([n,3];int64[n])")
    check("IteratorGetNext", f"{started} -> !component-mismatch [3]", output_shapes=["[4]", "[]"])
    check("MakeIterator", f"{NUMBERS};{ANONYMOUS} -> !component-mismatch 1 components")


def test_a_fault_in_a_mapped_function_is_found():
    add = fn("x:float32; y:float32", "AddV2(x;y)")
    check("MapDataset", "TensorSliceDataset([n,3]);[4] -> !broadcast-mismatch", f=add, output_types="float32")


def test_a_size_of_one_element_is_not_claimed_of_all():
    unique = fn("x:float32; i:int64", "Unique(x); x")
    assert described("MapDataset", ROWS, f=unique, output_types="float32 float32") == "? of [float32[?], float32[c]]"


def test_an_optional_may_be_empty():
    assert described("IteratorGetNextAsOptional", iterating(ANONYMOUS, ROWS)) == "? of [float32[c], int64[]]"
