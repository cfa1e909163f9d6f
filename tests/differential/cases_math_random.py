from tests.differential.harness import case

SEED = "=[1,2]"
KEYED = "uint64=[1];uint64=[2,3];=1"
STATE = "v = VarHandleOp(shape=[3]; dtype=int64) | AssignVariableOp(v;int64=[1,2,3]) | v"

case("RandomUniform RandomStandardNormal TruncatedNormal", "=[a,b]", dtype="float32")
case("NonDeterministicInts", "=[a,b]")
case(
    "StatefulStandardNormal",
    "v = VarHandleOp(shape=[4]; dtype=int64) | AssignVariableOp(v;int64=[1,1,2,3]) | v;=[a,b]",
)
case("StatefulUniform StatefulUniformFullInt StatefulStandardNormalV2 StatefulTruncatedNormal", f"{STATE};=1;=[a,b]")
case(
    "StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomNormal StatelessTruncatedNormal",
    f"=[a,b];{SEED}",
)
case(
    "StatelessRandomUniformV2 StatelessRandomUniformFullIntV2 StatelessRandomNormalV2 StatelessTruncatedNormalV2",
    f"=[a,b];{KEYED}",
)
case("RandomUniformInt", "=[a,b];=1;=n", "int32[0]=0;=k;=k+n")
case("StatefulUniformInt", f"{STATE};=1;=[a,b];=1;=n")
case("StatelessRandomUniformInt", f"=[a,b];{SEED};=1;=n")
case("StatelessRandomUniformIntV2", f"=[a,b];{KEYED};=1;=n")

case("RandomGamma RandomPoisson RandomPoissonV2", "=[a,b];[n]")
case("StatelessRandomGammaV2", f"=[a,n];{SEED};[n]", f"=[0,n];{SEED};[n+1]")
case("StatelessRandomGammaV3", f"=[a,n];{KEYED};[n]", f"=[0,n];{KEYED};[n+1]")
case("StatelessRandomPoisson", f"=[a,n];{SEED};[n]", f"=[0,n];{SEED};[n+1]", dtype="int32")
case("StatefulRandomBinomial", f"{STATE};=1;=[a,b,n];[b,1]~5.0;[n]")
case("StatelessRandomBinomial", f"=[a,b,n];{SEED};[b,1]~5.0;[n]")
case("StatelessParameterizedTruncatedNormal", f"=[a,b,n];{SEED};[b,1];[n];~-1.0;~2.0")
case("ParameterizedTruncatedNormal", "=[b,n];[b];[];[1]~-1.0;~2.0")
case("Multinomial", "[b,c];=n")
case("StatelessMultinomial", f"[b,c];=n;{SEED}")

case("RandomShuffle", "[a,b]")
case("StatelessShuffle", f"[a,b];{KEYED}")
case("StochasticCastToInt", f"[a,b];{KEYED}", Tout="int32")
case("RandomIndexShuffle", "[n]<9;[3];=9", "=1;[n,3];[n]~9", "=1;[3];=9")
case("StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", SEED)
case("StatelessRandomGetAlg")
case("RngSkip RngReadAndSkip", f"{STATE};=1;=5")

DRAWS = {"num_true": "t", "num_sampled": "k", "unique": True, "where": "t > 0 and k > 0"}
case(
    "UniformCandidateSampler LogUniformCandidateSampler LearnedUnigramCandidateSampler "
    "ThreadUnsafeUnigramCandidateSampler",
    "[b,t]",
    range_max=9,
    **DRAWS,
)
case("FixedUnigramCandidateSampler", "[b,t]", range_max=9, unigrams=[1.0] * 9, **DRAWS)
case("AllCandidateSampler", "[b,t]<k", **DRAWS)
case("ComputeAccidentalHits", "[b,t];[k]", num_true="t")

case("NearestNeighbors", "[n,d];[c,d];=k")
case("KmeansPlusPlusInitialization", "[n+k,d];=k;=1;=2")
case("KMC2ChainInitialization", "[n];=1")
case("IsotonicRegression", "[b,n]")
