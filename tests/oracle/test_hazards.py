import pytest

from tfshape.oracle.hazards import hazard_of

EXPECTED = {
    "files": "ReadFile WriteFile SaveV2 RestoreV2 TFRecordDatasetV2 CacheDatasetV2 WholeFileReaderV2 SnapshotDatasetV2 "
    "InitializeTableFromTextFileV2 MatchingFilesDataset CreateSummaryFileWriter ImmutableConst LoadDataset",
    "network": "DataServiceDatasetV4 RegisterDatasetV2 RpcCall CollectiveReduceV2 Send _Recv RemoteCall",
    "python": "PyFunc PyFuncStateless EagerPyFunc",
    "process": "Abort DatasetFromGraph",
    None: "Snapshot MatMul ReadVariableOp DecodeJpeg IdentityReaderV2 PrintV2 DebugIdentity HashTableV2 Assert",
}


@pytest.mark.parametrize("hazard", EXPECTED)
def test_ops(hazard):
    assert [op for op in EXPECTED[hazard].split() if hazard_of(op, {}) != hazard] == []


def test_attrs_can_make_an_op_a_hazard():
    assert hazard_of("PrintV2", {"output_stream": "file://log"}) == "files"
    assert hazard_of("DebugIdentity", {"debug_urls": ("file://dump",)}) == "files"
    assert hazard_of("DebugIdentity", {"debug_urls": ("grpc://debugger",)}) == "network"
    assert hazard_of("DecodeProtoV2", {"descriptor_source": "messages.desc"}) == "files"
    assert hazard_of("DecodeProtoV2", {"descriptor_source": "local://"}) is None
