from tests.differential.harness import case, each

case(
    "AsString StringToNumber StringLength StringLower StringUpper StringStrip EncodeBase64 UnicodeScript "
    "DecodeCompressed",
    "[a,b]",
)
case("DecodeBase64", '[a,b]~"YQ"')
case("DecodeJSONExample", '[a,b]~"{}"')
case("StringToHashBucket StringToHashBucketFast", "[a,b]", num_buckets=7)
case("_TensorToHashBucketFast", "int64[a,b]", num_buckets=7)
case("StringToHashBucketStrong", "[a,b]", num_buckets=7, key=[1, 2])
case("UnicodeTranscode", "[a,b]", input_encoding="UTF-8", output_encoding="UTF-8")
case("RegexFullMatch", '[a,b];="1"')
case("RegexReplace", '[a,b];="1";="2"')
case("StaticRegexFullMatch", "[a,b]", pattern="1")
case("StaticRegexReplace", "[a,b]", pattern="1", rewrite="2")
case("StringFormat", "[a];[b,c]", template="%s and %s")
case("StringJoin", "[a,b];[];[a,b]", "[];[]")
case("ReduceJoin", "[a,b,c];=[0,-1]", "[a,b];=1", "[a];int32[0]=0", keep_dims=each(False, True))
case("UnsortedSegmentJoin", "[a,b,c];[a,b]<k;=k", "[a];[a]<k;=k")
case("Substr", "[a,b];=0;=1", "[a,1];[b]~0;[b]", "[a];[a]~0;[a]")
case("StringSplit StringSplitV2", '[n]~"a b c";=" "', '[n]~"";=" "')
case(
    "StringNGrams",
    "[2*k];[k+1]~range(0,2*k+1,2)",
    separator=" ",
    ngram_widths=[1, 2],
    left_pad="",
    right_pad="",
    pad_width=0,
    preserve_short_sequences=False,
)
case("UnicodeDecode UnicodeDecodeWithOffsets", "[a,b]", "[]", input_encoding="UTF-8")
case("UnicodeEncode", "[2*k];[k+1]~range(0,2*k+1,2)", output_encoding="UTF-8")

case("DecodeRaw", '[a,b]~"12345678"', out_type="int32")
case("DecodePaddedRaw", "[a,b];=4*n", out_type=each("uint8", "float32"))
case("DecodeCSV", '[a,b]~"1,2";[1];int32[0]')
case("SerializeTensor", "[a,b]")
case("ParseTensor", "SerializeTensor([a,b])")
DURATION = {"message_type": "google.protobuf.Duration", "field_names": ["seconds", "nanos"]}
case("DecodeProtoV2", '[a,b]~""', output_types="int64 int32", **DURATION)
case("EncodeProto", "[a,2]~1;int64[a,b];int32[a,c]", **DURATION)


def field(number, payload):
    return bytes([number << 3 | 2, len(payload)]) + payload


def entries(**values):
    return b"".join(field(1, field(1, key.encode()) + field(2, value)) for key, value in values.items())


PAIR = field(3, field(1, b"\1\2"))  # a Feature with two integers
FEATURES = field(1, entries(s=PAIR, d=PAIR, v=PAIR, r=PAIR))
STEPS = field(1, PAIR) * 3
SEQUENCE = FEATURES + field(2, entries(ls=STEPS, ld=STEPS, lr=STEPS))
EXAMPLE = repr(FEATURES)
DENSE = {"sparse_types": "int64", "dense_shapes": ["[2]", "[?,1]"]}
RAGGED = {"ragged_value_types": "int64", "ragged_split_types": "int64"}
DEFAULTS = "{int64[2];int64[]}"

case("ParseExample", f'[n]~{EXAMPLE};[0];{{="s"}};{{="d";="v"}};{DEFAULTS}', **DENSE)
case(
    "ParseExampleV2",
    *[f'{batch}~{EXAMPLE};[0];=["s"];=["d","v"];=["r"];{DEFAULTS}' for batch in ("[n]", "[]")],
    num_sparse=1,
    **DENSE,
    **RAGGED,
)
case("ParseSingleExample", f"~{EXAMPLE};{DEFAULTS}", num_sparse=1, sparse_keys=["s"], dense_keys=["d", "v"], **DENSE)

LISTS = {
    "Ncontext_sparse": 1,
    "Nfeature_list_sparse": 1,
    "Nfeature_list_dense": 1,
    "context_sparse_types": "int64",
    "context_dense_shapes": ["[2]"],
    "feature_list_sparse_types": "int64",
    "feature_list_dense_types": "int64",
    "feature_list_dense_shapes": ["[2]"],
}
case(
    "ParseSequenceExample",
    f"[n]~{SEQUENCE!r};[0];int64[2]",
    waive={"behind": "it takes `serialized` for a vector, but the kernel also parses a scalar"},
    Ncontext_dense=1,
    context_sparse_keys=["s"],
    context_dense_keys=["d"],
    feature_list_sparse_keys=["ls"],
    feature_list_dense_keys=["ld"],
    **LISTS,
)
case(
    "ParseSequenceExampleV2",
    *[
        f'{batch}~{SEQUENCE!r};[0];=["s"];=["d"];=["r"];=["ls"];=["ld"];=["lr"];=[False];int64[2]'
        for batch in ("[n]", "[]")
    ],
    waive={"behind": "it takes all row splits for vectors, but for a lone example the kernel leaves scalars"},
    **{f"{part}_{name}": types for part in ("context", "feature_list") for name, types in RAGGED.items()},
    **LISTS,
)
case("ParseSingleSequenceExample", f'~{SEQUENCE!r};[0];{{="s"}};{{="d"}};{{="ls"}};{{="ld"}};{{int64[2]}};=""', **LISTS)
