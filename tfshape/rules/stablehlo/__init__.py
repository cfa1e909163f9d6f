"""The ops inside an XlaCallModule: StableHLO, and the custom calls that JAX makes."""
