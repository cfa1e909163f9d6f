"""Ops that reach beyond their tensors when they run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

Hazard = Literal["files", "network", "python", "process"]

_PATTERNS: dict[Hazard, str] = {
    "network": r"""
        .*DataService.* | RegisterDataset.* | DistributedSave | .*Rpc.* | Collective(?!Permute).* | _?Nccl.*
        | _?(Host)?(Send|Recv) | RemoteCall | .*(Bigtable|BigQuery|Kafka|Kinesis|Ignite|Gcs|Grpc|Http).* | IO>.*
        | .*ConfigKeyValue | CheckPreemption | WorkerHeartbeat
    """,
    "python": r"(Eager)?PyFunc.*",
    "process": r"Abort | DatasetFromGraph | XlaCustomCall.*",
    "files": r"""
        (Read|Write)File | (Experimental)?MatchingFiles.* | Save | Save(V2|Slices|Dataset.*) | Restore(V2|Slice)?
        | MergeV2Checkpoints | Load(Dataset|AndRemapMatrix) | GenerateVocabRemapping | .*FromTextFile.*
        | (?!Identity).*Reader(V2)? | ImmutableConst | Skipgram | CreateSummary(File|Db)Writer | FileSystem.*
        | (Experimental)?(TextLine|TFRecord|FixedLengthRecord|CSV|LMDB|Sql|Cache)Dataset.* | .*Snapshot.+
        | (Experimental)?DatasetToTFRecord | RecordInput | DebugIdentityV2 | DTensorRestore.*
        | CalibrationStatisticsSaver | DumpTensor
    """,
}


def hazard_of(op: str, attrs: Mapping[str, Any]) -> Hazard | None:
    if op.startswith("Debug") and (urls := attrs.get("debug_urls")):
        return "files" if all(str(url).startswith("file://") for url in urls) else "network"
    if attrs.get("vocab_file") or (op == "PrintV2" and str(attrs.get("output_stream")).startswith("file://")):
        return "files"
    if not str(attrs.get("descriptor_source") or "local://").startswith(("local://", "bytes://")):
        return "files"
    return next((hazard for hazard, pattern in _PATTERNS.items() if re.fullmatch(pattern, op, re.VERBOSE)), None)
