"""Lookup tables, which carry the shapes of one key and one value as handle data, and vocabulary remapping."""

from __future__ import annotations

from tfshape.rules.components import MISMATCH, check_dtypes, contents, fit, new_resource
from tfshape.rules.op import Op, Output, Outputs
from tfshape.rules.operands import length, max_rank, optional_scalars, single
from tfshape.rules.registry import rule
from tfshape.types.compare import any_of, equal
from tfshape.types.handles import Contents
from tfshape.types.shapes import Shape, concat, element_count, same_shape, shape_text
from tfshape.types.tensor import Type

# How a table is exported: as its entries, or as all its buckets, flattened into two matrices.
_ENTRIES, _BUCKETS = "entries", "buckets"


@rule(
    "HashTable HashTableV2 AnonymousHashTable MutableHashTable MutableHashTableV2 AnonymousMutableHashTable",
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors",
    "MutableDenseHashTable MutableDenseHashTableV2 AnonymousMutableDenseHashTable",
)
def table(op: Op) -> Output:
    key = max_rank(op, "empty_key", 1) if op.inputs else ()
    if op.has_input("deleted_key"):
        key = op.merge(key, op.shape("deleted_key"), "the shapes of the empty and the deleted key")
    value = op.attrs.get("value_shape", ())
    if value is None or len(value) > 1 or (not value and "OfTensors" in op.name):
        op.fail(f"{op.name} cannot hold values of shape {shape_text(value)}", "invalid-attr")
    elements = Type(op.attrs["key_dtype"], key), Type(op.attrs["value_dtype"], value)
    return new_resource(op, Contents("table", elements, detail=_BUCKETS if op.inputs else _ENTRIES))


def _entry(op: Op, key_dtype: str | None, value_dtype: str | None) -> tuple[Shape, Shape]:
    """The shapes of a key and a value."""
    held = contents(op, 0, "table")
    if held is None:
        return None, None
    check_dtypes(op, held.elements, (key_dtype, value_dtype), "the table")
    return held.elements[0].shape, held.elements[1].shape


def _batch(op: Op, key: Shape) -> Shape:
    """The axes of `keys` that count keys."""
    keys = op.shape("keys")
    if key is None or keys is None:
        return None
    axes = max(len(keys) - len(key), 0)
    fit(op, key, keys[axes:], "a key of the table")
    return keys[:axes]


@rule("LookupTableFind LookupTableFindV2")
def find(op: Op) -> Output:
    key, value = _entry(op, op.attrs["Tin"], op.attrs["Tout"])
    shape, default = concat(_batch(op, key), value), op.shape("default_value")
    op.require(
        any_of(same_shape(default, value), same_shape(default, shape)),
        lambda: f"the table's values are {shape_text(value)}, but the default is {shape_text(default)}",
        MISMATCH,
    )
    return shape


@rule("LookupTableInsert LookupTableInsertV2 LookupTableImport LookupTableImportV2")
def insert(op: Op) -> Outputs:
    key, value = _entry(op, op.attrs["Tin"], op.attrs["Tout"])
    held = contents(op, 0, "table")
    if "Insert" in op.name or (held and held.detail == _ENTRIES):
        op.merge(concat(_batch(op, key), value), op.shape("values"), "the values needed and given", MISMATCH)
    return []


@rule("LookupTableRemoveV2")
def remove(op: Op) -> Outputs:
    _batch(op, _entry(op, op.attrs["Tin"], None)[0])
    return []


@rule("LookupTableExport LookupTableExportV2")
def export(op: Op) -> Outputs:
    held = contents(op, 0, "table")
    if held is None or held.detail is None:
        return [None, None]
    size, shapes = op.fresh(), [part.shape for part in held.elements]
    return [(size, element_count(shape)) if held.detail == _BUCKETS else concat([size], shape) for shape in shapes]


@rule("LookupTableSize LookupTableSizeV2")
def size(op: Op) -> Output:
    return ()


@rule("InitializeTable InitializeTableV2")
def initialize(op: Op) -> Outputs:
    _entry(op, op.attrs["Tkey"], op.attrs["Tval"])
    op.same(length(op, "keys"), length(op, "values"), "the numbers of keys and values")
    return []


@rule("InitializeTableFromTextFile InitializeTableFromTextFileV2 InitializeTableFromDataset")
def initialize_from(op: Op) -> Outputs:
    op.ranked(1, 0)
    return []


@rule("GenerateVocabRemapping")
def vocabulary_remapping(op: Op) -> Outputs:
    optional_scalars(op, "new_vocab_file old_vocab_file")
    return [(op.attrs["num_new_vocab"],), ()]


@rule("LoadAndRemapMatrix")
def load_and_remap(op: Op) -> Output:
    single(op, "ckpt_path")
    single(op, "old_tensor_name")
    rows, columns = op.attrs["num_rows"], op.attrs["num_cols"]
    op.same(length(op, "row_remapping"), rows, "the length of `row_remapping` and num_rows")
    given = element_count(op.shape("col_remapping"))
    message = f"`col_remapping` has {given} entries, but num_cols is {columns}"
    op.require(any_of(equal(given, 0), equal(given, columns)), message)
    return rows, columns
