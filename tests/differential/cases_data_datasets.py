from tests.differential.cases_data_text import DEFAULTS, DENSE, EXAMPLE
from tests.differential.harness import case, each, fn

NO_KERNEL = {"kernel": "TensorFlow no longer has one"}
SERVICE = {"kernel": "it reaches a data service"}
PAIR = {"output_types": "float32 int64"}
INTEGERS, FLOATS, TEXT = ({"output_types": dtype} for dtype in ("int64", "float32", "string"))
ROWS = "TensorSliceDataset([n,c];int64[n];output_shapes=[[?],[]])"  # n elements of ([c], [])
NUMBERS = "RangeDataset(=0;=n;=1;output_types=[int64];output_shapes=[[]])"
COUNT_UP = 'fn("i:int64","Range(int64=0;i;int64=1)")'
GROWING = f"MapDataset({NUMBERS};f={COUNT_UP};output_shapes=[[?]])"  # [], [0], [0, 1], ...
ROW = "x:float32; i:int64"


def both(names):
    return " ".join(f"{name}Dataset Experimental{name}Dataset" for name in names.split())


case("TensorDataset TensorSliceDataset", "[n,c];int64[n]")
case("SparseTensorSliceDataset", "[k,2]~[[i,0] for i in range(k)];[k];=[k+a,b+1]")
case("ListDataset WindowOp", "[a,b];int64[];[a,c];int64[]", **PAIR)
case("RangeDataset", "=a;=b;=2", "=n;=-1;=-1", **INTEGERS)
FILE = 'WriteFile(="f";="1,2\\n3,4\\n") | =["f"]'
case("TextLineDataset TFRecordDataset", f'{FILE};="";=64')
case("TFRecordDatasetV2", f'{FILE};="";=64;[0]')
case("FixedLengthRecordDataset", f"{FILE};=0;=4;=0;=64")
case("FixedLengthRecordDatasetV2", f'{FILE};=0;=4;=0;=64;=""')
case(both("MatchingFiles"), FILE)
COLUMNS = f'{FILE};="";=64;=False;=",";=True;="";[0];[1];int64[1]'
case(both("CSV"), COLUMNS, **PAIR)
case("CSVDatasetV2", f"{COLUMNS};[0]", **PAIR)
case(both("Random"), "=1;=2", output_shapes=["[]"], **INTEGERS)
case("RandomDatasetV2", "=1;=2;DummySeedGenerator()", output_shapes=["[]"], **INTEGERS)
case(both("Sql"), '="sqlite";="db";="select 1"', output_shapes=["[]"], **INTEGERS)
case(both("LMDB"), "[1]", waive=NO_KERNEL, **TEXT)
SNAPSHOT = {"kernel": "it needs a snapshot on disk, or waits for one"}
case("SnapshotChunkDataset ListSnapshotChunksDataset", "[]", waive=SNAPSHOT, **TEXT)
case("SnapshotDatasetReader", "[];[]", version=2, waive=SNAPSHOT, **TEXT)
case("SnapshotNestedDatasetReader", NUMBERS, output_types="variant", output_shapes=["[]"], waive=SNAPSHOT)
case("DatasetFromGraph", "[]", waive={"kernel": "it runs whatever graph it is given"})
case("DataServiceDataset", "[];[];[];[];[];[];DummyIterationCounter()", waive=SERVICE, **TEXT)
JOB = "[];[];[];[];[];[];[];[];DummyIterationCounter()"
case("DataServiceDatasetV2", JOB, waive=SERVICE, **TEXT)
UNCOMPRESS = fn("x:variant", "UncompressElement(x;output_types=[string])")
case("DataServiceDatasetV3 DataServiceDatasetV4", JOB, uncompress=True, uncompress_fn=UNCOMPRESS, waive=SERVICE, **TEXT)
case("RegisterDataset RegisterDatasetV2", f"{NUMBERS};[];[]", external_state_policy=0, waive=SERVICE)
case("DistributedSave", f"{NUMBERS};[];[]", waive=SERVICE)

case("AnonymousMemoryCache DummyMemoryCache DummySeedGenerator DummyIterationCounter")
BROKEN = {"kernel": "it fails on every input"}
case("AnonymousRandomSeedGenerator", "=1;=2", waive=BROKEN)
case("AnonymousSeedGenerator", "=1;=2;=True")
case("DeleteMemoryCache", "h = AnonymousMemoryCache() | h;h:1", waive=BROKEN)
case("DeleteRandomSeedGenerator DeleteSeedGenerator", "h = AnonymousSeedGenerator(=1;=2;=True) | h;h:1", waive=BROKEN)
case("ThreadPoolHandle ExperimentalThreadPoolHandle", num_threads=1, display_name="pool")
case("CompressElement", "[a,b];int64[]")
case("UncompressElement", "CompressElement([a,b];int64[])", output_shapes=["[a,?]", "[]"], **PAIR)

case(f"ModelDataset FinalizeDataset {both('NonSerializable IgnoreErrors')}", ROWS, **PAIR)
case("OptionsDataset", ROWS, serialized_options="", **PAIR)
case(f"PrefetchDataset {both('MaxIntraOpParallelism PrivateThreadPool Sleep')}", f"{ROWS};=1", **PAIR)
case(f"OptimizeDataset AssertPrevDataset {both('AssertNext')}", f"{ROWS};[0]", **PAIR)
case("OptimizeDatasetV2", f"{ROWS};[0];[0];[0]", **PAIR)
case(both("BytesProducedStats LatencyStats"), f"{ROWS};[]", **PAIR)
case(both("SetStatsAggregator"), f"{ROWS};StatsAggregatorHandle();[];[]", **PAIR)
case(both("ThreadPool"), f'{ROWS};ThreadPoolHandle(num_threads=1;display_name="pool")', **PAIR)
case("ShuffleDataset", f"{ROWS};=3;=1;=2", **PAIR)
case("ShuffleDatasetV2", f"{ROWS};=3;AnonymousSeedGenerator(=1;=2;=True)", **PAIR)
case("ShuffleDatasetV3", f"{ROWS};=3;=1;=2;DummySeedGenerator()", **PAIR)
case("GlobalShuffleDataset", f"{ROWS};=1;=2;DummySeedGenerator()", **PAIR)
case("ShuffleAndRepeatDataset", f"{ROWS};=3;=1;=2;=2", **PAIR)
case("ShuffleAndRepeatDatasetV2", f"{ROWS};=3;=1;=2;=2;DummySeedGenerator()", **PAIR)
case("SamplingDataset", f"{ROWS};=0.5;=1;=2", **PAIR)
case(both("Unique"), NUMBERS)
case("AssertCardinalityDataset", f"{ROWS};=n", **PAIR)
case("WrapDatasetVariant", ROWS, waive={"kernel": "what it gives cannot be iterated"})
case("UnwrapDatasetVariant", f"WrapDatasetVariant({ROWS})")
case("CacheDataset", f'{ROWS};=""', f'{ROWS};="cache"', **PAIR)
case("CacheDatasetV2", f'{ROWS};="";DummyMemoryCache()', **PAIR)
case(both("AutoShard"), f"{NUMBERS};=2;=0")
case("RewriteDataset", f'{NUMBERS};="noop_elimination"')
case("SnapshotDataset", f'{NUMBERS};="snapshot"', mode="passthrough")
case("TakeDataset SkipDataset RepeatDataset", f"{ROWS};=k", f"{ROWS};=-1", **PAIR)
case("ShardDataset", f"{ROWS};=k+1;=1", **PAIR)
case("ZipDataset", f"{ROWS};{GROWING}", output_types="float32 int64 int64")
case("ConcatenateDataset", f"{ROWS};TensorDataset([d];int64[];output_shapes=[[?],[]])", **PAIR)
case(
    both("DirectedInterleave"), f"RangeDataset(=0;=2;=1;output_types=[int64];output_shapes=[[]]);{ROWS};{ROWS}", **PAIR
)
case("WeightedFlatMapDataset", f"{{{ROWS};{ROWS}}};{{=0.5;=0.5}}", **PAIR)
case(both("ChooseFastest"), f"{ROWS};{ROWS}", num_experiments=1, **PAIR)
case("FilterByLastComponentDataset", "TensorSliceDataset([n,c];bool[n])", waive=NO_KERNEL, **FLOATS)

case("BatchDataset", f"{ROWS};=k", **PAIR)
case("BatchDatasetV2", f"{ROWS};=k;=False", f"{ROWS};=k;=True", **PAIR)
case("ParallelBatchDataset", f"{ROWS};=k;=1;=False", **PAIR)
case("PaddedBatchDataset", f"{GROWING};=k;{{=[-1]}};{{int64[]}}", f"{GROWING};=k;{{=[n]}};{{int64[]}}")
case("PaddedBatchDatasetV2", f"{ROWS};=k;{{=[c+1];[0]=0}};{{[];int64[]}};=True")
case(both("SlidingWindow"), f"{ROWS};=k;=1;=1", **PAIR)
case("SlidingWindowDataset", f"{ROWS};=k;=1;=2", drop_remainder=False, **PAIR)
FLATTEN = 'fn("w:variant","BatchDataset(w;=9;output_types=[int64])")'
case(
    "WindowDataset",
    f"{NUMBERS};=k;=1;=2;=True",
    f"{NUMBERS};=k;=2;=1;=False",
    output_types="variant",
    then=f"FlatMapDataset(out;f={FLATTEN};output_types=[int64])",
)
BATCHES = f"BatchDataset({ROWS};=k;output_types=[float32,int64];output_shapes=[[?,?],[?]])"
case(both("Unbatch"), BATCHES, GROWING, f"BatchDatasetV2({NUMBERS};=k;=True;output_shapes=[[?]])")
case(both("Rebatch"), f"{BATCHES};=2")
case("RebatchDatasetV2", f"{BATCHES};=[1,2];=False")
case(both("DenseToSparseBatch"), f"{GROWING};=k;=[-1]", output_types="variant")
case(
    f"{both('ParseExample')} ParseExampleDatasetV2",
    f"TensorDataset([n]~{EXAMPLE});=1;{DEFAULTS}",
    sparse_keys=["s"],
    dense_keys=["d", "v"],
    output_types="int64 variant int64",
    **DENSE,
)

DOUBLE = fn(f"{ROW}; y:float32", "Pack(x;y); i")
LAZY = {"invalid": "a fault in the function shows only when an element is fetched"}
case("MapDataset", f"{ROWS};[c]", f=DOUBLE, waive=LAZY, **PAIR)
case("ExperimentalMapDataset", f"{ROWS};[c]", f=DOUBLE, waive=NO_KERNEL, **PAIR)
case("ParallelMapDataset ParallelMapDatasetV2", f"{ROWS};[c];=1", f=DOUBLE, waive=LAZY, **PAIR)
case(both("MapAndBatch"), f"{ROWS};[c];=k;=1;=True", f"{ROWS};[c];=k;=1;=False", f=DOUBLE, waive=LAZY, **PAIR)
SMALL = fn(ROW, "Less(i;int64=3)")
case(f"FilterDataset {both('TakeWhile')}", ROWS, predicate=SMALL, **PAIR)
case("ParallelFilterDataset", f"{ROWS};=1", predicate=SMALL, **PAIR)
SPREAD = {"f": fn("x:int64", "TensorDataset(Pack(x;x))")}
case("FlatMapDataset", GROWING, **SPREAD)
case("InterleaveDataset", f"{GROWING};=2;=1", **SPREAD)
case(both("ParallelInterleave"), f"{GROWING};=2;=1;=False;=1;=1", **SPREAD)
case("LegacyParallelInterleaveDatasetV2", f"{GROWING};=2;=1;=1;=1", **SPREAD)
case("ParallelInterleaveDatasetV2 ParallelInterleaveDatasetV3", f"{GROWING};=2;=1;=1", **SPREAD)
case("ParallelInterleaveDatasetV4", f"{GROWING};=2;=1;=1;=1;=1", **SPREAD)
case(
    "IndexFlatMapDataset",
    f"{NUMBERS};{{}};{{}};=n",
    map_func=fn("i:int64", "Pack(i)"),
    index_map_func=fn("i:int64", "Identity(i); ZerosLike(i)"),
    output_shapes=["[]"],
)
APPEND = "ConcatV2(s;x;=0)"
case(both("Scan"), f"{GROWING};{{int64[c]}};{{}}", f=fn("s:int64; x:int64", f"{APPEND}; Identity(s)"), waive=LAZY)
case(
    "ReduceDataset",
    f"{GROWING};{{int64[c]}};{{}}",
    f=each(fn("s:int64; x:int64", APPEND), fn("s:int64; x:int64", "Neg(s)")),
)
case(
    "GeneratorDataset",
    "{[a]};{};{}",
    init_func=fn("x:float32", "Neg(x)"),
    next_func=fn("x:float32", "Pack(x;x)"),
    finalize_func=fn("x:float32", "Neg(x)"),
    **FLOATS,
)
PARITY = fn("i:int64", "FloorMod(i;int64=2)")
case(
    both("GroupByReducer"),
    f"{NUMBERS};{{}};{{}};{{}};{{}}",
    key_func=PARITY,
    init_func=fn("i:int64", "Pack(i)"),
    reduce_func=fn("s:int64; i:int64", "ConcatV2(s;Pack(i);=0)"),
    finalize_func=fn("s:int64", "Pack(s;s)"),
)
case(
    both("GroupByWindow"),
    f"{NUMBERS};{{}};{{}};{{}}",
    key_func=PARITY,
    window_size_func=fn("i:int64", "AddV2(i;int64=2)"),
    reduce_func=fn("i:int64; w:variant", "BatchDataset(w;=2;output_types=[int64])"),
)
AHEAD = fn("d:variant", "PrefetchDataset(d;=1;output_types=[int64])")
case(
    "ChooseFastestBranchDataset",
    f"{NUMBERS};=1;=1",
    branches=[AHEAD, AHEAD],
    other_arguments_lengths=[0, 0],
    num_elements_per_branch=1,
)
SHARDS = fn("d:variant", 'FlatMapDataset(d;f=fn("d:variant","Identity(d)");output_types=[int64])')
case("SaveDataset SaveDatasetV2", f'{NUMBERS};="saved"', shard_func=PARITY)
case(
    "LoadDataset",
    f'SaveDataset({NUMBERS};="saved";shard_func=fn("i:int64","ZerosLike(i)")) | ="saved"',
    reader_func=SHARDS,
    **INTEGERS,
)
case("SnapshotDatasetV2", f'{NUMBERS};="snapshot";{{}};{{}}', reader_func=SHARDS, shard_func=PARITY)
case("MapDefun", "{[n,c];int64[n]};{[c]}", f=DOUBLE, **PAIR)

SHARED = {"shared_name": "", "container": ""}
case("Iterator IteratorV2", **SHARED, **PAIR)
case("AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3", **PAIR)
CPU = {"devices": ["/cpu:0"]}
case("AnonymousMultiDeviceIterator AnonymousMultiDeviceIteratorV3", **CPU, **PAIR)
case("MultiDeviceIterator", **CPU, **SHARED, **PAIR)
case(
    "OneShotIterator",
    dataset_factory=fn("", "TensorDataset(=[[1.0,2.0]])"),
    then="IteratorGetNext(out)",
    **FLOATS,
)
SPEC = "output_types=[float32,int64]"
ITERATOR = f'IteratorV2({SPEC};shared_name="it";container="")'
STARTED = f"it = {ITERATOR} | MakeIterator({ROWS};it) | it"
case("MakeIterator", f"{ROWS};{ITERATOR}")
case("IteratorGetNext IteratorGetNextSync", STARTED, output_shapes=each(["[?]", "[]"], ["[c]", "[]"]))
case("IteratorGetNextAsOptional", STARTED, then="OptionalGetValue(out)")
case("IteratorToStringHandle IteratorGetDevice ExperimentalIteratorGetDevice SerializeIterator", STARTED)
case("IteratorGetModelProto", STARTED, waive={"kernel": "it needs a pipeline that is being tuned"})
case("DeserializeIterator", f"{STARTED};SerializeIterator(it)")
case("DeleteIterator", f"it = AnonymousIteratorV2({SPEC}) | it;it:1")
case("IteratorFromStringHandle IteratorFromStringHandleV2", f"IteratorToStringHandle({ITERATOR})")
SHARDED = f'it = MultiDeviceIterator({SPEC};devices=["/cpu:0"];shared_name="it";container="")'
case("MultiDeviceIteratorInit", f"{SHARDED} | {ROWS};it;=1")
case(
    "MultiDeviceIteratorGetNextFromShard",
    f"{SHARDED} | it;=0;MultiDeviceIteratorInit({ROWS};it;=1)",
    output_shapes=["[c]", "[]"],
    waive={"invalid": "the kernel does not check the shard's number"},
)
case("MultiDeviceIteratorToStringHandle", f"{SHARDED} | it")
case("MultiDeviceIteratorFromStringHandle", f"{SHARDED} | MultiDeviceIteratorToStringHandle(it)")
case("DeleteMultiDeviceIterator", f'it = AnonymousMultiDeviceIterator({SPEC};devices=["/cpu:0"]) | it;{{}};it:1')
case("DatasetToSingleElement", "TensorDataset([a,b];int64[])", **PAIR)
case("ComputeBatchSize", f"BatchDatasetV2({NUMBERS};=k;=False;output_shapes=[[?]])")
case("GetElementAtIndex", f"{ROWS};=0", **PAIR)
case(
    "DatasetCardinality ExperimentalDatasetCardinality DatasetFingerprint DatasetToGraph DatasetToGraphV2 GetOptions",
    ROWS,
)
case("DatasetToTFRecord ExperimentalDatasetToTFRecord", 'TensorSliceDataset(string[n];output_shapes=[[]]);="f";=""')
