from tests.differential.harness import case, each

FULL = "TensorListFromTensor([n,a,b];=[a,b])"
PARTIAL = "TensorListFromTensor([n,a,b];=[-1,b])"
OPEN = "TensorListFromTensor([n,a,b];=-1)"
HOLES = "TensorListReserve(=[a,b];=n)"
ONE_WRITTEN = "TensorListSetItem(TensorListReserve(=[-1,b];=n);=0;[a,b])"
RAGGED = "TensorListPushBack(TensorListPushBack(EmptyTensorList(=[-1,b];=-1);[a,b]);[c,b])"
WRITTEN = (FULL, PARTIAL, OPEN, ONE_WRITTEN)
STACKED = "TensorListStack(out;=-1)"


def each_list(template, lists=(*WRITTEN, HOLES)):
    return [template.replace("LIST", source) for source in lists]


case("EmptyTensorList", "=[a,-1];=-1", "=-1;=n", "int64=[];=-1")
case("TensorListReserve", "=[a,-1];=n", "=-1;=n", "=[a,b];~n")
case("TensorListFromTensor", "[n,a];=[a]", "[n,a,b];=-1", "[n];=[]", then=STACKED)
case("TensorListSplit", "[a+b,c];=[-1,c];=[a,b]", "[2*a,c];=-1;~[a,a]", "[a+b];=[a];=[a,b]")
case("TensorListScatter", "[2,a];=[n,0];=[a]", "[n,a];~range(n);=-1", where="n > 0")
case(
    "TensorListScatterV2",
    "[2,a];=[n,0];=[a];=-1",
    "[n,a];~range(n);=[-1];=n+k",
    "[n,a];=range(n);=-1;=-1",
    where="n > 0",
)

case("TensorListPushBack", *each_list("LIST;[a,b]"), f"{RAGGED};[d,b]", "EmptyTensorList(=-1;=n);[a]")
case("TensorListPushBackBatch", f"Pack({FULL};{FULL});[2,a,b]", then="u = Unpack(out; num=2) | TensorListStack(u;=-1)")
case("TensorListSetItem", *each_list("LIST;=1;[a,b]"), f"{PARTIAL};~0;[c,b]")
case("TensorListSetItem", f"{PARTIAL};=k;[c,b]", f"{HOLES};~k;[a,b]", resize_if_index_out_of_bounds=True)
case("TensorListScatterIntoExistingList", *each_list("LIST;[2,a,b];~[0,n]", WRITTEN), f"{FULL};[k,c];~range(k)")
case("TensorListResize", *each_list("LIST;=k"), f"{FULL};~k")
case("TensorListConcatLists", f"{FULL};TensorListFromTensor([k,a,b];=[a,b])", f"{RAGGED};{PARTIAL}", f"{HOLES};{FULL}")

case("TensorListGetItem", *each_list("LIST;=1;=-1"), f"{RAGGED};~0;=-1", f"{ONE_WRITTEN};~1;=-1")
case("TensorListGetItem", "TensorListReserve(=-1;=n);=0;=[a,b]")
case("TensorListGetItem", f"{RAGGED};=1;=[-1,b]", waive={"behind": "a written item need not fit element_shape"})
case("TensorListPopBack", *each_list("LIST;=[a,b]"), f"{RAGGED};=-1")
case(
    "TensorListGather",
    *each_list("LIST;=[1,0,1];=-1"),
    f"{FULL};[k]<n;=[a,b]",
    f"{RAGGED};=[1,1];=-1",
    waive={"empty": "the kernel checks no index when the items are empty, which we don't excuse"},
)
case("TensorListStack", *each_list("LIST;=-1"), "TensorListReserve(=-1;=n);=[a,b]", f"{OPEN};=[a,b]; num_elements=n")
case("TensorListConcat", f"{PARTIAL}", f"{OPEN}", f"{RAGGED}", f"{FULL}; element_shape=[a,b]")
case("TensorListConcatV2", *each_list("LIST;=[-1,b];int64=[]"), f"{RAGGED};=-1;int64=[]")
case("TensorListConcatV2", "TensorListReserve(=[-1,b];=2);=[-1,b];=[a,c]")
case("TensorListLength", *each_list("LIST"), RAGGED)
case("TensorListElementShape", FULL, PARTIAL, OPEN, shape_type=each("int32", "int64"))

case("OptionalNone")
case("OptionalFromValue", "[a,b];int32[c]", then="OptionalGetValue(out; output_types=[float32,int32])")
case("OptionalHasValue", "OptionalNone()", "OptionalFromValue([a])")
case("OptionalGetValue", "OptionalFromValue([a,b];=[c])", output_types="float32 int32")
case("OptionalGetValue", "OptionalFromValue([a,b])", output_types="float32", output_shapes="[[?,b]]")

MAP = "TensorMapInsert(EmptyTensorMap();=1;[a,b])"
LOOKED_UP = "TensorMapLookup(out;=1)"
case("EmptyTensorMap", then="TensorMapSize(out)")
case("TensorMapInsert", f"{MAP};=2;[c]", f"{MAP};=1;[c,b]", then=f"TensorMapSize(out) | {LOOKED_UP}")
case("TensorMapErase", f"TensorMapInsert({MAP};=2;[c]);=2", then=f"TensorMapSize(out) | {LOOKED_UP}")
case("TensorMapLookup TensorMapHasKey", f"{MAP};=1")
case("TensorMapSize", MAP)
case("TensorMapStackKeys", MAP, "TensorMapInsert(EmptyTensorMap();=[1,2];[a])", key_dtype="int32")
