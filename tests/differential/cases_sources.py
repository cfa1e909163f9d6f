from tests.differential.harness import case, each

case("Const HostConst", value=each("=[[1,2,3]]", "=7"), dtype="int32")
case("Placeholder PlaceholderV2", shape=each("[n,?]", "[]"), waive={"kernel": "it fails unless it is fed"})
case("PlaceholderWithDefault", "[n,3]", shape="[?,3]", waive={"invalid": "what is fed is taken to fit the declaration"})
case("FakeParam", shape="[n,3]")
case("Identity StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity", "[a,b]", "=[a,b]")
case("Print", "[a,b];{[c]}")
case("IdentityN", "[a,b];=[c]")
case("RefIdentity DebugGradientRefIdentity", "Assign(VariableV2(shape=[a,b]);[a,b])")
case("NoOp ControlTrigger")
case("_Retval _DeviceRetval", "[n]", index=0, waive={"kernel": "it runs only as a function's result"})
case("ImmutableConst", 'WriteFile(="zeros";="0"*4*n) |', shape="[n]", memory_region_name="zeros", where="n > 0")
case("_Arg", index=0, _output_shapes=["[2,?]"], waive={"kernel": "it runs only as a function's argument"})
