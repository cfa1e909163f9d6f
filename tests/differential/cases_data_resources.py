from tests.differential.harness import case, each

WAITS = {"invalid": "the kernel would wait for ever"}
NO_KERNEL = {"kernel": "TensorFlow no longer has one"}
BROKEN = {"kernel": "it fails on every input"}
REMOTE = {"kernel": "it may reach another machine"}
ENTRY = {"key_dtype": "int64", "value_dtype": "float32"}
TYPES = "key_dtype=int64;value_dtype=float32"

case(
    "HashTable HashTableV2 AnonymousHashTable MutableHashTable MutableHashTableV2 AnonymousMutableHashTable",
    **ENTRY,
)
case(
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors",
    value_shape="[n]",
    **ENTRY,
)
case("MutableDenseHashTableV2 AnonymousMutableDenseHashTable", "=[8,8];=[9,9]", initial_num_buckets=8, **ENTRY)
case("MutableDenseHashTable", "=8", waive=BROKEN, **ENTRY)

BUCKETS = f"MutableDenseHashTableV2(=[8,8];=[9,9];{TYPES};value_shape=[c];initial_num_buckets=8)"
case("LookupTableFindV2", f"{BUCKETS};int64[a,2];[c]")
case("LookupTableInsertV2", f"{BUCKETS};int64[a,2];[a,c]")
case("LookupTableRemoveV2", f"{BUCKETS};int64[a,2]", f"MutableHashTableV2({TYPES});int64[a,b]")
case("LookupTableExportV2", BUCKETS, Tkeys="int64")
for v in ("", "V2"):
    numbers, rows = f"MutableHashTable{v}({TYPES})", f"MutableHashTableOfTensors{v}({TYPES};value_shape=[c])"
    case(f"LookupTableFind{v}", f"{numbers};int64[a,b];[]", f"{rows};int64[a];[c]", f"{rows};int64[a];[a,c]")
    case(f"LookupTableInsert{v} LookupTableImport{v}", f"{numbers};int64[a];[a]", f"{rows};int64[a];[a,c]")
    case(f"LookupTableExport{v}", numbers, f"t = {rows} | LookupTableInsert{v}(t;int64[a];[a,c]) | t", Tkeys="int64")
    case(f"LookupTableSize{v}", numbers)
    case(f"InitializeTable{v}", f"HashTable{v}({TYPES});int64[n]~range(n);[n]")
    case(
        f"InitializeTableFromTextFile{v}",
        f'WriteFile(="words";="a") | HashTable{v}(key_dtype=string;value_dtype=int64);="words"',
        key_index=-2,
        value_index=-1,
    )
case(
    "InitializeTableFromDataset",
    f"HashTableV2({TYPES});TensorSliceDataset(int64[n]~range(n);[n];output_shapes=[[],[]])",
)
case("GenerateVocabRemapping", 'WriteFile(="w";="a\\nb\\nc") | ="w";="w"', new_vocab_offset=0, num_new_vocab=2)
case(
    "LoadAndRemapMatrix",
    'SaveV2(="c";=["m"];=[""];[4,b]) | ="c";="m";[a]~range(a);[0];[0]',
    num_rows="a",
    num_cols="b",
    where="a < 5",
)

ITEMS = {"component_types": "float32 int32"}
LAYOUT = "component_types=[float32,int32];shapes=[[c],[]]"
case("FIFOQueue FIFOQueueV2 RandomShuffleQueue RandomShuffleQueueV2", **ITEMS)
case("PaddingFIFOQueue PaddingFIFOQueueV2", shapes=["[?]", "[]"], **ITEMS)
case("PriorityQueue PriorityQueueV2 Barrier", shapes=["[3]", "[]"], **ITEMS)
case("FakeQueue", f"FIFOQueueV2({LAYOUT})")
for v in ("", "V2"):
    queue = f"FIFOQueue{v}({LAYOUT})"
    filled = f"q = {queue} | QueueEnqueueMany{v}(q;[n+1,c];int32[n+1]) | QueueClose{v}(q) | q"
    case(f"QueueEnqueue{v}", f"{queue};[c];int32[]")
    case(f"QueueEnqueueMany{v}", f"{queue};[n,c];int32[n]")
    case(f"QueueDequeue{v}", filled, **ITEMS)
    case(f"QueueDequeueMany{v}", f"{filled};=n", **ITEMS)
    case(f"QueueDequeueUpTo{v}", f"{filled};=k", **ITEMS)
    case(f"QueueSize{v} QueueIsClosed{v} QueueClose{v}", queue)
case(
    "QueueDequeueManyV2",
    "q = PaddingFIFOQueueV2(component_types=[float32];shapes=[[?,2]]) | QueueEnqueueV2(q;[a,2]) "
    "| QueueEnqueueV2(q;[b,2]) | QueueCloseV2(q) | q;=2",
    component_types="float32",
)
case(
    "QueueDequeueV2",
    "q = PriorityQueueV2(component_types=[float32];shapes=[[c]]) | QueueEnqueueV2(q;int64[];[c]) | q",
    component_types="int64 float32",
)
BARRIER = "Barrier(component_types=[float32];shapes=[[c]])"
KEYS = "[n]~[str(i) for i in range(n)]"
case("BarrierInsertMany", f"{BARRIER};{KEYS};[n,c]", component_index=0)
case("BarrierReadySize BarrierIncompleteSize BarrierClose", BARRIER)
case(
    "BarrierTakeMany",
    f"q = {BARRIER} | BarrierInsertMany(q;{KEYS};[n,c];component_index=0) | BarrierClose(q) | q;=n",
    component_types="float32",
    allow_small_batch=each(False, True),
)

AREA = {"dtypes": "float32 int32", "shared_name": "area"}
NAMED = 'dtypes=[float32,int32];shared_name="area"'
case("Stage", "[a,b];int32[c]", **AREA)
case("Unstage StageSize StageClear", f"Stage([a,b];int32[c];{NAMED}) |", **AREA)
case("StagePeek", f"Stage([a,b];int32[c];{NAMED}) | =0", waive=WAITS, **AREA)
for kind in ("Map", "OrderedMap"):
    staged = f"{kind}Stage(=1;=[0,1];[a,b];int32[c];{NAMED}) |"
    case(f"{kind}Stage", "=1;=[0,1];[a,b];int32[c]", **AREA)
    case(f"{kind}Peek {kind}Unstage", f"{staged} =1;=[0,1]", waive=WAITS, **AREA)
    case(f"{kind}UnstageNoKey", f"{staged} =[0,1]", waive=WAITS, **AREA)
    case(f"{kind}Size {kind}IncompleteSize {kind}Clear", staged, **AREA)

case("ConditionalAccumulator ResourceConditionalAccumulator SparseConditionalAccumulator", shape="[n,?]")
for kind in ("", "Resource"):
    accumulator = f"{kind}ConditionalAccumulator(shape=[a,?])"
    case(f"{kind}AccumulatorApplyGradient", f"{accumulator};=0;[a,b]")
    case(f"{kind}AccumulatorSetGlobalStep", f"{accumulator};=1")
    case(f"{kind}AccumulatorNumAccumulated", accumulator)
    applied = f"h = {accumulator} | {kind}AccumulatorApplyGradient(h;=0;[a,b]) | h;=1"
    case(f"{kind}AccumulatorTakeGradient", applied, waive=WAITS)
SPARSE = "h = SparseConditionalAccumulator(shape=[9,c])"
SLICES = "h;=0;[k]~range(k);[k,c];=[9,c];has_known_shape=True"
case("SparseAccumulatorApplyGradient", f"{SPARSE} | {SLICES}")
case("SparseAccumulatorTakeGradient", f"{SPARSE} | SparseAccumulatorApplyGradient({SLICES}) | h;=1", waive=WAITS)

case("MutexV2")
case("MutexLock", "MutexV2()", then="ConsumeMutexLock(out)")
case("ConsumeMutexLock", "MutexLock(MutexV2())")
case("GetSessionHandle GetSessionHandleV2", "[a,b]")
case("DeleteSessionTensor", "[]", waive={"kernel": "it needs a handle from an earlier run"})
BATCHING = "num_batch_threads=1;max_batch_size=8;batch_timeout_micros=1;grad_timeout_micros=1"
case("Batch", f"[n,c];int32[n];{BATCHING}", where="n > 0")
case("Unbatch", f"x = Batch([n,c];{BATCHING}) | x;x:1;x:2", timeout_micros=1000000, where="n > 0")
case("UnbatchGrad", f"x = Batch([n,c];{BATCHING}) | x;x:1;[n,c];x:2", where="n > 0", waive=WAITS)

case(
    "WholeFileReader WholeFileReaderV2 TextLineReader TextLineReaderV2 TFRecordReader TFRecordReaderV2 "
    "IdentityReader IdentityReaderV2"
)
case("LMDBReader", waive=NO_KERNEL)
case("FixedLengthRecordReader", record_bytes=4, waive=BROKEN)
case("FixedLengthRecordReaderV2", record_bytes=4)
for v in ("", "V2"):
    reader = f"IdentityReader{v}()"
    work = f"q = FIFOQueue{v}(component_types=[string]) | QueueEnqueueMany{v}(q;string[n]) | QueueClose{v}(q)"
    case(f"ReaderRead{v}", f"{work} | {reader};q")
    case(f"ReaderReadUpTo{v}", f"{work} | {reader};q;=k")
    case(f"ReaderReset{v} ReaderSerializeState{v} ReaderNumRecordsProduced{v} ReaderNumWorkUnitsCompleted{v}", reader)
    case(f"ReaderRestoreState{v}", f"r = {reader} | r;ReaderSerializeState{v}(r)")
case("WriteFile", '="a";[]')
case("ReadFile", 'WriteFile(="a";[]) | ="a"')
case("MatchingFiles", 'WriteFile(="a";[]) | ="a*"', '=["a*","b*"]')
case("FileSystemSetConfiguration", "[];[];[]", waive={"kernel": "it configures remote file systems"})
case("RecordInput", file_pattern="a*", batch_size="n", waive={"kernel": "its threads outlive the folder"})

SPECS = '=["x","y"];=["","9 4 1,2:-"]'
case("Save", '="c";=["x","y"];[a];[b,c]')
case("SaveSlices SaveV2", f'="c";{SPECS};[a];[2,4]')
INTO_VARIABLE = "v = VarHandleOp(shape=[a,b];dtype=float32) | AssignVariableOp(v;out) | ReadVariableOp(v;dtype=float32)"
case("Restore", 'Save(="c";=["x"];[a,b]) | ="c";="x"', then=INTO_VARIABLE)
case("RestoreSlice", f'SaveSlices(="c";{SPECS};[a];[2,4]) | ="c";="y";="9 4 1,2:1,3"')
case("RestoreV2", f'SaveV2(="c";{SPECS};[a];[2,4]) | ="c";{SPECS}', dtypes="float32 float32")
case("MergeV2Checkpoints", 'SaveV2(="c";=["x"];=[""];[a]) | =["c"];="d"', delete_old_dirs=False)
case("ShardedFilename", "[];=0;=2")
case("ShardedFilespec", "[];=2")

case("ScalarSummary", "[a,b];[a,b]")
case("HistogramSummary", "[];[a,b]")
case("MergeSummary", "HistogramSummary([];[a])")
case("TensorSummary", "[a,b]")
case("TensorSummaryV2", '[];[a,b];=""')
case("ImageSummary", "[];[n,h,w,3]")
case("AudioSummary", "[];[n,t]", sample_rate=8000)
case("AudioSummaryV2", "[];[n,t,c];=8000.0")
case("SummaryWriter StatsAggregatorHandle StatsAggregatorHandleV2 ExperimentalStatsAggregatorHandle")
case("StatsAggregatorSummary ExperimentalStatsAggregatorSummary", "StatsAggregatorHandle()")
LOG = '="logs";=1;=1;=""'
WRITER = f"s = SummaryWriter() | CreateSummaryFileWriter(s;{LOG}) |"
case("CreateSummaryFileWriter", f"SummaryWriter();{LOG}")
case("CreateSummaryDbWriter", 'SummaryWriter();="db";="e";="r";="u"')
case("FlushSummaryWriter CloseSummaryWriter", f"{WRITER} s")
case("ImportEvent", f'{WRITER} s;=""')
case("WriteSummary", f'{WRITER} s;=1;[a,b];[];=""')
case("WriteScalarSummary", f"{WRITER} s;=1;[];[]")
case("WriteHistogramSummary", f"{WRITER} s;=1;[];[a,b]")
case("WriteImageSummary", f"{WRITER} s;=1;[];[n,h,w,3];[4]")
case("WriteAudioSummary", f"{WRITER} s;=1;[];[n,t,c];=8000.0")
case("WriteGraphSummary WriteRawProtoSummary", f'{WRITER} s;=1;=""')
case("StatsAggregatorSetSummaryWriter", f"{WRITER} StatsAggregatorHandleV2();s")

case("Assert", "=True;[a]")
case("Abort", waive={"kernel": "it ends the process"})
case("PrintV2", "[]")
ROUTE = {"tensor_name": "x", "send_device": "a", "send_device_incarnation": 1, "recv_device": "b"}
case("Send _Send _HostSend", "[a]", waive=REMOTE, **ROUTE)
case("Timestamp Fact SyncDevice")
case("DumpTensor", "[a,b]", log_dir_path="dumps", file_name="x", enabled=False, func_name="f", node_name="x")
case("DeviceIndex", device_names=["CPU"])
case("DebugIdentityV2", "[a,b]")
case("Copy CopyHost DebugIdentity DebugIdentityV3 DebugNanCount DebugNumericSummary", "[a,b]", tensor_name="x:0")
case("DebugNumericSummaryV2", "[a,b]", tensor_debug_mode=each(2, 3, 4, 5, 8))

ENSEMBLE, STREAM = "BoostedTreesEnsembleResourceHandleOp()", "BoostedTreesQuantileStreamResourceHandleOp()"
PENALTIES, GRADIENTS = "[];[];[];[]", "[n];[n,1];[n,1]"
UNCONFIRMED = "the shape function asks for more than the op documents, and no kernel is left to confirm it"
HISTOGRAM = {"max_splits": 7, "num_buckets": 3}


def trees(ops, inputs="", lax=None, **attrs):
    waive = {"lax": lax} if lax else {}
    case(
        " ".join(op if op.startswith("Is") else f"BoostedTrees{op}" for op in ops.split()),
        inputs,
        waive=NO_KERNEL | waive,
        **attrs,
    )


trees("EnsembleResourceHandleOp QuantileStreamResourceHandleOp")
trees("IsBoostedTreesEnsembleInitialized SerializeEnsemble GetEnsembleStates", ENSEMBLE)
trees("CreateEnsemble DeserializeEnsemble", f"{ENSEMBLE};[];[]")
trees("CenterBias", f"{ENSEMBLE};[1,1];[1,1];[];[]")
trees(
    "UpdateEnsemble", f"{ENSEMBLE};[1];[n];[n];[n];[n,1];[n,1];[];[]", lax=UNCONFIRMED, pruning_mode=0, num_features=1
)
trees(
    "UpdateEnsembleV2",
    f"{ENSEMBLE};[n];[n];[n];[n];[n];[n,1];[n,1];[n];[];[];[]",
    lax=UNCONFIRMED,
    num_features=1,
    num_groups=1,
)
trees("Predict ExampleDebugOutputs", f"{ENSEMBLE};[n,1];[n,1]", logits_dimension=2)
trees("TrainingPredict", f"{ENSEMBLE};[n];[n];[n,1]", logits_dimension=2)
trees("MakeStatsSummary", f"{GRADIENTS};[n];[n]", **HISTOGRAM)
trees("AggregateStats", f"{GRADIENTS};[n,d]", **HISTOGRAM)
trees("SparseAggregateStats", f"{GRADIENTS};[k,2];[k];[2]", **HISTOGRAM)
trees("CalculateBestGainsPerFeature", f"[2];[7,k,2];[7,k,2];{PENALTIES}", lax=UNCONFIRMED, max_splits=7)
trees("CalculateBestFeatureSplit", f"[2];[7,d,k,2];{PENALTIES}", logits_dimension=2)
trees("CalculateBestFeatureSplitV2", f"[2];[7,d,k,2];[1];[1];{PENALTIES}", lax=UNCONFIRMED, logits_dimension=2)
trees("SparseCalculateBestFeatureSplit", f"[2];[k,4];[k];[4];{PENALTIES}", logits_dimension=2)
trees("IsBoostedTreesQuantileStreamResourceInitialized", STREAM)
trees("CreateQuantileStreamResource", f"{STREAM};[];[]")
trees("QuantileStreamResourceAddSummaries", f"{STREAM};[k,4]")
trees("QuantileStreamResourceDeserialize", f"{STREAM};[]", lax=UNCONFIRMED)
trees("QuantileStreamResourceFlush", f"{STREAM};[]")
trees("QuantileStreamResourceGetBucketBoundaries FlushQuantileSummaries", STREAM, num_features=2)
trees("MakeQuantileSummaries", "[n];[n];[n];[]")
trees("Bucketize", "[n];[n];[a];[b]", lax=UNCONFIRMED)

case(
    "SdcaOptimizer SdcaOptimizerV2",
    "{};{};{};{[n,d]};[n];[n]~1.0;{};{};{[d]};[n,4]",
    loss_type="squared_loss",
    l1=0,
    l2=1,
    num_loss_partitions=1,
    num_inner_iterations=1,
)
case("SdcaFprint", "[n]")
WEIGHTS = "Assign(VariableV2(shape=[4,d]);[4,d])"
case("SdcaShrinkL1", WEIGHTS, l1=1, l2=1)
case("NegTrain", f"{WEIGHTS};{WEIGHTS};[n];[n];[]", vocab_count=[1, 1, 1, 1], num_negative_samples=1)
case("Skipgram", filename="words", batch_size="n", waive={"kernel": "it reads its file before any step can write it"})
