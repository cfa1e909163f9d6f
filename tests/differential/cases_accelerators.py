from tests.differential.harness import case, each, fn
from tests.rules.messages import CONVOLUTION_1D, message
from tfshape.model.attrs import FunctionRef

XLA = {"kernel": "it runs only inside a compiled function"}
TPU = {"kernel": "only a TPU runs it"}
GROUP = {"kernel": "it needs a group of devices"}
ADD, AT_LEAST = (fn("x:float32; y:float32", f"{op}(x;y)") for op in ("AddV2", "GreaterEqual"))
DEFAULT_PRECISION = {"precision_config": ""}

# XLA's operations
CONVOLVED = "[b,w+3,2*c];[3,c,2*f];=[2];=[[1,-1]];=[2];=[2];=2"
case("XlaConv", CONVOLVED, dimension_numbers=CONVOLUTION_1D, **DEFAULT_PRECISION)
case("XlaConvV2", CONVOLVED, dimension_numbers=CONVOLUTION_1D, preferred_element_type="float32", **DEFAULT_PRECISION)
BATCHED = {"dimension_numbers": message({1: [2], 2: [0], 3: [0], 4: [1]})} | DEFAULT_PRECISION
case("XlaDot", "[b,m,k];[k,b,n]", **BATCHED)
case("XlaDotV2", "[b,m,k];[k,b,n]", preferred_element_type="float32", **BATCHED)
case("XlaEinsum", "[m,k];[k,n]", equation="ab,bc->ac")
case("XlaSort", "[b,n]")
case("XlaKeyValueSort", "[b,n];[b,n]")
case("XlaVariadicSort", "{[b,n]};=1", comparator=AT_LEAST, is_stable=True)
case("XlaReducePrecision", "[b,n]", exponent_bits=5, mantissa_bits=5)
case("XlaDynamicSlice", "[b,n+k];=[0,1];=[1,k]")
case("XlaDynamicUpdateSlice", "[b,n+k];[1,k];=[0,1]")
case("XlaPad", "[b,n];[];=[0,k];=[1,-1];=[0,2]")
case(
    "XlaGather",
    "[n,c];[b,k,1]<n;=[1,c]",
    dimension_numbers=message({1: [1], 2: [0], 3: [0], 4: 2}),
    indices_are_sorted=False,
)
case(
    "XlaScatter",
    "[n,c];[k,1]<n;[k,c]",
    update_computation=ADD,
    dimension_numbers=message({1: [1], 2: [0], 3: [0], 4: 1}),
    indices_are_sorted=False,
)
case("XlaReduce XlaVariadicReduce XlaVariadicReduceV2", "[b,n,c];[]", dimensions_to_reduce=[1], reducer=ADD)
case("XlaReduceWindow", "[b,n+1];[];=[1,3];=[1,2];=[1,2];=[1,1];=[[0,0],[1,0]]", computation=ADD)
case("XlaSelectAndScatter", "[2*n];=[2];=[2];=[[0,0]];[n];[]", select=AT_LEAST, scatter=ADD)
case("XlaBroadcastHelper", "[a,b,c];[b];=[1]", "[a];[a,b];=[0]")
case("XlaRngBitGenerator", "=1;uint64[2];=[a,b]")
case("XlaSelfAdjointEig", "[b,n,n]", lower=True, max_iter=1, epsilon=0.1, waive=XLA)
case("XlaSvd", "[b,m,n]", max_iter=1, epsilon=0.1, **DEFAULT_PRECISION, waive=XLA)
case("XlaDequantize", "[b,n]", min_range=0.0, max_range=1.0, mode="MIN_COMBINED", transpose_output=True, waive=XLA)
case("XlaSharding XlaClusterOutput XlaOptimizationBarrier", "[b,n]", waive=XLA)
case("XlaSetBound", "=n;=9", waive=XLA)
case("XlaSetDynamicDimensionSize", "[b,n+k];=1;=k", waive=XLA)
case("XlaRemoveDynamicDimensionSize", "[b,n];=1", waive=XLA)
case("XlaReplicaId", waive=XLA)

# Declared shapes
case("XlaCallModule", "[b]", version=9, module="", Sout=["[?,3]", "[]"], Tout="float32 int32", waive=XLA)
CALL = {"backend_config": "", "waive": XLA}
case("XlaCustomCall", "[b]", target_name="f", dtype="float32", shape="[n,3]", **CALL)
case(
    "XlaCustomCallV2",
    "[b]",
    call_target_name="f",
    has_side_effect=False,
    result_dtypes="float32",
    result_shapes=["[4]"],
    **CALL,
)
case(
    "XlaHostCompute",
    "[b]",
    Toutputs="float32",
    shapes=["[4]"],
    ancestors=[],
    key="k",
    shape_inference_graph=each(FunctionRef(""), fn("x:float32", "x")),
    waive=TPU,
)
case("XlaRecv", dtype="float32", tensor_name="t", shape="[n,3]", waive=XLA)
case("XlaSend", "[n]", tensor_name="t", waive=XLA)
case("XlaRecvFromHost", Toutput="float32", key="k", shape="[n,3]", waive=TPU)
case("XlaSendToHost", "[n]", key="k", waive=TPU)
ONE, MANY = {"dtype": "float32", "shape": "[n,3]"}, {"dtypes": "float32 int32", "shapes": ["[4,3]", "[]"]}
case("InfeedDequeue OutfeedDequeue TPUDummyInput", **ONE, waive=TPU)
case("InfeedDequeueTuple OutfeedDequeueTuple", **MANY, waive=TPU)
case("OutfeedDequeueV2", "=0", **ONE, waive=TPU)
case("OutfeedDequeueTupleV2", "=0", **MANY, waive=TPU)
case("InfeedEnqueue OutfeedEnqueue OutfeedEnqueueTuple Prelinearize", "[n]", waive=TPU)
case("InfeedEnqueueTuple PrelinearizeTuple", "[n]", shapes=["[4]"], waive=TPU)
case("InfeedEnqueuePrelinearizedBuffer", "Prelinearize([n])", waive=TPU)
case("DTensorRestoreV2", "[];[1];[1]", input_shapes=["[4,3]"], input_layouts=[""], dtypes="float32", waive=GROUP)

# Collectives
KEYS, SUM = {"group_size": 2, "group_key": 1, "instance_key": 1}, {"merge_op": "Add", "final_op": "Id"}
case("CollectiveReduce", "[b,n]", **KEYS, **SUM, subdiv_offsets=[0], waive=GROUP)
case("CollectiveGather CollectiveBcastSend", "[b,n]", **KEYS, shape="[b,n]", waive=GROUP)
case("CollectiveBcastRecv", **KEYS, T="float32", shape="[b,n]", waive=GROUP)
case("CollectiveReduceV2 CollectiveReduceScatterV2", "[2*b,n];=2;=1;=1;{}", **SUM, waive=GROUP)
case("CollectiveGatherV2 CollectiveAllToAllV2", "[2*b,n];=2;=1;=1;{}", waive=GROUP)
case("CollectiveBcastSendV2", "[b,n];=2;=1;=1", waive=GROUP)
case("CollectiveBcastRecvV2", "=2;=1;=1;=[b,n]", T="float32", waive=GROUP)
case("CollectiveInitializeCommunicator", "=1;=0;=2", waive=GROUP)
COMMUNICATING = "[b,n];CollectiveInitializeCommunicator(=1;=0;=2);[1,2]"
case("CollectiveReduceV3", COMMUNICATING, reduction="Add", waive=GROUP)
case("CollectiveAllToAllV3", COMMUNICATING, waive=GROUP)
case("CollectiveAssignGroupV2", "[2,n]~range(2*n);=1;=1", waive=GROUP)
case("CollectivePermute CrossReplicaSum", "[b,n];[1,2]", waive=TPU)
case("AllToAll", "[b,2*n];[1,2]", concat_dimension=0, split_dimension=1, split_count=2, waive=TPU)
case("XlaAllReduce", "[b,n];[1,2]", reduce_op="Add", mode="CrossReplica", waive=GROUP)
case("DTensorAllReduce", "[b,n];[1,2]", reduce_op="Add", device_type="CPU", waive=GROUP)
case("XlaReduceScatter", "[b,2*n];=[[0,1]];=1", reduce_op="Add", waive=GROUP)
case("DTensorReduceScatter", "[b,2*n];=[[0,1]];=1", reduce_op="Add", device_type="CPU", waive=GROUP)
NCCL = {"num_devices": 2, "shared_name": "s", "waive": GROUP}
case("NcclAllReduce _NcclReduceRecv _NcclReduceSend", "[b,n]", reduction="sum", **NCCL)
case("NcclReduce", "[b,n];[b,n]", reduction="sum", waive=GROUP)
case("NcclBroadcast", "[b,n]", shape="[b,n]", waive=GROUP)
case("_NcclBroadcastSend", "[b,n]", **NCCL)
case("_NcclBroadcastRecv", "=[b,n]", T="float32", **NCCL)

# Sharding
MESH = "mesh:|x=2,y=1|0,1|0,1|/job:localhost/task:0/device:CPU:0,/job:localhost/task:0/device:CPU:1"
WHOLE, ROWS, COLUMNS = (
    f"sharding_specs:{specs}, {MESH}" for specs in ("unsharded,unsharded", "x,unsharded", "unsharded,x")
)
case("DTensorAllGather", "[b,n]", input_layout=ROWS, output_layout=WHOLE, waive=GROUP)
case("DTensorAllScatter", "[2*b,n]", input_layout=WHOLE, output_layout=ROWS, waive=GROUP)
case("DTensorAllToAll", "[b,2*n]", input_layout=ROWS, output_layout=COLUMNS, waive=GROUP)
case("Relayout", "[b,n]", layout=ROWS, waive=GROUP)
case("CopyToMesh", "[b,n]", mesh=MESH, waive=GROUP)
case("RelayoutLike CopyToMeshGrad", "[b,n];[b,n]", waive=GROUP)
case("TPUReplicatedInput", "[b,n];[b,n]", waive=TPU)
case("TPUReplicatedOutput", "[b,n]", num_replicas=2, waive=TPU)
case("TPUPartitionedInput", "[b,n];[b,n]", partition_dim=each(-1, 1), waive=TPU)
case("TPUPartitionedInputV2", "[b,n];[b,n]", partition_dims=each([], [1, 2]), waive=TPU)
case("TPUPartitionedOutput", "[b,2*n]", num_splits=2, partition_dim=each(-1, 1), waive=TPU)
case("TPUPartitionedOutputV2", "[b,2*n]", num_splits=2, partition_dims=[1, 2], waive=TPU)
TILES = {"N": 2, "paddings": [0, 1], "waive": XLA}
case("XlaSplitND", "[b,2*n+1]", num_splits=[1, 2], **TILES)
case("XlaConcatND", "[b,n];[b,n]", num_concats=[1, 2], **TILES)
VARIABLE = "v = VarHandleOp(shape=[b,2*n+1]; dtype=float32) | AssignVariableOp(v;[b,2*n+1]) | v"
case("ReadVariableXlaSplitND", VARIABLE, T="float32", num_splits=[1, 2], **TILES)
case("XlaSpmdFullToShardShape", "[b,n]", manual_sharding=each("", message({1: 3, 3: [1, 2]})), waive=XLA)
case("XlaSpmdShardToFullShape", "[b,n]", manual_sharding="", full_shape="[b,2*n]", waive=XLA)

# The TPU system
TABLE = {"table_name": "t", "num_shards": 1, "shard_id": 0, "waive": TPU}
for count, optimizers in enumerate(
    [
        "StochasticGradientDescent",
        "Adagrad FrequencyEstimator Momentum ProximalAdagrad",
        "ADAM Adadelta AdagradMomentum FTRL ProximalYogi RMSProp",
        "CenteredRMSProp MDLAdagradLight",
    ],
    start=1,
):
    for optimizer in optimizers.split():
        case(f"LoadTPUEmbedding{optimizer}Parameters", ";".join(["[n,c]"] * count), **TABLE)
        case(f"RetrieveTPUEmbedding{optimizer}Parameters", **TABLE)
# One table of 4 rows and 2 columns, trained by gradient descent on one core.
TABLE_DESCRIPTOR = message({1: b"t", 2: 4, 3: 2, 5: message({4: b""}).encode()})
CONFIG = {"config": message({1: TABLE_DESCRIPTOR.encode(), 2: 2, 3: 1, 4: 1, 5: 1}), "waive": TPU}
TUPLE_MASK = message(
    {1: 3, 2: (message({2: message({1: 2}).encode()}) * 2).encode(), 7: [0, 2, 1, 3]}
)  # 2 ints, 3 floats
TOPOLOGY = {"embedding_partitions": "", "hbm_buffers_config": "", "tpu_topology": ""}
case(
    "LoadAllTPUEmbeddingParameters",
    "[4,2];[4,2]" + ";[0,0]" * 6,
    num_shards=1,
    shard_id=0,
    **CONFIG | {"waive": TPU | {"lax": "the tables are described in `config`"}},
)
case("TPUEmbeddingActivations", "[];[b,c]", table_id=0, lookup_id=0, waive=TPU)
case("TPUAnnotateTensorsWithDynamicShape", "[b,n];[n]", waive=TPU)
case("TPUCopyWithDynamicShape", "{[n]};{=1}", waive=TPU)
case(
    """GetTpuTaskId GlobalIterId IsTPUEmbeddingInitialized ShutdownTPUSystem TPUCompilationResult TPURoundRobin
    ConfigureDistributedTPU ShutdownDistributedTPU""",
    waive=TPU,
)
case("ConfigureAndInitializeGlobalTPU TPUOrdinalSelector", waive=TPU | {"rank": "the hardware decides the length"})
case(
    """ComputeDedupDataSize ComputeDedupDataTupleMask ExecuteTPUEmbeddingPartitioner ConfigureTPUEmbedding
    XlaRecvTPUEmbeddingDeduplicationData""",
    **CONFIG,
)
case("ComputeDedupDataSizeV2 ComputeDedupDataTupleMaskV2 XlaRecvTPUEmbeddingDeduplicationDataV2", **CONFIG, **TOPOLOGY)
case(
    """CollateTPUEmbeddingMemory ConfigureTPUEmbeddingMemory ConnectTPUEmbeddingHosts WorkerHeartbeat
    DTensorSetGlobalTPUArray TPUCompileSucceededAssert""",
    "[]",
    waive=TPU,
)
case("FinalizeTPUEmbedding FinalizeTPUEmbeddingV2", "[];[]", waive=TPU)
case("ConfigureTPUEmbeddingHost", "[];[]", **CONFIG)
case("MergeDedupData", "int32[2];[3]", tuple_mask=TUPLE_MASK, waive=TPU)
case("TPUReplicateMetadata", num_replicas=1, waive=TPU)
case("TPUCompile", "{};{}", num_computations=1, function=ADD, metadata="", waive=TPU)
case("EnqueueTPUEmbeddingBatch EnqueueTPUEmbeddingIntegerBatch", "[n];[]", waive=TPU)
case("EnqueueTPUEmbeddingArbitraryTensorBatch EnqueueTPUEmbeddingSparseBatch", "[n];[n];[n];[]", waive=TPU)
case(
    "EnqueueTPUEmbeddingRaggedTensorBatch EnqueueTPUEmbeddingSparseTensorBatch",
    "[n];[n];[n];[]",
    table_ids=[0],
    waive=TPU,
)
case("DynamicEnqueueTPUEmbeddingArbitraryTensorBatch", "[n];[n];[n];[];=0", waive=TPU)
case("DynamicEnqueueTPUEmbeddingRaggedTensorBatch", "[n];[n];[n];[];=0", table_ids=[0], waive=TPU)
case("SendTPUEmbeddingGradients", "{[b,c]};{}", **CONFIG)
DEDUPLICATED = '{[b,c]};{};XlaRecvTPUEmbeddingDeduplicationData(config="")'
case("XlaSendTPUEmbeddingGradients", DEDUPLICATED, **CONFIG)
case("XlaSendTPUEmbeddingGradientsV2", DEDUPLICATED, **CONFIG, **TOPOLOGY)

case("CheckPinned", "[a,b]", waive={"kernel": "it needs memory that is pinned for a GPU"})
case("MakeUnique", "[b,n]", waive=XLA)
