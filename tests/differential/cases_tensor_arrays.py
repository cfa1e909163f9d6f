from tests.differential.harness import case

for version in ("", "V2", "V3"):
    FLOW = "h:1" if version == "V3" else "Identity(=0.)"

    def array(attrs="", size="n", version=version):
        return f"h = TensorArray{version}(={size}; clear_after_read=False{attrs})"

    SCATTERED = f"{array()} | f = TensorArrayScatter{version}(h;=range(n);[n,a,b];{FLOW})"
    DECLARED = f"{array('; element_shape=[a,b]')} | f = Identity({FLOW})"
    RAGGED = (
        f"{array(size='2')} | e = TensorArrayWrite{version}(h;=0;[a,b];{FLOW})"
        f" | f = TensorArrayWrite{version}(h;=1;[c,b];e)"
    )
    GROWING = array("; dynamic_size=True")
    SIZE, READ = f"TensorArraySize{version}(h;out)", f"TensorArrayRead{version}(h;=0;out)"

    case(f"TensorArray{version}", "=n", "~n; element_shape=[a,?]")
    case(f"TensorArrayWrite{version}", f"{array()} | h;=0;[a,b];{FLOW}", then=f"{SIZE} | {READ}")
    case(f"TensorArrayWrite{version}", f"{GROWING} | h;=k;[a];{FLOW}", f"{DECLARED} | h;~1;[a,b];f", then=SIZE)
    case(
        f"TensorArrayRead{version}",
        *(f"{start} | h;=1;f" for start in (SCATTERED, DECLARED, RAGGED)),
        f"{RAGGED} | h;~0;f",
    )
    case(f"TensorArrayScatter{version}", f"{array()} | h;=range(n);[n,a];{FLOW}", then=f"{SIZE} | {READ}")
    case(f"TensorArrayScatter{version}", f"{GROWING} | h;~range(k);[k,a];{FLOW}", then=SIZE)
    case(f"TensorArrayGather{version}", f"{SCATTERED} | h;[k]<n;f", f"{DECLARED} | h;=[1,0];f", f"{RAGGED} | h;=[1];f")
    case(f"TensorArraySplit{version}", f"{array(size='2')} | h;[a+b,c];=[a,b];{FLOW}", then=f"{SIZE} | {READ}")
    case(f"TensorArrayConcat{version}", f"{SCATTERED} | h;f", f"{RAGGED} | h;f; element_shape_except0=[b]")
    case(f"TensorArraySize{version}", f"{SCATTERED} | h;f", f"{GROWING} | h;{FLOW}")
    case(f"TensorArrayClose{version}", f"{SCATTERED} | h")

SCATTERED = "h = TensorArrayV3(=n) | f = TensorArrayScatterV3(h;=range(n);[n,a,b];h:1)"
FROM_GRADIENT = "TensorArraySizeV3(out;out:1) | TensorArrayReadV3(out;=0;out:1)"
case("TensorArrayGradV3", f"{SCATTERED} | h;f", source="gradients", then=FROM_GRADIENT)
case("TensorArrayGradWithShape", f"{SCATTERED} | h;f;=[k]", source="gradients", then=FROM_GRADIENT)
case("TensorArrayGradV2", "h = TensorArrayV2(=n) | h;=0.", source="gradients", then="TensorArraySizeV2(out;=0.)")
case("TensorArrayGrad", "h = TensorArray(=n) | h;=0.", source="gradients", then="TensorArraySize(out;=0.)")
case("TensorArrayUnpack", "h = TensorArray(=n) | h;[n,a];Identity(=0.)", then="TensorArrayRead(h;=0;out)")
case("TensorArrayPack", "h = TensorArray(=n) | f = TensorArrayUnpack(h;[n,a];=0.) | h;f")

for version, STACK in (("", "s = Stack()"), ("V2", "s = StackV2(=-1)")):
    PUSH = f"StackPush{version}"
    case(f"Stack{version}", "=n" if version else "")
    case(PUSH, f"{STACK} | s;[a,b]", then=f"StackPop{version}(s)")
    case(f"StackPop{version}", f"{STACK} | {PUSH}(s;[a,b]) | s", f"{STACK} | {PUSH}(s;[a,b]) | {PUSH}(s;[c,b]) | s")
    case(f"StackClose{version}", f"{STACK} | s")
