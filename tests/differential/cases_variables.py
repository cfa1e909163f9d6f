from tests.differential.harness import case, each
from tfshape.model.opdefs import builtin_op, builtin_op_names


def resource(name, shape, declared=None, dtype="float32"):
    handle = f"{name} = VarHandleOp(shape={declared or shape}; dtype={dtype}; shared_name='{name}')"
    return f"{handle} | AssignVariableOp({name};{dtype}{shape}; validate_shape=True)"


def ref(name, shape, declared=None, dtype="float32"):
    return f"{name} = VariableV2(shape={declared or shape}; dtype={dtype}) | Assign({name};{dtype}{shape})"


V, OPEN_V, R = resource("v", "[n,a]"), resource("v", "[n,a]", "[?,a]"), ref("v", "[n,a]")
READ = "ReadVariableOp(v)"

case("VarHandleOp", shape=each("[a,b]", "[*]"))
case("_VarHandlesOp", N=2, containers=["", ""], shared_names=["u", "v"], dtypes="float32 int32", shapes="[[a],[b,2]]")
case("Variable VariableV2 TemporaryVariable", shape="[a,b]", then="Assign(out;[a,b])")
case("ReadVariableOp VarIsInitializedOp DisableCopyOnRead DestroyResourceOp", f"{V} | v", f"{OPEN_V} | v")
case("_ReadVariablesOp", f"{V} | {resource('u', '[b]')} | v;u", dtypes="float32 float32")
case("VariableShape", f"{V} | v", f"{OPEN_V} | v")
case("AssignVariableOp", f"{V} | v;[n,a]", validate_shape=True, then=READ)
case(
    "AssignVariableOp",
    f"{V} | v;[n,a]",
    f"{OPEN_V} | v;[k,a]",
    then=READ,
    waive={"behind": "an unchecked assignment can change the shape"},
)
case("AssignAddVariableOp AssignSubVariableOp", f"{V} | v;[n,a]", f"{OPEN_V} | v;[n,a]", then=READ)
case("Assign", f"{R} | v;[n,a]", f"{R} | v;[b]; validate_shape=False")
case("AssignAdd AssignSub", f"{R} | v;[n,a]")
case("MakeWeakResourceHandle", f"{V} | v", waive={"kernel": "it takes only handles that count references"})
case("RefSelect", f"{R} | {ref('u', '[n,b]')} | =1;v;u", f"{R} | {ref('u', '[n,a]')} | ~0;v;u")
case("IsVariableInitialized", f"{R} | v")
case("DestroyTemporaryVariable", "Assign(TemporaryVariable(shape=[a,b]; var_name='t');[a,b])", var_name="t")
case("CountUpTo", f"{ref('v', '[]', dtype='int32')} | v", limit=9)
case("ResourceCountUpTo", f"{resource('v', '[]', dtype='int32')} | v", limit=9, T="int32")

case("ResourceGather", f"{V} | v;[k,b]<n", f"{OPEN_V} | v;=0", f"{V} | v;[n,k]<a; batch_dims=1")
case("ResourceGatherNd", f"{V} | v;[k,1]<n", f"{V} | v;[k,b,2]<2")
for prefix, start in (("", R), ("Resource", V)):
    rows = " ".join(f"{prefix}Scatter{kind}" for kind in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Update"))
    case(rows, f"{start} | v;[k]<n;[k,a]", f"{start} | v;[k,b]<n;[]")
    points = " ".join(f"{prefix}ScatterNd{kind}" for kind in ("Add", "Sub", "Min", "Max", "Update"))
    case(points, f"{start} | v;[k,1]<n;[k,a]", f"{start} | v;[k,2]<2;[k]")
    case(
        f"{prefix}StridedSliceAssign",
        f"{start} | v;=[1];=[n];=[1];[n-1,a]",
        f"{start} | v;=[0];=[1];=[1];[a]; shrink_axis_mask=1",
    )

# The training ops differ only in which slots and scalars they take.
for op in builtin_op_names():
    if op.removeprefix("Resource").removeprefix("Sparse").startswith("Apply"):
        steps, inputs = [], []
        for argument in builtin_op(op).inputs:
            if argument.is_ref or argument.dtype == "resource":
                steps.append((ref if argument.is_ref else resource)(f"{argument.name}_slot", "[n,a]"))
                inputs.append(f"{argument.name}_slot")
            else:
                gradient = "[k,a]" if "Sparse" in op else "[n,a]"
                special = {"grad": gradient, "delta": gradient, "indices": "[k]<n", "lr_power": "~-0.5"}
                inputs.append(special.get(argument.name, "[]"))
        case(op, " | ".join([*steps, ";".join(inputs)]))
